{{- /* What the API server itself must know of floors, so that they hold while we are down. Each floor is a parameter. */}}

{{/* CEL: the floor selects these labels. It is `Selector` in lib/rules. */}}
{{- define "yanetes.floorSelects" -}}
(dyn(params).spec.namespaceSelector.?matchLabels.orValue({}).all(key,
key in {{ . }} && {{ . }}[key] == dyn(params).spec.namespaceSelector.matchLabels[key])
&& dyn(params).spec.namespaceSelector.?matchExpressions.orValue([]).all(test,
(test.key in {{ . }} && (test.operator.contains('Exist') || {{ . }}[test.key] in test.values)) == (test.operator in ['In', 'Exists'])))
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-floors") | nindent 2 }}
spec:
  paramKind: {apiVersion: yanetes.io/v1, kind: Floor}
  matchConstraints:
    # Until the API server has taken up the kind Floor, it refuses all that this matches.
    objectSelector: {matchExpressions: [{key: yanetes.io/floor, operator: Exists}]}
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces, namespaces/status, namespaces/finalize]}
      - {operations: [CREATE], apiGroups: [yanetes.io], apiVersions: ["*"], resources: [namespacepolicies]}
  matchConditions:
    - name: changes-labels
      expression: "oldObject != null && object.metadata.?labels != oldObject.metadata.?labels"
  variables:
    - {name: before, expression: "oldObject.metadata.?labels.orValue({})"}
    - {name: after, expression: "object.metadata.?labels.orValue({})"}
  validations:
    - expression: >-
        !{{ include "yanetes.floorSelects" "variables.before" | replace "\n" " " }}
        || {{ include "yanetes.floorSelects" "variables.after" | replace "\n" " " }}
        || authorizer.group('yanetes.io').resource('floors').name(dyn(params).metadata.name).check('update').allowed()
      reason: Forbidden
      messageExpression: >-
        'Floor: the floor ' + string(dyn(params).metadata.name) + ' selects ' + object.metadata.name + ' by these labels, so only those
        who may change the floor can take it out. The platform team runs `ya -n ' + object.metadata.name + ' except`.'
    - expression: >-
        !dyn(params).spec.?budget.?enabled.orValue(false)
        || variables.before[?'yanetes.io/unit'] == variables.after[?'yanetes.io/unit']
        || !{{ include "yanetes.floorSelects" "variables.before" | replace "\n" " " }}
        || authorizer.group('yanetes.io').resource('floors').name(dyn(params).metadata.name).check('update').allowed()
      reason: Forbidden
      messageExpression: >-
        'Floor: the floor ' + string(dyn(params).metadata.name) + ' binds ' + object.metadata.name + ' to the budget of its unit, so only
        those who may change the floor can change that. The platform team runs `kubectl label --overwrite namespace`.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-floors") | nindent 2 }}
spec:
  policyName: yanetes-floors
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  matchResources:
    excludeResourceRules: [{operations: [CREATE], apiGroups: [yanetes.io], apiVersions: ["*"], resources: [namespacepolicies]}]
---
# superapp can make a policy only with this label (yanetes-reach), and so only in a cluster that has a floor.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-floors-placeholders") | nindent 2 }}
spec:
  policyName: yanetes-floors
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Deny}
  matchResources:
    resourceRules: [{operations: [CREATE], apiGroups: [yanetes.io], apiVersions: ["*"], resources: [namespacepolicies]}]
---
# The webhooks go by labels that a new namespace gets only a moment later, or when we are back.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-floor-gap") | nindent 2 }}
spec:
  # It sees other people's namespaces, which no trouble with the kind Floor may stop.
  failurePolicy: Ignore
  paramKind: {apiVersion: yanetes.io/v1, kind: Floor}
  matchConstraints:
    resourceRules:
      {{- $rule := dict "operations" (list "CREATE" "UPDATE" "DELETE") "apiGroups" (list "*") "apiVersions" (list "*") "resources" (list "*") "scope" "Namespaced" }}
      {{- if .Values.gkeAutopilot }}
      {{- include "yanetes.withoutWildcard" (list . $rule) | nindent 6 }}
      {{- else }}
      - {{ toJson $rule }}
      {{- end }}
    excludeResourceRules:
      {{- range (.Files.Get "declared.yaml" | fromYaml).freeResources }}
      - {operations: ["*"], apiGroups: [{{ first . | quote }}], apiVersions: ["*"], resources: [{{ last . }}]}
      {{- end }}
  matchConditions:
    # To go on costs the API server three more copies of the object. A match condition cannot see the namespace.
    - name: asks-leave
      expression: >-
        dyn(params).spec.mode == 'Enforce' && (dyn(params).spec.tracker.enabled || dyn(params).spec.museum.enabled
        || dyn(params).spec.museum.?windows.orValue([]).size() > 0)
        && {{ include "yanetes.isEligible" (list . "request.namespace") }}
        && {{ include "yanetes.condition" (list . "$BY_PERSON") }}
  variables:
    - {name: labels, expression: "namespaceObject.metadata.?labels.orValue({})"}
  validations:
    - expression: >-
        !{{ include "yanetes.floorSelects" "variables.labels" | replace "\n" " " }}
        || has(namespaceObject.metadata.deletionTimestamp)
      reason: Forbidden
      messageExpression: >-
        'Floor: the floor ' + string(dyn(params).metadata.name) + ' holds in ' + request.namespace + ', which the operator is yet to set up.
        Try again, and run `ya doctor` if it goes on.'
{{- $unlabelled := list
  (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system" .Release.Namespace))
  (dict "key" "yanetes.io/enabled" "operator" "DoesNotExist")
  (dict "key" "yanetes.io/glass" "operator" "DoesNotExist")
}}
{{- /* Deckhouse lets only itself label these namespaces, so the moment would never end. It lets no user set this label. */}}
{{- if .Capabilities.APIVersions.Has "deckhouse.io/v1alpha1" }}
{{- $unlabelled = append $unlabelled (dict "key" "heritage" "operator" "NotIn" "values" (list "deckhouse" "multitenancy-manager")) }}
{{- end }}
{{ include "yanetes.binding" (list . "yanetes-floor-gap" (dict "matchExpressions" $unlabelled)) }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
