apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ quote .Values.greeting }}
  document: |
    ---
    mode: 0644
  awkward: "no"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations: {yanetes.io/team: Platform}
    spec:
      {{- include "web.pod" (list . "app") | nindent 6 }}
