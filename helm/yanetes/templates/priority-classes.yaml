{{- $priorities := .Values.taxi.priorities }}
{{- range $name, $value := dict "ya-economy" $priorities.economy "ya-comfort-plus" $priorities.comfortPlus "ya-plus" $priorities.plus }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "yanetes.clusterMetadata" (list $ $name) | nindent 2 }}
  # A workload whose template names a class gets no pods without it.
  annotations:
    {{- include "yanetes.keep" $ | nindent 4 }}
description: A Taxi tariff. Admission gives it to the pods that have earned it.
value: {{ int $value }}
preemptionPolicy: {{ ternary "PreemptLowerPriority" "Never" $.Values.taxi.preemption }}
{{- end }}
{{- if hasPrefix "system-" .Values.priorityClassName }}
---
# Some clusters, GKE among them, admit a system class only where a quota names it. This has none of our labels, so
# that deleting Taxi's quotas by label leaves it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: superapp-priority
  namespace: {{ .Release.Namespace | quote }}
spec:
  hard: {pods: "100"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName | quote }}]}
{{- end }}
