{{/*
An admission policy that narrows what one of our accounts may do, and its binding. Takes a dict of:
  root, name, user
  hook   the annotations that make both a Helm hook, if they are one
  spec   the rest of the policy's spec, as YAML
*/}}
{{- define "yanetes.confinement" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list .root .name) | nindent 2 }}
  {{- .hook | default "" | nindent 2 }}
spec:
  matchConditions:
    - name: by-our-account
      expression: "request.userInfo.username == '{{ .user }}'"
  {{- .spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "yanetes.clusterMetadata" (list .root .name) | nindent 2 }}
  {{- .hook | default "" | nindent 2 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}

{{/* CEL: two maps agree, but for some keys. Takes the path to them below the object, and a test of `key` that frees it. */}}
{{- define "yanetes.sameBut" -}}
{{- $path := index . 0 -}}
[object, oldObject].all(one, dyn(one).{{ $path }}.orValue({}).all(key, {{ index . 1 }} || dyn(object).{{ $path }}[?key] == dyn(oldObject).{{ $path }}[?key]))
{{- end }}

{{- define "yanetes.sameOwners" -}}
object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences && object.metadata.?finalizers == oldObject.metadata.?finalizers
{{- end }}

{{/* GKE Autopilot refuses a policy on nodes. With nothing to confine them, our accounts get no right to write one. */}}
{{- define "yanetes.nodesIfOurs" -}}
{{ if not .Values.gkeAutopilot }}nodes{{ end }}
{{- end }}

{{/* superapp and the clean-up hook share these three. Each takes a dict of the account's `name` and the `root`. */}}

{{- define "yanetes.confine.nodes" -}}
matchConstraints:
  resourceRules: [{operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [nodes]}]
validations:
  - message: {{ .name }} may only end its own interview of a node.
    expression: >-
      object.spec.?taints.orValue([]) == oldObject.spec.?taints.orValue([]).filter(t, t.key != 'yanetes.io/interview')
      && {{ include "yanetes.sameBut" (list "?spec" "key == 'taints'") }}
      && {{ include "yanetes.sameBut" (list "metadata.?labels" "key == 'yanetes.io/interview'") }}
      && {{ include "yanetes.sameBut" (list "metadata.?annotations" "key == 'yanetes.io/interview-attempt'") }}
      && {{ include "yanetes.sameOwners" . }}
{{- end }}

{{/* A pod's status holds its IP and its readiness, and a write of it can change the pod's labels too. */}}
{{- define "yanetes.confine.pod-status" -}}
matchConstraints:
  resourceRules: [{operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods/status]}]
variables:
  - name: others
    expression: "[object, oldObject].map(pod, pod.?status.?conditions.orValue([]).filter(c, !c.type.startsWith('yanetes.io/')))"
validations:
  - message: {{ .name }} may write only its own conditions and annotations on a pod.
    expression: >-
      variables.others.all(one, one.all(c, c in variables.others[0] && c in variables.others[1]))
      && {{ include "yanetes.sameBut" (list "?status" "key == 'conditions'") }}
      && {{ include "yanetes.sameBut" (list "metadata.?annotations" "key.startsWith('yanetes.io/')") }}
      && object.metadata.?labels == oldObject.metadata.?labels
      && {{ include "yanetes.sameOwners" . }}
{{- end }}

{{/*
Other labels set a namespace's Pod Security level and select it for network policies. This sees what other parties'
webhooks add to our patch too, so a write of our labels may bring keys that are not Kubernetes' own.
*/}}
{{- define "yanetes.confine.namespaces" -}}
matchConstraints:
  resourceRules: [{operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces]}]
variables:
  - {name: ours, expression: {{ include "yanetes.namespaceLabels" .root | quote }}}
  - {name: before, expression: "oldObject.metadata.?labels.orValue({})"}
  - {name: after, expression: "object.metadata.?labels.orValue({})"}
  - {name: gained, expression: "(variables.ours + ['yanetes.io/glass']).filter(key, key in variables.after && variables.after[?key] != variables.before[?key])"}
validations:
  - message: {{ .name }} may change only its own labels on a namespace.
    expression: >-
      variables.before.all(key, key in variables.ours || key == 'yanetes.io/glass' || variables.before[?key] == variables.after[?key])
      && ((variables.ours + ['yanetes.io/glass']).exists(key, variables.before[?key] != variables.after[?key])
      || (variables.before == variables.after && object.metadata.?annotations == oldObject.metadata.?annotations))
      && variables.after.all(key, key in variables.before || !key.contains('kubernetes.io/'))
      && {{ include "yanetes.sameBut" (list "metadata.?annotations" "!key.contains('kubernetes.io/')") }}
      && {{ include "yanetes.sameOwners" . }}
  {{- if eq .name "superapp" }}
  # The labels bring a namespace's pods and Secrets to our webhooks. yanetes-enabling judges the label `enabling`.
  - message: superapp may label only a namespace that is eligible and has a policy.
    expression: >-
      variables.gained.size() == 0
      || (('yanetes.io/enabled' in variables.before || 'yanetes.io/enabling' in variables.after)
      && !(object.metadata.name in {{ list "kube-system" .root.Release.Namespace | toJson }})
      && {{ include "yanetes.isEligible" (list .root "object.metadata.name") }})
  {{- else }}
  - message: {{ .name }} may only take labels off a namespace.
    expression: variables.gained.size() == 0
  {{- end }}
{{- end }}
