{{- /* These are templates, and not in a `crds` folder, so that `helm upgrade` upgrades them. */}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $annotations := set (include "yanetes.keep" $ | fromYaml) "yanetes.io/version" $.Chart.AppVersion }}
{{- if gt (len $crd.spec.versions) 1 }}
{{- $webhook := dict "conversionReviewVersions" (list "v1") }}
{{- $_ := set $webhook "clientConfig" (include "yanetes.clientConfig" (list $ "/convert") | fromYaml) }}
{{- $_ := set $crd.spec "conversion" (dict "strategy" "Webhook" "webhook" $webhook) }}
{{- if $.Values.certificate.certManager.enabled }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/yanetes" $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- $_ := set $crd.metadata "annotations" $annotations }}
{{- $_ := set $crd.metadata "labels" (include "yanetes.labels" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
