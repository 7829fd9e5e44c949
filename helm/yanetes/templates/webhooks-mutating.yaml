{{- $people := include "yanetes.notControlPlane" . }}
{{- $controllers := printf "!%s && !%s" (include "yanetes.isNode" .) (printf "(%s)" $people) }}
{{- $newPods := list (dict "operations" (list "CREATE") "apiGroups" (list "") "resources" (list "pods")) }}
{{- $pods := list (dict "operations" (list "UPDATE") "apiGroups" (list "") "resources" (list "pods")) }}
{{- $workloads := (include "yanetes.workloads" . | fromYaml).rules }}
{{- $approvals := list (dict "operations" (list "CREATE" "UPDATE") "apiGroups" (list "yanetes.io") "resources" (list "approvals")) }}
{{- $namesClass := "object.spec.?priorityClassName.orValue('') in ['ya-plus', 'ya-comfort-plus']" }}

{{- /*
A new pod costs one call, by whichever of these takes it. The control plane's pods fail open in either mode, so that
workloads heal and scale while we are down. A webhook under a new name has no caBundle for a moment after an upgrade,
so the busy ones keep their names.
*/}}
{{- $webhooks := list
  (dict "name" "approvals" "rules" $approvals "condition" (include "yanetes.specIsNew" .))
  (dict "name" "pods.audit" "failsOpen" true "labels" (list "pods") "rules" $newPods "condition" $controllers)
  (dict "name" "pods" "mode" "enforce" "labels" (list "pods") "rules" $newPods "condition" $people)
  (dict "name" "pod-tickets" "mode" "enforce" "labels" (list "writes") "without" "pods" "rules" $newPods "condition" $people)
  (dict "name" "pod-tickets" "mode" "audit" "labels" (list "enabled") "rules" $newPods "condition" $people)
  (dict "name" "classes" "without" "pods" "rules" $newPods "condition" (printf "%s && %s" $namesClass $people))
  (dict "name" "classes.audit" "failsOpen" true "without" "pods" "rules" $newPods "condition" (printf "%s && %s" $namesClass $controllers))
}}
{{- range $mode := list "enforce" "audit" }}
{{- $webhooks = concat $webhooks (list
  (dict "name" "workloads" "mode" $mode "labels" (list "writes") "rules" $workloads "condition" $people)
  (dict "name" "images" "mode" $mode "labels" (list "pods") "rules" $pods "condition" (include "yanetes.imageIsNew" $))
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
