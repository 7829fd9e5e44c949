{{- $priorities := .Values.taxi.priorities }}
{{- range $name, $value := dict "ya-economy" $priorities.economy "ya-comfort-plus" $priorities.comfortPlus "ya-plus" $priorities.plus }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "yanetes.clusterMetadata" (list $ $name) | nindent 2 }}
description: A Taxi tariff. Admission gives it to the pods that have earned it.
value: {{ int $value }}
preemptionPolicy: {{ ternary "PreemptLowerPriority" "Never" $.Values.taxi.preemption }}
{{- end }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "yanetes.clusterMetadata" (list . "yanetes-operator") | nindent 2 }}
description: For superapp, without which enforcing namespaces take no changes.
value: 1000000000
{{- end }}
