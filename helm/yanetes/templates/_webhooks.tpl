{{/* CEL: the request is not the control plane's. It holds in the API server, so it holds while we are down. */}}
{{- define "yanetes.notControlPlane" -}}
{{- $kubernetes := list "system:kube-controller-manager" "system:kube-scheduler" "system:apiserver" -}}
{{- $users := concat $kubernetes (list (include "yanetes.operatorUser" .) (printf "system:serviceaccount:%s:yanetes-scheduler" .Release.Namespace)) .Values.trustedControllers -}}
!(request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
|| request.userInfo.username in {{ toJson $users }}
|| {{ include "yanetes.isNode" . }})
{{- end }}

{{- define "yanetes.isNode" -}}
(has(request.userInfo.groups) && 'system:nodes' in request.userInfo.groups)
{{- end }}

{{/*
One webhook. Takes a dict of:
  root, name, path, rules
  mode       enforce fails closed and audit fails open; with none, it fails closed in every namespace
  labels     the namespace labels that must be present; `without` names one that must not
  condition  CEL that keeps other requests away
*/}}
{{- define "yanetes.webhook" -}}
- name: {{ list .name .mode "yanetes.io" | compact | join "." }}
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: {{ eq (.mode | default "") "audit" | ternary "Ignore" "Fail" }}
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
  {{- if .labels }}
  namespaceSelector:
    matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ list "kube-system" .root.Release.Namespace | toJson }}}
      {{- range .labels }}
      - {key: yanetes.io/{{ . }}, operator: Exists}
      {{- end }}
      {{- with .without }}
      - {key: yanetes.io/{{ . }}, operator: DoesNotExist}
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

{{- define "yanetes.touchesResults" -}}
!{{ include "yanetes.isNode" . }} && request.userInfo.username != '{{ include "yanetes.operatorUser" . }}' && (
object.?status.?conditions.orValue([]).filter(c, c.type.startsWith('yanetes.io/'))
!= oldObject.?status.?conditions.orValue([]).filter(c, c.type.startsWith('yanetes.io/'))
|| {{ include "yanetes.referralIsNew" . }} || {{ include "yanetes.deliveryIsNew" . }})
{{- end }}

{{- define "yanetes.deliveryIsNew" -}}
['yanetes.io/delivery', 'yanetes.io/delivery-time', 'yanetes.io/delivery-promise'].exists(key,
object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
{{- end }}

{{- define "yanetes.referralIsNew" -}}
object.metadata.?annotations[?'yanetes.io/referral'].orValue('')
!= oldObject.metadata.?annotations[?'yanetes.io/referral'].orValue('')
{{- end }}
