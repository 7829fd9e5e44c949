{{/* Takes the root context and the actor's part. */}}
{{- define "web.pod" -}}
terminationGracePeriodSeconds: 1
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
containers:
  - name: main
    image: {{ (index . 0).Values.image }}
    args: [{{ index . 1 }}]
    ports: [{containerPort: 8080}]
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- end }}
