{{- /* The schema cannot compare two values, and superapp does not start on ones that contradict each other. */}}
{{- range $resource := list "cpu" "memory" }}
{{- range $side, $range := index $.Values.sizing.ranges $resource }}
{{- if gt (float64 $range.min) (float64 $range.max) }}
{{- fail (printf "sizing.ranges.%s.%s has a min above its max" $resource $side) }}
{{- end }}
{{- end }}
{{- $pairs := dict (printf "ratios.%s" $resource) (index $.Values.sizing.ratios $resource) }}
{{- range $language, $sizes := $.Values.sizing.presets }}
{{- range $size, $preset := $sizes }}
{{- $_ := set $pairs (printf "presets.%s.%s.%s" $language $size $resource) (index $preset $resource) }}
{{- end }}
{{- end }}
{{- range $name, $pair := $pairs }}
{{- if gt (float64 $pair.request) (float64 $pair.limit) }}
{{- fail (printf "sizing.%s has a request above its limit" $name) }}
{{- end }}
{{- end }}
{{- end }}
# `ya` and the meter read this, so that they size as admission does. The meter's figures are deleted with it.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-sizing") | nindent 2 }}
data:
  settings.json: {{ toJson .Values.sizing | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-sizing") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [yanetes-sizing]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-sizing") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: yanetes-sizing}
subjects:
  {{- range .Values.api.groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- if .Values.meter.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes:meter-figures") | nindent 2 }}
rules:
  - apiGroups: [yanetes.io]
    resources: [namespacepolicies]
    verbs: [list, watch]
  # What still runs keeps its figures if the store is lost.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes:meter-figures") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "yanetes:meter-figures"}
subjects:
  - {kind: ServiceAccount, name: yanetes-meter, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-figures") | nindent 2 }}
rules:
  # The policy below narrows the writes.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "yanetes.metadata" (list . "yanetes-figures") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: yanetes-figures}
subjects:
  - {kind: ServiceAccount, name: yanetes-meter, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-figures") | nindent 2 }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - operations: [CREATE, UPDATE, DELETE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
  matchConditions:
    - name: by-the-meter
      expression: "request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:yanetes-meter'"
  validations:
    - message: The meter may write only its figures.
      expression: "request.?name.orValue('').startsWith('yanetes-figures-')"
{{ include "yanetes.binding" (list . "yanetes-figures") }}
{{- end }}
