# yaml-language-server: $schema=../../thumper.schema.json
#
# Libraries that move failures themselves, with no dead-letter exchange.
# thumper init recognises them, and writes contracts like these.
clusters:
  - urls: http://localhost:15672
    username: thumper
    password: ${RABBITMQ_PASSWORD}

owners:
  - name: platform
  - name: orders
  - name: sales
  - name: data
default_owner: platform

contracts:
  # MassTransit
  - queues: [submit-order, cancel-order]
    owner: orders
    dead_letter_queue: ["{queue}_error", "{queue}_skipped"]

  # NServiceBus
  - queues: "Sales*"
    owner: sales
    dead_letter_queue: error
  - queues: error
    role: dead-letter
  - queues: audit
    tier: best-effort
    holds_messages: true

  # Celery acks before a task runs, and records a failure in its result backend.
  - queues: celery
    owner: data
    ack: auto
    failures: discard
