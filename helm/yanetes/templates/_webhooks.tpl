{{/* CEL: the request is not the control plane's. It holds in the API server, so it holds while we are down. */}}
{{- define "yanetes.notControlPlane" -}}
{{- $kubernetes := list "system:kube-controller-manager" "system:kube-scheduler" "system:apiserver" -}}
{{- $ours := list (include "yanetes.operatorUser" .) (printf "system:serviceaccount:%s:yanetes-scheduler" .Release.Namespace) -}}
!(request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
|| request.userInfo.username in {{ concat $kubernetes $ours | toJson }}
|| {{ include "yanetes.isNode" . }}
{{- with .Values.trustedControllers }}
|| (request.userInfo.username in {{ toJson . }}
&& (!request.userInfo.username.startsWith('system:serviceaccount:') || {{ include "yanetes.mayWriteEverywhere" . }}))
{{- end }})
{{- end }}

{{/* Whoever makes a namespace chooses its accounts' names, but only the platform team gives rights in all namespaces. */}}
{{- define "yanetes.mayWriteEverywhere" -}}
(request.operation == 'UPDATE' ? ['update', 'patch'] : [request.operation.lowerAscii()]).exists(verb,
authorizer.group(request.resource.group).resource(request.resource.resource).subresource(request.?subResource.orValue(''))
.check(verb).allowed())
{{- end }}

{{- define "yanetes.isNode" -}}
(has(request.userInfo.groups) && 'system:nodes' in request.userInfo.groups)
{{- end }}

{{/*
One webhook. Takes a dict of:
  root, name, path, rules
  mode       it takes only the namespaces in this mode
  failsOpen  whether writes go through while we are down, as they always do in audit mode
  labels     the namespace labels that must be present; `without` names one that must not
  unaudited  whether it leaves out the namespaces in audit mode
  condition  CEL that keeps other requests away
One that goes by labels leaves out a namespace whose glass is broken.
*/}}
{{- define "yanetes.webhook" -}}
- name: {{ list .name .mode "yanetes.io" | compact | join "." }}
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: {{ or (.failsOpen | default false) (eq (.mode | default "") "audit") | ternary "Ignore" "Fail" }}
  timeoutSeconds: {{ .root.Values.webhook.timeoutSeconds }}
  {{- if eq .path "/mutate" }}
  reinvocationPolicy: IfNeeded
  {{- end }}
  clientConfig:
    {{- include "yanetes.clientConfig" (list .root .path) | nindent 4 }}
  rules:
    {{- range .rules }}
    - {{ merge (dict) . (dict "apiVersions" (list "*") "scope" "Namespaced") | toJson }}
    {{- end }}
  {{- if or .labels .without }}
  namespaceSelector:
    matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ list "kube-system" .root.Release.Namespace | toJson }}}
      - {key: yanetes.io/glass, operator: DoesNotExist}
      {{- range .labels }}
      - {key: yanetes.io/{{ . }}, operator: Exists}
      {{- end }}
      {{- with .without }}
      - {key: yanetes.io/{{ . }}, operator: DoesNotExist}
      {{- end }}
      {{- if .unaudited }}
      - {key: yanetes.io/mode, operator: NotIn, values: [audit]}
      {{- end }}
      {{- with .mode }}
      - {key: yanetes.io/mode, operator: In, values: [{{ . }}]}
      {{- end }}
  {{- end }}
  {{- with .objectLabels }}
  objectSelector:
    matchLabels: {{ toJson . }}
  {{- end }}
  {{- with .condition }}
  matchConditions:
    - name: concerns-yanetes
      expression: {{ replace "\n" " " . | quote }}
  {{- end }}
{{- end }}

{{- define "yanetes.webhookMetadata" -}}
{{ include "yanetes.clusterMetadata" (list . "yanetes") }}
{{- if .Values.certificate.certManager.enabled }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/yanetes
{{- end }}
{{- end }}

{{/* Updates of our kinds that leave the spec alone, such as the garbage collector's, go on while we are down. */}}
{{- define "yanetes.specIsNew" -}}
request.operation == 'CREATE' || object.?spec != oldObject.?spec
{{- end }}

{{/* What Tracker, museums and captcha leave alone. Subresources that are not listed in the rules never get this far. */}}
{{- define "yanetes.isChange" -}}
!(request.resource.resource + '.' + request.resource.group in ['events.', 'events.events.k8s.io', 'endpoints.',
'endpointslices.discovery.k8s.io', 'leases.coordination.k8s.io', 'localsubjectaccessreviews.authorization.k8s.io',
'namespacepolicies.yanetes.io', 'approvals.yanetes.io', 'plusledgers.yanetes.io'])
&& {{ include "yanetes.notControlPlane" . }}
{{- end }}

{{/* CEL: one of these annotations of ours differs between the old object and the new. Takes their short names. */}}
{{- define "yanetes.annotationIsNew" -}}
{{ toJson . }}.exists(key, object.metadata.?annotations[?'yanetes.io/' + key] != oldObject.metadata.?annotations[?'yanetes.io/' + key])
{{- end }}

{{- define "yanetes.imageIsNew" -}}
(dyn(object).spec.containers + dyn(object).spec.?initContainers.orValue([])).map(c, c.image)
!= (dyn(oldObject).spec.containers + dyn(oldObject).spec.?initContainers.orValue([])).map(c, c.image)
{{- end }}

{{/* The rules that match writes of the built-in kinds that have a pod template, as a dict with the key `rules`. */}}
{{- define "yanetes.workloads" -}}
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets]}
  - {operations: [CREATE, UPDATE], apiGroups: [batch], resources: [jobs, cronjobs]}
  - {operations: [CREATE, UPDATE], apiGroups: [""], resources: [replicationcontrollers]}
{{- end }}

{{- define "yanetes.templateNamesClass" -}}
[[object, oldObject].map(one, one == null ? '' : one.spec.?jobTemplate.?spec.orValue(one.spec).?template.?spec.?priorityClassName.orValue(''))]
.exists(names, names[0] in ['ya-plus', 'ya-comfort-plus'] && names[0] != names[1])
{{- end }}
