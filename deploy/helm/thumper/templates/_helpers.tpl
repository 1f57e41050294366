{{- define "thumper.name" -}}
{{ ternary .Release.Name (printf "%s-thumper" .Release.Name) (contains "thumper" .Release.Name) }}
{{- end }}

{{- define "thumper.selector" -}}
app.kubernetes.io/name: thumper
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "thumper.labels" -}}
{{ include "thumper.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "thumper.metadata" -}}
name: {{ include "thumper.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "thumper.labels" . | nindent 2 }}
{{- end }}

{{/* A web config protects every path, and the kubelet has neither a password nor a client certificate. */}}
{{- define "thumper.probe" -}}
{{- if .root.Values.webConfig.existingSecret -}}
tcpSocket: {port: http}
{{- else -}}
httpGet: {port: http, path: {{ .path }}}
{{- end }}
timeoutSeconds: 5
{{- end }}
