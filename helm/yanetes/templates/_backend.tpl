{{/* What the containers of the hosted control plane share. */}}

{{- define "yanetes.backendSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "yanetes.yapiContainer" -}}
{{- $values := .Values.backend.yapi -}}
image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson $values.resources }}
{{ include "yanetes.backendSecurity" . }}
{{- end }}

{{/* Takes the root context, a program's name and its values. Ends inside `command`, for the caller to add flags. */}}
{{- define "yanetes.stockContainer" -}}
{{- $root := index . 0 }}
{{- $name := index . 1 }}
{{- $values := index . 2 }}
{{- $images := $root.Values.backend.kubernetes }}
{{- $version := $images.version | default (regexFind "^v[0-9]+[.][0-9]+[.][0-9]+" $root.Capabilities.KubeVersion.Version) -}}
name: {{ $name }}
image: {{ printf "%s/%s:%s" $images.registry $name $version | quote }}
resources: {{ toJson $values.resources }}
{{ include "yanetes.backendSecurity" . }}
{{- if eq $name "kube-apiserver" }}
    # Upstream's image gives the program this capability, and the kernel will not start it without.
    add: [NET_BIND_SERVICE]
{{- end }}
volumeMounts:
  - {name: credentials, subPath: {{ $name }}, mountPath: /etc/credentials, readOnly: true}
args: {{ toJson $values.extraArgs }}
command:
  - {{ $name }}
  - --profiling=false
{{- end }}

{{/* Takes a port, a scheme, and the paths for liveness and readiness. */}}
{{- define "yanetes.backendProbes" -}}
{{- $live := dict "port" (index . 0) "scheme" (index . 1) "path" (index . 2) }}
{{- $ready := dict "port" (index . 0) "scheme" (index . 1) "path" (index . 3) -}}
startupProbe: {httpGet: {{ toJson $ready }}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
readinessProbe: {httpGet: {{ toJson $ready }}, periodSeconds: 5, timeoutSeconds: 10}
livenessProbe: {httpGet: {{ toJson $live }}, timeoutSeconds: 15, failureThreshold: 8}
{{- end }}

{{/* Takes a volume's size, and gives three quarters of it in bytes. Some volumes do not hold a pod to their size. */}}
{{- define "yanetes.backendQuota" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 "Pi" 1125899906842624 }}
{{- $unit := regexFind "[A-Za-z]*$" . }}
{{- $bytes := mulf (trimSuffix $unit . | float64) (get $units $unit | default 0) 0.75 | int64 }}
{{- if le $bytes 0 }}
{{- fail (printf "backend.volume.size must be a size such as 10Gi, and is %q" .) }}
{{- end }}
{{- $bytes }}
{{- end }}
