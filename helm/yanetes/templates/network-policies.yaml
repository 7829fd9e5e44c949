{{- /* Each port checks its callers itself, since not every network enforces these. The backend has a policy of its own. */}}
{{- if .Values.networkPolicy.enabled }}
{{- $of := dict }}
{{- range list "superapp" "yanetes-meter" "yanetes-scheduler" }}
{{- $_ := set $of . (dict "matchLabels" (dict "app.kubernetes.io/name" . "app.kubernetes.io/part-of" "yanetes")) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "yanetes.metadata" (list . "superapp") | nindent 2 }}
spec:
  podSelector: {{ toJson $of.superapp }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ .Values.api.port }}}, {port: {{ .Values.metrics.port }}}]
    # No selector describes an API server on every cluster, and a wrong guess would stop all enforcing namespaces.
    - ports: [{port: {{ .Values.webhook.port }}}]
      {{- with .Values.webhook.callers }}
      from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
        {{- range . }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
      {{- end }}
    {{- if .Values.scheduler.enabled }}
    - ports: [{port: {{ .Values.scheduler.extenderPort }}}]
      from: [{podSelector: {{ index $of "yanetes-scheduler" | toJson }}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-scheduler") | nindent 2 }}
spec:
  podSelector: {{ index $of "yanetes-scheduler" | toJson }}
  policyTypes: [Ingress]
  # Its probes and its metrics, for which it asks a token.
  ingress: [{ports: [{port: 10259}]}]
    {{- end }}
{{- if .Values.meter.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter") | nindent 2 }}
spec:
  podSelector: {{ index $of "yanetes-meter" | toJson }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ .Values.metrics.port }}}]
    - ports: [{port: 8480}]
      {{- /* No selector matches a pod on the host's network. */}}
      {{- if not .Values.webhook.hostNetwork }}
      from: [{podSelector: {{ toJson $of.superapp }}}]
      {{- end }}
{{- end }}
{{- end }}
