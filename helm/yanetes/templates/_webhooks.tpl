{{/* Fills in a condition of declared.yaml. Takes a list of the root and the condition. */}}
{{- define "yanetes.condition" -}}
{{- $root := first . }}
{{- $declared := $root.Files.Get "declared.yaml" | fromYaml }}
{{- last . | replace "$BY_PERSON" $declared.byPerson | replace "$BY_NODE" $declared.byNode
  | replace "$BY_TRUSTED" (include "yanetes.isTrustedController" $root) | replace "$NAMESPACE" $root.Release.Namespace
  | replace "$IMAGE_IS_NEW" (include "yanetes.imageIsNew" $root) | replace "\n" " " }}
{{- end }}

{{- define "yanetes.isTrustedController" -}}
{{- $byName := list }}
{{- range .Values.trustedControllers }}
{{- if not (or (hasSuffix "*" .) (hasPrefix "system:serviceaccount:" .)) }}
{{- $byName = append $byName . }}
{{- end }}
{{- end -}}
({{ include "yanetes.isAmong" (list "request.userInfo.username" .Values.trustedControllers) }}
&& (request.userInfo.username in {{ toJson $byName }} || {{ include "yanetes.mayWriteEverywhere" . }}))
{{- end }}

{{/* CEL: a string is among some names, and prefixes that end in `*`. Takes its expression and their list. */}}
{{- define "yanetes.isAmong" -}}
{{- $names := list }}
{{- $tests := list }}
{{- range index . 1 }}
{{- if hasSuffix "*" . }}
{{- $tests = append $tests (printf "%s.startsWith(%s)" (first $) (trimSuffix "*" . | toJson)) }}
{{- else }}
{{- $names = append $names . }}
{{- end }}
{{- end -}}
({{ prepend $tests (printf "%s in %s" (first .) (toJson $names)) | join " || " }})
{{- end }}

{{/*
The reserved namespaces, as JSON. A distribution's own count only on that distribution, since elsewhere a tenant could take
such a name to escape a floor.
*/}}
{{- define "yanetes.reservedNamespaces" -}}
{{- $all := .Values.reservedNamespaces | default list }}
{{- if .Capabilities.APIVersions.Has "deckhouse.io/v1alpha1" }}
{{- $all = concat $all (list "d8-*" "kube-*") }}
{{- end }}
{{- if or .Values.yandexCloud (.Capabilities.APIVersions.Has "mks.yandex.cloud/v1alpha1") }}
{{- $all = append $all "yandex-system" }}
{{- end }}
{{- uniq $all | toJson }}
{{- end }}

{{/* CEL: the chart's values let a namespace be enabled. Takes a list of the root and the expression of its name. */}}
{{- define "yanetes.isEligible" -}}
{{ include "yanetes.isAmong" (list (last .) (first .).Values.eligibleNamespaces) }}
{{- with include "yanetes.reservedNamespaces" (first .) | fromJsonArray }} && !{{ include "yanetes.isAmong" (list (last $) .) }}{{ end }}
{{- end }}

{{/* Whoever makes a namespace chooses its accounts' names, but only the platform team gives rights in all namespaces. */}}
{{- define "yanetes.mayWriteEverywhere" -}}
(request.operation == 'UPDATE' ? ['update', 'patch'] : [request.operation.lowerAscii()]).exists(verb,
authorizer.group(request.resource.group).resource(request.resource.resource).subresource(request.?subResource.orValue(''))
.check(verb).allowed())
{{- end }}

{{/* One webhook. Takes a hook of declared.yaml, with root and path added. Broken glass lifts one that goes by labels. */}}
{{- define "yanetes.webhook" -}}
- name: {{ .name }}.yanetes.io
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: {{ .failsOpen | default false | ternary "Ignore" "Fail" }}
  timeoutSeconds: {{ .root.Values.webhook.timeoutSeconds }}
  {{- if eq .path "/mutate" }}
  reinvocationPolicy: IfNeeded
  {{- end }}
  clientConfig:
    {{- include "yanetes.clientConfig" (list .root .path) | nindent 4 }}
  rules:
    {{- range .rules }}
    {{- $rule := merge (dict) . (dict "apiVersions" (list "*") "scope" "Namespaced") }}
    {{- if and $.root.Values.gkeAutopilot (has "*" .apiGroups) }}
    {{- include "yanetes.withoutWildcard" (list $.root $rule) | nindent 4 }}
    {{- else }}
    - {{ toJson $rule }}
    {{- end }}
    {{- end }}
  {{- if or .label .without }}
  namespaceSelector:
    matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ list "kube-system" .root.Release.Namespace | toJson }}}
      - {key: yanetes.io/glass, operator: DoesNotExist}
      {{- if .value }}
      - {key: {{ .label }}, operator: In, values: [{{ quote .value }}]}
      {{- else if .label }}
      - {key: {{ .label }}, operator: Exists}
      {{- end }}
      {{- with .without }}
      - {key: {{ . }}, operator: DoesNotExist}
      {{- end }}
      {{- with .exceptMode }}
      - {key: yanetes.io/mode, operator: NotIn, values: [{{ lower . }}]}
      {{- end }}
      {{- with .mode }}
      - {key: yanetes.io/mode, operator: In, values: [{{ lower . }}]}
      {{- end }}
  {{- end }}
  {{- with .objectLabels }}
  objectSelector:
    matchLabels: {{ toJson . }}
  {{- end }}
  {{- with .condition }}
  matchConditions:
    - name: concerns-yanetes
      expression: {{ include "yanetes.condition" (list $.root .) | quote }}
  {{- end }}
{{- end }}

{{- define "yanetes.webhookMetadata" -}}
{{ include "yanetes.clusterMetadata" (list . "yanetes") }}
annotations:
  # AKS would add to our selectors, which leave out kube-system already, and Helm 4 would then fight it for them.
  admissions.enforcer/disabled: "true"
  {{- if .Values.certificate.certManager.enabled }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/yanetes
  {{- end }}
{{- end }}

{{/* CEL: one of these annotations of ours differs between the old object and the new. Takes their short names. */}}
{{- define "yanetes.annotationIsNew" -}}
{{ toJson . }}.exists(key, object.metadata.?annotations[?'yanetes.io/' + key] != oldObject.metadata.?annotations[?'yanetes.io/' + key])
{{- end }}

{{- define "yanetes.imageIsNew" -}}
(dyn(object).spec.containers + dyn(object).spec.?initContainers.orValue([])).map(c, c.image)
!= (dyn(oldObject).spec.containers + dyn(oldObject).spec.?initContainers.orValue([])).map(c, c.image)
{{- end }}

{{/*
GKE Autopilot refuses a wildcard that covers nodes, volumes, certificate requests or token reviews, so there a rule names the
groups that the cluster has. Takes a list of the root and the rule.
*/}}
{{- define "yanetes.withoutWildcard" -}}
{{- $groups := list "yanetes.io" }}
{{- range (first .).Capabilities.APIVersions }}
{{- $groups = append $groups (splitList "/" . | first) }}
{{- end }}
{{- $groups = without ($groups | uniq | sortAlpha) "v1" "certificates.k8s.io" "authentication.k8s.io" }}
{{- $core := list "bindings" "configmaps" "limitranges" "persistentvolumeclaims" "pods" "podtemplates" "replicationcontrollers"
  "replicationcontrollers/scale" "resourcequotas" "secrets" "serviceaccounts" "services" -}}
- {{ merge (dict "apiGroups" (list "") "resources" $core) (last .) | toJson }}
- {{ merge (dict "apiGroups" $groups) (last .) | toJson }}
{{- end }}
