image:
  repository: ghcr.io/thumper/thumper
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Thumper's config, as text: --set-file config=thumper.yml. As a map, Helm would
# turn `off` into false and 0123 into 83. It is stored in a ConfigMap, so name
# secrets by their *_file keys. A change is reloaded without a restart.
config: |
  clusters:
    - name: default
      urls: [http://rabbitmq:15672]
      username: thumper
      password_file: rabbitmq-password

# More files next to the config, by name, for `include` or `ca_file`.
files: {}

# A Secret of yours. Each of its keys becomes a file next to the config.
existingSecret: thumper

# For ${VARIABLES} in the config, and for THUMPER_* variables.
env: []
envFrom: []

# More than one needs postgres.
replicas: 1

# A Secret that holds the URL of a PostgreSQL database. The chart adds `ledger` to the config.
postgres:
  existingSecret: ""
  key: url

# The ledger's volume, without postgres. If it is off, each restart repeats the open alerts.
persistence:
  enabled: true
  existingClaim: ""
  storageClass: ""
  size: 1Gi

# A Secret with the key web.yml, for TLS and basic auth, and the files that it names.
webConfig:
  existingSecret: ""

logFormat: json
extraArgs: []

service:
  type: ClusterIP
  port: 9742
  annotations: {}

serviceMonitor:
  enabled: false
  labels: {}
  # Any field of an endpoint. With webConfig: scheme, tlsConfig and basicAuth.
  endpoint:
    interval: 15s

# The rules cover every Thumper that a Prometheus scrapes, so turn them on in one release.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for each dashboard, labelled for Grafana's sidecar.
dashboards:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# If it is empty, replicas prefer different nodes.
affinity: {}
