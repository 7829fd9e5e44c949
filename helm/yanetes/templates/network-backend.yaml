{{- if and .Values.backend.enabled .Values.networkPolicy.enabled }}
# It closes the ports that the controller manager and the scheduler open for the kubelet's probes.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-backend") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: yanetes-backend, app.kubernetes.io/part-of: yanetes}
  # The API server calls whatever webhooks its users name, so nothing limits what goes out.
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: 6443}
        - {protocol: TCP, port: {{ .Values.metrics.port }}}
{{- end }}
