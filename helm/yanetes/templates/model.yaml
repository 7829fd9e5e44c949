{{- with .Values.rank.model }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "yanetes.metadata" (list $ (include "yanetes.modelName" $)) | nindent 2 }}
immutable: true
binaryData:
  model.json: {{ b64enc . }}
{{- end }}
{{- if .Values.rank.model }}
---
# A replica does not start on a broken model, so one must never replace the model that the replicas have.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-model-check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
binaryData:
  model.json: {{ b64enc .Values.rank.model }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-model-check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      {{- include "yanetes.podSpec" . | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - name: check
          {{- include "yanetes.container" . | nindent 10 }}
            - check-model
            - /etc/yanetes/model.json
          volumeMounts:
            - {name: model, mountPath: /etc/yanetes, readOnly: true}
      volumes:
        - name: model
          configMap: {name: yanetes-model-check}
{{- end }}
