{{- define "yanetes.meterConfiguration" -}}
{{- $values := .Values.meter }}
{{- $config := pick $values "cluster" "environment" "units" "prometheus" "publish" "unitMetrics" }}
{{- $_ := set $config "store" (merge (dict "folder" "/data") $values.store) }}
{{- $_ := set $config "sharedNamespaces" (append (ternary $values.sharedNamespaces (list "kube-system") (hasKey $values "sharedNamespaces")) .Release.Namespace) }}
{{- if $values.prices }}
{{- $_ := set $config "pricesFile" "prices.csv" }}
{{- end }}
{{- if $values.kubelets.enabled }}
{{- $ca := ternary "/etc/meter/kubelets.crt" "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt" (ne $values.kubelets.ca "") }}
{{- $_ := set $config "kubelets" (dict "caFile" $ca "insecureSkipVerify" $values.kubelets.insecureSkipVerify) }}
{{- end }}
{{- toJson $config }}
{{- end }}

{{- if .Values.meter.enabled }}
{{- $values := .Values.meter }}
{{- $selector := dict "app.kubernetes.io/name" "yanetes-meter" "app.kubernetes.io/part-of" "yanetes" }}
{{- $hasVolume := and $values.volume.enabled (not $values.store.clickhouse) }}
# The meter fills this in, for superapp and for a scraper, and makes it again if it is deleted.
apiVersion: v1
kind: Secret
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter") | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter") | nindent 2 }}
data:
  config.yaml: {{ include "yanetes.meterConfiguration" . | quote }}
  kubelets.crt: {{ $values.kubelets.ca | quote }}
{{- with $values.prices }}
{{- if gt (len .) 262144 }}
{{- fail "meter.prices is over 256 KiB." }}
{{- end }}
# A spreadsheet may have saved it in any encoding.
binaryData:
  prices.csv: {{ b64enc . | quote }}
{{- end }}
{{- if and $hasVolume (not $values.volume.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter") | nindent 2 }}
  annotations:
    {{- include "yanetes.keep" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $values.volume.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $values.volume.size | quote }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter") | nindent 2 }}
spec:
  replicas: 1
  revisionHistoryLimit: 3
  # One store has one collector.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ toJson $selector }}
      annotations:
        yanetes.io/configuration-checksum: {{ print (include "yanetes.meterConfiguration" .) $values.kubelets.ca ($values.prices | default "") | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- $pod := include "yanetes.podSpec" . | fromYaml }}
      {{- $_ := set $pod "securityContext" (merge $pod.securityContext (include "yanetes.securityContext" (list . $values.securityContext) | fromJson)) }}
      {{- toYaml $pod | nindent 6 }}
      serviceAccountName: yanetes-meter
      containers:
        - name: meter
          command: [/meter]
          {{- include "yanetes.container" (dict "Chart" .Chart "Release" .Release "Values" (set (deepCopy .Values) "resources" $values.resources)) | nindent 10 }}
            - serve
            - --pod-ip=$(POD_IP)
            - --admin-port={{ .Values.metrics.port }}
          env:
            - {name: METER_CONFIG, value: /etc/meter/config.yaml}
            - {name: METER_RELEASE, value: {{ .Release.Name | quote }}}
            - {name: TMPDIR, value: /data}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: questions, containerPort: 8480}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          # A store that migrates may take long to open.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 1800
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 12
          volumeMounts:
            - {name: configuration, mountPath: /etc/meter, readOnly: true}
            - {name: data, mountPath: /data}
            {{- range $index, $name := $values.secrets }}
            - {name: secret-{{ $index }}, mountPath: /etc/secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: configuration
          configMap: {name: yanetes-meter}
        - name: data
          {{- if $hasVolume }}
          persistentVolumeClaim: {claimName: {{ $values.volume.existingClaim | default "yanetes-meter" | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- range $index, $name := $values.secrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter-metrics") | nindent 2 }}
    app.kubernetes.io/name: yanetes-meter
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ toJson $selector }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- if and $values.unitMetrics (.Values.prometheus | default dict).serviceMonitor }}
---
# It stands apart, so that no alert depends on the token.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- set (include "yanetes.prometheusMetadata" . | fromYaml) "name" "yanetes-meter-units" | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  endpoints:
    - port: metrics
      interval: 30s
      honorLabels: true
      authorization:
        credentials: {name: yanetes-meter, key: metrics-token}
      relabelings:
        - {action: replace, targetLabel: job, replacement: yanetes-meter-units}
      metricRelabelings:
        - {action: keep, sourceLabels: [__name__], regex: yanetes_meter_.+_rv}
{{- end }}
{{- end }}
