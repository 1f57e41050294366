# Routes Thumper's alerts by owner: those of rules.yml, and the ThumperIncident
# alerts of its own alertmanager receiver. Add a route and a receiver for each owner.
# A Slack webhook posts to one fixed channel, so each owner has a file with its own URL.
route:
  receiver: platform # Thumper's own health, and owners with no route
  group_by: [alertname, owner, cluster]
  group_wait: 10s
  routes:
    # This alert names the owner who cannot be reached, but goes to the team that runs Thumper.
    - matchers: [alertname="ThumperCannotNotify"]
      receiver: platform
    - matchers: [owner="payments"]
      receiver: payments
    - matchers: [owner="search"]
      receiver: search

receivers:
  - name: platform
    slack_configs:
      - api_url_file: /etc/alertmanager/slack/platform
        <<: &message
          send_resolved: true
          title: "{{ .CommonLabels.alertname }}: {{ .Status }}"
          # Queue names are users' text, and must not become mentions or links.
          text: |-
            {{ range .Alerts }}{{ .Annotations.summary | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;" }}
            {{ end }}
          fallback: "{{ .CommonLabels.alertname }}: {{ .Status }}"
  - name: payments
    slack_configs:
      - {<<: *message, api_url_file: /etc/alertmanager/slack/payments}
  - name: search
    slack_configs:
      - {<<: *message, api_url_file: /etc/alertmanager/slack/search}
