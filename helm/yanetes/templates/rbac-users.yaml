{{- $read := list "get" "list" "watch" }}
{{- $write := list "create" "update" "patch" "delete" "deletecollection" }}
{{- /* `edit` includes `view`, and `admin` includes `edit`. Nobody is given a status. */}}
{{- range list
  (list "view" $read (list "namespacepolicies" "approvals" "products"))
  (list "edit" $write (list "products"))
  (list "admin" $write (list "namespacepolicies" "approvals"))
}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "yanetes.clusterMetadata" (list $ (printf "yanetes:%s" (index . 0))) | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-{{ index . 0 }}: "true"
rules:
  - apiGroups: [yanetes.io]
    resources: {{ index . 2 | toJson }}
    verbs: {{ index . 1 | toJson }}
{{- end }}
