{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "thumper.name" $ }}-{{ base $path | trimPrefix "thumper-" | trimSuffix ".json" }}
  namespace: {{ $.Values.dashboards.namespace | default $.Release.Namespace | quote }}
  labels:
    {{- merge (include "thumper.labels" $ | fromYaml) $.Values.dashboards.labels | toYaml | nindent 4 }}
  annotations:
    {{- toYaml $.Values.dashboards.annotations | nindent 4 }}
data:
  {{ base $path }}: |
    {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}
