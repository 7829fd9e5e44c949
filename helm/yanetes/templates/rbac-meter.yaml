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
  # The policy below narrows the creation.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [yanetes-meter]
    verbs: [create, patch]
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
# Kubernetes fills a Secret of the type service-account-token with the token of whichever account it names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-meter-secret") | nindent 2 }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
  matchConditions:
    - name: by-the-meter
      expression: "request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:yanetes-meter'"
  validations:
    - message: The meter's Secret must be Opaque.
      expression: "object.?type.orValue('Opaque') == 'Opaque'"
{{ include "yanetes.binding" (list . "yanetes-meter-secret") }}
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
  (list "meter" (list "pods" "nodes" "namespaces" "persistentvolumes" "services") (list "list" "watch"))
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
