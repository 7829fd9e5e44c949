{{- /* Rules that the API server applies by itself, so they hold while we are down and cost other namespaces no call. */}}
{{- $operator := include "yanetes.operatorUser" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-namespace-labels") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
  variables:
    - name: ours
      expression: "['yanetes.io/enabled', 'yanetes.io/mode', 'yanetes.io/pods', 'yanetes.io/writes', 'yanetes.io/museum']"
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
    - name: after
      expression: "object.metadata.?labels.orValue({})"
    - name: byOperator
      expression: "request.userInfo.username == '{{ $operator }}'"
  validations:
    # A webhook's selector sees only the new labels, so a webhook could not judge their removal.
    - expression: "variables.byOperator || variables.ours.all(key, variables.before[?key] == variables.after[?key])"
      reason: Forbidden
      messageExpression: >-
        'Policy: the labels ' + variables.ours.join(', ') + ' follow the NamespacePolicy, and cannot be set or removed.
        An owner runs `ya -n ' + object.metadata.name + ' enable` or `ya -n ' + object.metadata.name + ' disable`.'
    # Other labels set a namespace's Pod Security level and select it for network policies. This sees what other
    # parties' webhooks add to our patch too, so it lets in new keys unless they are Kubernetes' own.
    - expression: >-
        !variables.byOperator || (
        variables.before.all(key, key in variables.ours || variables.before[?key] == variables.after[?key])
        && variables.after.all(key, key in variables.before || !key.contains('kubernetes.io/'))
        && [object, oldObject].all(one, one.metadata.?annotations.orValue({}).all(key, !key.contains('kubernetes.io/')
        || object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences)
      reason: Forbidden
      message: superapp may change only its own labels on a namespace.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-referrals") | nindent 2 }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {yanetes.io/pods: "true", yanetes.io/mode: enforce}
    resourceRules:
      # A referral names the pod's UID, so one that a pod is created with is worth nothing.
      - operations: [UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
  validations:
    - expression: >-
        !('yanetes.io/referral' in object.metadata.?annotations.orValue({}))
        || !({{ include "yanetes.referralIsNew" . | replace "\n" " " }})
        || authorizer.group('yanetes.io').resource('namespacepolicies').namespace(request.namespace).name('yanetes')
        .check('update').allowed()
      reason: Forbidden
      messageExpression: >-
        'Hiring: only an owner of the namespace can refer a pod.
        An owner runs `ya -n ' + request.namespace + ' refer ' + request.name + '`.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-passports") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - operations: [CREATE]
        apiGroups: [yanetes.io]
        apiVersions: ["*"]
        resources: [passports]
  validations:
    # Leaving something out is a lie too: a group or a scope can narrow what a user may do.
    - expression: >-
        object.spec.username == request.userInfo.username
        && object.spec.?uid.orValue('') == request.userInfo.?uid.orValue('')
        && object.spec.?groups.orValue([]) == request.userInfo.?groups.orValue([])
        && object.spec.?extra.orValue({}) == request.userInfo.?extra.orValue({})
      reason: Forbidden
      message: "Passports: a passport must hold its creator's identity, and all of it. `kubectl auth whoami -o yaml` prints that."
    # Anyone signed in can make one, so it must be no place to keep data, and must go when it is deleted. Other parties'
    # webhooks may add a few labels and annotations. A create can bring managed fields of its own, too.
    - expression: >-
        !has(object.metadata.finalizers) && !has(object.metadata.ownerReferences)
        && [object.metadata.?labels.orValue({}), object.metadata.?annotations.orValue({})].all(keys,
        keys.size() <= 8 && keys.all(key, keys[key].size() <= 512))
        && dyn(object.metadata).?managedFields.orValue([]).size() <= 1
        && dyn(object.metadata).?managedFields.orValue([]).all(entry, entry.?apiVersion.orValue('').size() <= 32
        && entry.?fieldsV1.orValue({}).all(part, part == 'f:spec' && entry.fieldsV1[part].all(field,
        field in ['.', 'f:secretHash', 'f:username', 'f:uid', 'f:groups', 'f:extra'] && entry.fieldsV1[part][field].all(key,
        field == 'f:extra' && entry.fieldsV1[part][field][key].size() == 0
        && (key == '.' || object.spec.?extra.orValue({}).exists(name, key == 'f:' + name))))))
      reason: Forbidden
      message: "Passports: a passport's metadata holds only its name. Remove the rest, and use `kubectl create`."
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-ledgers") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - operations: [CREATE, UPDATE, DELETE]
        apiGroups: [yanetes.io]
        apiVersions: ["*"]
        resources: [plusledgers, plusledgers/status]
  validations:
    - expression: >-
        request.userInfo.username == '{{ $operator }}'
        || (request.operation != 'CREATE' && has(namespaceObject.metadata.deletionTimestamp))
        || (request.operation == 'UPDATE' && object.?status == oldObject.?status
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && object.metadata.?finalizers == oldObject.metadata.?finalizers)
      reason: Forbidden
      messageExpression: >-
        'Plus: only the operator writes or deletes a ledger.
        An owner runs `ya -n ' + request.namespace + ' plus redeem`, or `ya -n ' + request.namespace + ' plus off`.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-shelves") | nindent 2 }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {yanetes.io/enabled: "true"}
    resourceRules:
      # Its pods are not interviewed, so an edit must not slip in before enforcement begins either.
      - operations: [CREATE, UPDATE]
        apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets]
        resourceNames: [yanetes-lavka]
  validations:
    - expression: {{ printf "!(%s)" (include "yanetes.notControlPlane" .) | replace "\n" " " | quote }}
      reason: Forbidden
      messageExpression: >-
        'Lavka: only the operator writes the DaemonSet yanetes-lavka.
        An owner runs `ya -n ' + request.namespace + ' lavka IMAGE`.'
{{- range list "namespace-labels" "referrals" "passports" "ledgers" "shelves" }}
{{ include "yanetes.binding" (list $ (printf "yanetes-%s" .)) }}
{{- end }}
