{{- $people := include "yanetes.notControlPlane" . }}
{{- $write := list "CREATE" "UPDATE" }}
{{- $newPods := list (dict "operations" (list "CREATE") "apiGroups" (list "") "resources" (list "pods")) }}
{{- $workloads := list
  (dict "operations" $write "apiGroups" (list "apps") "resources" (list "deployments" "replicasets" "statefulsets" "daemonsets"))
  (dict "operations" $write "apiGroups" (list "batch") "resources" (list "jobs" "cronjobs"))
  (dict "operations" $write "apiGroups" (list "") "resources" (list "replicationcontrollers"))
}}
{{- $approvals := list (dict "operations" $write "apiGroups" (list "yanetes.io") "resources" (list "approvals")) }}

{{- $webhooks := list (dict "name" "approvals" "rules" $approvals "condition" (include "yanetes.specIsNew" .)) }}
{{- range $mode := list "enforce" "audit" }}
{{- /* A new pod costs one call: the second webhook takes it only where the first does not. */}}
{{- $webhooks = concat $webhooks (list
  (dict "name" "pods" "mode" $mode "labels" (list "pods") "rules" $newPods "condition" (printf "!%s" (include "yanetes.isNode" $)))
  (dict "name" "pod-tickets" "mode" $mode "labels" (list "writes") "without" "pods" "rules" $newPods "condition" $people)
  (dict "name" "workloads" "mode" $mode "labels" (list "writes") "rules" $workloads "condition" $people)
) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "yanetes.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- range $webhooks }}
  {{- include "yanetes.webhook" (set (set . "root" $) "path" "/mutate") | nindent 2 }}
  {{- end }}
