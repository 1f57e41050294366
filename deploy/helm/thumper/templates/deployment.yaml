{{- $shared := .Values.postgres.existingSecret }}
{{- if and (gt (int .Values.replicas) 1) (not $shared) }}
{{- fail "more than one replica needs postgres.existingSecret, or each would send every alert" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "thumper.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    {{- /* Without a shared ledger, the old pod and the new would both notify. */}}
    type: {{ if $shared }}RollingUpdate{{ else }}Recreate{{ end }}
  selector:
    matchLabels:
      {{- include "thumper.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "thumper.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "thumper.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: thumper
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/thumper/thumper.yml
            - --listen=:9742
            - --log-format={{ .Values.logFormat }}
            {{- if not $shared }}
            - --state=/var/lib/thumper
            {{- end }}
            {{- if .Values.webConfig.existingSecret }}
            - --web-config=/etc/thumper-web/web.yml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- pick .Values "env" "envFrom" "resources" "securityContext" | toYaml | nindent 10 }}
          ports:
            - {name: http, containerPort: 9742}
          livenessProbe:
            {{- include "thumper.probe" (dict "root" . "path" "/-/healthy") | nindent 12 }}
            failureThreshold: 6
          readinessProbe:
            {{- include "thumper.probe" (dict "root" . "path" "/-/ready") | nindent 12 }}
            periodSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/thumper, readOnly: true}
            {{- if not $shared }}
            - {name: state, mountPath: /var/lib/thumper}
            {{- end }}
            {{- if .Values.webConfig.existingSecret }}
            - {name: web, mountPath: /etc/thumper-web, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: {name: {{ include "thumper.name" . }}}
              {{- with .Values.existingSecret }}
              - secret: {name: {{ quote . }}}
              {{- end }}
              {{- with $shared }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: {{ quote $.Values.postgres.key }}, path: ledger-postgres-url}]
              {{- end }}
        {{- if not $shared }}
        - name: state
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default (include "thumper.name" .) | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- end }}
        {{- with .Values.webConfig.existingSecret }}
        - name: web
          secret: {secretName: {{ quote . }}, defaultMode: 288}
        {{- end }}
