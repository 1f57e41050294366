{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "thumper.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The rules know the job as "thumper", whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "thumper.selector" . | nindent 6 }}
  endpoints:
    - {{ merge (dict "port" "http" "honorLabels" true) .Values.serviceMonitor.endpoint | toJson }}
{{- end }}
