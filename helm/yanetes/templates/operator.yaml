{{- $port := ternary .Values.webhook.hostPort .Values.webhook.port .Values.webhook.hostNetwork | int }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "yanetes.metadata" (list . "superapp") | nindent 2 }}
    app.kubernetes.io/name: superapp
spec:
  replicas: {{ .Values.replicas }}
  revisionHistoryLimit: 3
  # An old replica goes only once the Service has had time to lead to a new one.
  minReadySeconds: 2
  strategy:
    rollingUpdate:
      # On the host's network a new pod may need the port that an old one holds.
      maxSurge: {{ ternary 0 1 .Values.webhook.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 .Values.webhook.hostNetwork }}
  selector:
    matchLabels:
      {{- include "yanetes.operatorSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "yanetes.operatorSelector" . | nindent 8 }}
        app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
      annotations:
        yanetes.io/client-ca-checksum: {{ sha256sum .Values.webhook.clientCA | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "yanetes.podSpec" . | nindent 6 }}
      serviceAccountName: superapp
      priorityClassName: {{ .Values.priorityClassName | quote }}
      {{- if .Values.webhook.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "yanetes.operatorSelector" . | nindent 14 }}
      containers:
        - name: superapp
          {{- include "yanetes.container" . | nindent 10 }}
            - run
            - --webhook-port={{ $port }}
            - --release={{ .Release.Name }}
            {{- range .Values.webhook.callers }}
            - --caller={{ . }}
            {{- end }}
            - --admin-port={{ .Values.metrics.port }}
            - --api-port={{ .Values.api.port }}
            - {{ printf "--image=%s" (include "yanetes.image" .) | quote }}
            {{- range .Values.image.pullSecrets }}
            - {{ printf "--pull-secret=%s" .name | quote }}
            {{- end }}
            {{- with .Values.hiring.tank.image }}
            - {{ printf "--tank-image=%s" . | quote }}
            {{- end }}
            {{- if .Values.scheduler.enabled }}
            - --extender-port={{ .Values.scheduler.extenderPort }}
            {{- end }}
            {{- if .Values.rank.model }}
            - --model=/etc/yanetes/model.json
            {{- end }}
            - {{ printf "--sizing=%s" (toJson .Values.sizing) | quote }}
            {{- with .Values.journal }}
            - --journal-retention={{ .retention }}
            - --journal-mebibytes={{ .maxMiB }}
            {{- end }}
            - --tanks={{ .Values.hiring.tank.concurrency }}
            {{- if .Values.certificate.certManager.enabled }}
            - --external-certificate
            {{- else }}
            - --certificate-lifetime={{ .Values.certificate.lifetime }}
            {{- end }}
            {{- if .Values.webhook.clientCA }}
            - --client-ca=/etc/yanetes/ca.crt
            {{- end }}
            {{- with toString .Values.plus.maxBonus }}
            - --max-plus-bonus={{ . }}
            {{- end }}
            {{- with toString .Values.taxi.maxBase }}
            - --max-taxi-base={{ . }}
            {{- end }}
            {{- range .Values.eligibleNamespaces }}
            - {{ printf "--eligible-namespace=%s" . | quote }}
            {{- end }}
            {{- range include "yanetes.reservedNamespaces" . | fromJsonArray }}
            - {{ printf "--reserved-namespace=%s" . | quote }}
            {{- end }}
            {{- if include "yanetes.isOpenShift" . }}
            - --cluster-assigns-users
            {{- end }}
            {{- range .Values.trustedControllers }}
            - {{ printf "--trusted-controller=%s" . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
          ports:
            - {name: webhook, containerPort: {{ $port }}}
            - {name: api, containerPort: {{ .Values.api.port }}}
            {{- if .Values.scheduler.enabled }}
            - {name: extender, containerPort: {{ .Values.scheduler.extenderPort }}}
            {{- end }}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if or .Values.webhook.clientCA .Values.rank.model }}
          volumeMounts:
            - {name: settings, mountPath: /etc/yanetes, readOnly: true}
      volumes:
        - name: settings
          projected:
            sources:
              {{- if .Values.webhook.clientCA }}
              - configMap: {name: yanetes-client-ca}
              {{- end }}
              {{- if .Values.rank.model }}
              - configMap: {name: {{ include "yanetes.modelName" . }}}
              {{- end }}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "yanetes.metadata" (list . "superapp") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "yanetes.operatorSelector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "yanetes.operatorSelector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-api") | nindent 2 }}
spec:
  selector:
    {{- include "yanetes.operatorSelector" . | nindent 4 }}
  ports:
    - {name: api, port: 443, targetPort: api}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "yanetes.operatorSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
    - {name: namespaces, port: {{ .Values.api.port }}, targetPort: api}
