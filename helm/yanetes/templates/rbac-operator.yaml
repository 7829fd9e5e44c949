{{- $ownCertificate := not .Values.certificate.certManager.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "yanetes.metadata" (list . "superapp") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes:superapp") | nindent 2 }}
rules:
  - apiGroups: [yanetes.io]
    resources: [namespacepolicies, approvals]
    verbs: [get, list, watch]
  - apiGroups: [yanetes.io]
    resources: [namespacepolicies/status, approvals/status, plusledgers/status]
    verbs: [patch]
  # For `ya incident`.
  - apiGroups: [yanetes.io]
    resources: [approvals]
    verbs: [create]
  - apiGroups: [yanetes.io]
    resources: [plusledgers]
    verbs: [get, list, watch, create]
  - apiGroups: [yanetes.io]
    resources: [releases]
    verbs: [list]
  # To know who calls the API, and what they may do. Our own passports are only ever dry runs.
  - apiGroups: [yanetes.io]
    resources: [passports]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [yanetes-passports]
    verbs: [get]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # The admission policies in confinement*.yaml narrow each write from here on.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [yanetes-lavka]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [resourcequotas, limitranges]
    resourceNames: [yanetes-taxi]
    verbs: [list, watch, create, patch, delete]
  # Only ever sent as a dry run.
  - apiGroups: [""]
    resources: [resourcequotas]
    resourceNames: [yanetes-probe]
    verbs: [create, patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # Sizing keeps within them.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  # Sizing shares out only what the quotas have left once every workload has room, and leaves an autoscaler its request.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # For `ya proxy`.
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  # A scale is judged by the ticket on its workload, and a pod inherits its workload's team.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  # To write the caBundle, and to raise the alert if one is deleted.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [yanetes]
    verbs: [get, list, watch{{ if $ownCertificate }}, patch{{ end }}]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [products.yanetes.io]
    verbs: [get, list, watch{{ if $ownCertificate }}, patch{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes:superapp") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "yanetes:superapp"}
subjects:
  - {kind: ServiceAccount, name: superapp, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "yanetes.metadata" (list . "superapp") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
  {{- if .Values.scheduler.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [yanetes-scheduler]
    verbs: [get, create, patch]
  {{- end }}
  # The meter's figures.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # It says where the meter is, and is absent while the meter is off.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [yanetes-meter]
    verbs: [get]
  # A replica has the API server call it, to learn which address that calls from.
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
  # Nodes' probes and Tank, which confinement-helpers.yaml narrows.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
  {{- if .Values.hiring.tank.image }}
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  {{- end }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [yanetes-tls]
    verbs: [get, list, watch{{ if $ownCertificate }}, create, patch{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "yanetes.metadata" (list . "superapp") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: superapp}
subjects:
  - {kind: ServiceAccount, name: superapp, namespace: {{ .Release.Namespace | quote }}}
