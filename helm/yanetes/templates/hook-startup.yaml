{{- if .Values.startupCheck }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-startup") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 300
  template:
    spec:
      {{- include "yanetes.podSpec" . | nindent 6 }}
      serviceAccountName: superapp
      restartPolicy: Never
      containers:
        - name: startup
          {{- include "yanetes.container" . | nindent 10 }}
            - await-webhooks
{{- end }}
