config: |
  clusters:
    - {name: prod, urls: "http://rabbitmq:15672", username: thumper, password_file: rabbitmq-password}
  slack: {token_file: slack-token}
  owners:
    - {name: platform, slack: {channel: "#platform"}}
  default_owner: platform
  include: team-*.yml
  defaults: {max_wait: off}
files:
  team-payments.yml: |
    owners:
      - {name: payments, slack: {channel: "#payments"}}
    contracts:
      - {queues: "orders.*", owner: payments, dead_letter_queue: "{queue}_error"}
replicas: 2
postgres: {existingSecret: database}
webConfig: {existingSecret: web}
serviceMonitor:
  enabled: true
  labels: {release: monitoring}
  endpoint:
    scheme: https
    basicAuth:
      username: {name: scraper, key: username}
      password: {name: scraper, key: password}
prometheusRule: {enabled: true, labels: {release: monitoring}}
dashboards: {enabled: true}
nodeSelector: {kubernetes.io/os: linux}
podLabels: {team: platform}
