{{- $changes := list
  (dict "operations" (list "CREATE" "UPDATE" "DELETE") "apiGroups" (list "*") "resources" (list "*" "*/scale"))
  (dict "operations" (list "UPDATE") "apiGroups" (list "") "resources" (list "pods/resize" "pods/ephemeralcontainers"))
}}
{{- $workloads := (include "yanetes.workloads" . | fromYaml).rules }}
{{- $demolition := list (dict "operations" (list "DELETE") "apiGroups" (list "") "resources" (list "namespaces") "scope" "Cluster") }}
{{- $policies := list (dict "operations" (list "CREATE" "UPDATE") "apiGroups" (list "yanetes.io") "resources" (list "namespacepolicies")) }}
{{- $releases := list (dict "operations" (list "CREATE" "DELETE") "apiGroups" (list "yanetes.io") "resources" (list "releases") "scope" "Cluster") }}
{{- $quotas := list (dict "operations" (list "CREATE") "apiGroups" (list "") "resources" (list "resourcequotas")) }}

{{- /* `advice` only warns. Where every write is judged, `changes` already brings a workload to us. */}}
{{- $webhooks := list
  (dict "name" "advice" "failsOpen" true "labels" (list "pods") "without" "writes" "rules" $workloads "condition" (include "yanetes.notControlPlane" .))
  (dict "name" "classes" "unaudited" true "without" "writes" "rules" $workloads
    "condition" (printf "%s && %s" (include "yanetes.templateNamesClass" .) (include "yanetes.notControlPlane" .)))
  (dict "name" "policies" "rules" $policies "condition" (include "yanetes.specIsNew" .))
  (dict "name" "releases" "rules" $releases)
}}
{{- range $mode := list "enforce" "audit" }}
{{- $webhooks = concat $webhooks (list
  (dict "name" "changes" "mode" $mode "labels" (list "writes") "rules" $changes "condition" (include "yanetes.isChange" $))
  (dict "name" "museum" "mode" $mode "labels" (list "museum") "rules" $demolition "condition" (include "yanetes.notControlPlane" $))
) }}
{{- end }}
{{- /* superapp's dry runs, which show that the API server has seen a namespace's labels and can reach us. */}}
{{- range $probe, $labels := dict "installed" (list) "pods" (list "pods") "writes" (list "writes") "museum" (list "museum") }}
{{- $webhooks = append $webhooks (dict
  "name" (printf "%s.probe" $probe) "path" "/probe" "labels" $labels "rules" $quotas
  "objectLabels" (dict "yanetes.io/probe" $probe) "condition" "request.dryRun"
) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "yanetes.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- range $webhooks }}
  {{- include "yanetes.webhook" (set (set . "root" $) "path" (.path | default "/validate")) | nindent 2 }}
  {{- end }}
