# yaml-language-server: $schema=../../thumper.schema.json
#
# One cluster and one Slack channel. Every queue has the standard tier.
clusters:
  - urls: http://localhost:15672
    username: thumper
    password: ${RABBITMQ_PASSWORD}

owners:
  - name: platform
    slack:
      webhook_url: ${SLACK_WEBHOOK_URL}
