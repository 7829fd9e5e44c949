{{- if .Values.meter.enabled }}
{{- $kubelets := .Values.meter.kubelets.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [yanetes-meter]
    verbs: [patch]
  {{- if $kubelets }}
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [yanetes-meter-kubelets]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: yanetes-meter}
subjects:
  - {kind: ServiceAccount, name: yanetes-meter, namespace: {{ .Release.Namespace | quote }}}
---
# Every cluster's figures, and the totals. Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes:meter-viewer") | nindent 2 }}
rules:
  - apiGroups: [yanetes.io]
    resources: [usage]
    verbs: [get]
{{- if $kubelets }}
---
# Kubelets are shown this account's token, and not the meter's own.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-meter-kubelets") | nindent 2 }}
automountServiceAccountToken: false
{{- range list
  (list "meter" (list "pods" "nodes" "namespaces") (list "list" "watch"))
  (list "meter-kubelets" (list "nodes/stats") (list "get"))
}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "yanetes.clusterMetadata" (list $ (printf "yanetes:%s" (first .))) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: {{ index . 1 | toJson }}
    verbs: {{ index . 2 | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "yanetes.clusterMetadata" (list $ (printf "yanetes:%s" (first .))) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "yanetes:{{ first . }}"}
subjects:
  - {kind: ServiceAccount, name: yanetes-{{ first . }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}
