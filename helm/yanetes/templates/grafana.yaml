{{- if .Values.grafana.dashboards }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-dashboards") | nindent 2 }}
    {{- range $key, $value := .Values.grafana.labels }}
    {{ $key | quote }}: {{ $value | quote }}
    {{- end }}
data:
  yanetes-superapp.json: {{ .Files.Get "dashboards/superapp.json" | quote }}
  {{- if .Values.meter.enabled }}
  yanetes-meter.json: {{ .Files.Get "dashboards/meter.json" | quote }}
  {{- end }}
{{- end }}
