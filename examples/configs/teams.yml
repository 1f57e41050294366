# yaml-language-server: $schema=../../thumper.schema.json
#
# The platform team keeps this file. Every other team keeps its own under teams/.
clusters:
  - name: prod
    urls: [https://rmq-1:15671, https://rmq-2:15671, https://rmq-3:15671]
    amqp: [amqps://rmq-1:5671, amqps://rmq-2:5671, amqps://rmq-3:5671]
    username: thumper
    password: ${RABBITMQ_PASSWORD}

slack:
  token: ${SLACK_BOT_TOKEN}

owners:
  - name: platform
    slack: {channel: "#platform-alerts"}
    pagerduty:
      routing_key: ${PAGERDUTY_ROUTING_KEY}
default_owner: platform

external_url: https://thumper.example.com
grafana_url: https://grafana.example.com

maintenance:
  - name: nightly import
    days: weekdays
    start: "02:00"
    duration: 90m
    timezone: Europe/Berlin
    queues: search.reindex
    rules: [backlog, wait]

include: teams/*.yml
