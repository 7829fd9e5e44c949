{{- if .Values.backend.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-backend") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-backend") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [yanetes-backend-keys]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [yanetes-backend-kubeconfig]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-backend") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: yanetes-backend}
subjects:
  - {kind: ServiceAccount, name: yanetes-backend, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
