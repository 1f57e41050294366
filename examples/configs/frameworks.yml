# yaml-language-server: $schema=../../thumper.schema.json
#
# Frameworks are recognised with no config: see docs/frameworks.md.
# Their contracts need only an owner, unless you have changed a default name.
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

  # NServiceBus, with other names than error and audit
  - queues: "Sales*"
    owner: sales
    dead_letter_queue: sales-errors
  - queues: sales-audit
    tier: best-effort
    holds_messages: true

  # Celery acks before a task runs, and records a failure in its result backend.
  - queues: celery
    owner: data
    ack: auto
    failures: discard
