# yaml-language-server: $schema=https://raw.githubusercontent.com/thumper/thumper/main/thumper.schema.json
#
# `thumper init --url http://USER:PASSWORD@127.0.0.1:15672` suggests contracts for your queues.
# Anyone on this machine can read this file: secrets belong in thumper.env.
clusters:
  - name: default
    urls: ["${RABBITMQ_URL:-http://127.0.0.1:15672}"]
    # amqp: [amqp://127.0.0.1:5672]   # for live probes, taps, dlq and drill
    username: ${RABBITMQ_USERNAME:-thumper}
    password: ${RABBITMQ_PASSWORD}

# Until SLACK_WEBHOOK_URL is set, alerts go to the log and the page.
owners:
  - name: platform
    slack:
      webhook_url: ${SLACK_WEBHOOK_URL:-}

# contracts:
#   - queues: "orders.*"
#     owner: platform
#     tier: critical
