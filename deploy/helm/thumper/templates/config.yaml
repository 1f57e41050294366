{{- if not (kindIs "string" .Values.config) }}
{{- fail "config must be text: write `config: |` above it, or use --set-file config=thumper.yml" }}
{{- end }}
{{- $config := .Values.config }}
{{- if .Values.postgres.existingSecret }}
{{- if regexMatch "(?m)^ledger:" $config }}
{{- fail "postgres.existingSecret adds `ledger` to the config: take yours out" }}
{{- end }}
{{- $config = printf "%s\nledger:\n  postgres_url_file: ledger-postgres-url\n" $config }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "thumper.metadata" . | nindent 2 }}
data:
  {{- merge (dict "thumper.yml" $config) .Values.files | toYaml | nindent 2 }}
