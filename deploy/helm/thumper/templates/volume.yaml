{{- if and .Values.persistence.enabled (not .Values.persistence.existingClaim) (not .Values.postgres.existingSecret) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "thumper.metadata" . | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size }}
{{- end }}
