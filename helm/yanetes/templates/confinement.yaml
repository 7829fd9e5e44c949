{{- /* RBAC cannot narrow a right to some fields. These do, so that a takeover of superapp is not the cluster's. */}}

{{/* Webhooks are never called about their own configurations. Admission policies are. */}}
{{- define "yanetes.confine.webhooks" -}}
matchConstraints:
  resourceRules:
    - operations: [UPDATE]
      apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io]
      apiVersions: [v1]
      resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations, customresourcedefinitions]
      resourceNames: [yanetes, products.yanetes.io]
variables:
  - name: webhooks
    expression: >-
      [dyn(object), dyn(oldObject)].map(one, has(one.spec) ? [one.spec.conversion.webhook] : one.?webhooks.orValue([]))
validations:
  - message: superapp may change only the caBundle of its webhooks.
    expression: >-
      variables.webhooks[0].size() == variables.webhooks[1].size()
      && variables.webhooks[0].all(new, variables.webhooks[1].exists(old, new.?name == old.?name && [new, old].all(one,
      one.all(key, key == 'clientConfig' || new[?key] == old[?key])
      && one.clientConfig.all(key, key == 'caBundle' || new.clientConfig[?key] == old.clientConfig[?key]))))
      && {{ include "yanetes.sameBut" (list "?spec" "key == 'conversion'") }}
      && object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations == oldObject.metadata.?annotations
      && {{ include "yanetes.sameOwners" . }}
{{- end }}

{{- define "yanetes.confine.reach" -}}
matchConstraints:
  resourceRules:
    {{- range (.root.Files.Get "declared.yaml" | fromYaml).kept }}
    - operations: [CREATE, UPDATE]
      apiGroups: [{{ quote .group }}]
      apiVersions: ["*"]
      resources: [{{ .resource }}]
      resourceNames: [{{ .name }}, yanetes-probe]
    {{- end }}
    - {operations: [CREATE, DELETE], apiGroups: [yanetes.io], apiVersions: ["*"], resources: [namespacepolicies]}
variables:
  - {name: isPolicy, expression: "request.resource.resource == 'namespacepolicies'"}
validations:
  - message: superapp may write only in a namespace that is enabled.
    expression: >-
      variables.isPolicy || request.dryRun
      || (request.name != 'yanetes-probe' && 'yanetes.io/enabled' in namespaceObject.metadata.?labels.orValue({}))
  - message: superapp may make or delete only the blank policy of a namespace under a floor.
    expression: >-
      !variables.isPolicy || [dyn(object == null ? oldObject : object)].all(one,
      one.metadata.?labels[?'yanetes.io/floor'].orValue('') == 'true' && one.metadata.generation == 1
      && one.spec.all(key, key == 'mode' || (key != 'exemptions' && !one.spec[key].enabled && !has(one.spec[key].windows))))
{{- end }}

{{/* Where its webhooks can already change each new pod, and nowhere else, it may roll a workload back. */}}
{{- define "yanetes.confine.workloads" -}}
matchConstraints:
  resourceRules:
    - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, deployments/status, statefulsets, daemonsets]}
  excludeResourceRules:
    - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [daemonsets], resourceNames: [yanetes-lavka]}
validations:
  - message: superapp may change a workload only in a namespace where it admits the pods.
    # It may still put maxUnavailable back, if Hiring is switched off in the middle of a rollback.
    expression: >-
      'yanetes.io/pods' in namespaceObject.metadata.?labels.orValue({})
      || ('yanetes.io/max-unavailable' in oldObject.metadata.?annotations.orValue({}) && object.spec.template == oldObject.spec.template)
  - message: superapp may change only a workload's template, strategy and conditions.
    expression: >-
      {{ include "yanetes.sameBut" (list "?spec" "key in ['template', 'strategy']") }}
      && {{ include "yanetes.sameBut" (list "?status" "key == 'conditions'") }}
      && {{ include "yanetes.sameBut" (list "metadata.?annotations" "key in ['yanetes.io/max-unavailable', 'deprecated.daemonset.template.generation']") }}
      && object.metadata.?labels == oldObject.metadata.?labels && {{ include "yanetes.sameOwners" . }}
{{- end }}

{{- define "yanetes.confine.resizes" -}}
matchConstraints:
  resourceRules:
    - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods/resize]}
validations:
  - message: superapp may resize only a pod that it has sized, in a namespace where it admits the pods.
    expression: >-
      'yanetes.io/pods' in namespaceObject.metadata.?labels.orValue({})
      && 'yanetes.io/sizing' in oldObject.metadata.?annotations.orValue({})
{{- end }}

{{/* Kubernetes would fill a Secret of another type with the token of any account in our namespace. */}}
{{- define "yanetes.confine.secrets" -}}
matchConstraints:
  resourceRules:
    - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [secrets], resourceNames: [yanetes-tls, yanetes-scheduler]}
validations:
  - message: superapp may make only opaque Secrets.
    expression: object.type == 'Opaque'
{{- end }}

{{- range list (include "yanetes.nodesIfOurs" .) "pod-status" "namespaces" "webhooks" "reach" "workloads" "resizes" "secrets" | compact }}
{{- $spec := include (printf "yanetes.confine.%s" .) (dict "name" "superapp" "root" $) }}
{{- include "yanetes.confinement" (dict "root" $ "name" (printf "yanetes-%s" .) "user" (include "yanetes.operatorUser" $) "spec" $spec) }}
{{- end }}
---
# A namespace is labelled only if it has a policy, which superapp can write only for a floor. A missing parameter refuses every
# request that the selector matches, whoever sends it, so this goes by a label that is there for one write only.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-enabling") | nindent 2 }}
spec:
  paramKind: {apiVersion: yanetes.io/v1, kind: NamespacePolicy}
  matchConstraints:
    resourceRules: [{operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces]}]
  validations:
    - expression: dyn(params).metadata.namespace == object.metadata.name
{{- $enabling := dict "matchExpressions" (list (dict "key" "yanetes.io/enabling" "operator" "Exists")) }}
{{ include "yanetes.binding" (list . "yanetes-enabling" $enabling) }}
  paramRef: {name: yanetes, parameterNotFoundAction: Deny}
