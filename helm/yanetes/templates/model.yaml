{{- with .Values.rank.model }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "yanetes.metadata" (list $ (include "yanetes.modelName" $)) | nindent 2 }}
immutable: true
binaryData:
  model.json: {{ b64enc . }}
{{- end }}
