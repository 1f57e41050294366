# Thumper's config for the sample shop. `make demo` sets the variables; to run it yourself:
#
#   export RABBITMQ_URL=http://127.0.0.1:15672 RABBITMQ_AMQP=amqp://127.0.0.1:5672
#   export RABBITMQ_USERNAME=guest RABBITMQ_PASSWORD=guest
#   export SHOP_METRICS=http://127.0.0.1:9743/metrics
#   thumper serve --config shop/thumper.yml
interval: 2s

clusters:
  - name: shop
    urls: ["${RABBITMQ_URL}"]
    amqp: ["${RABBITMQ_AMQP}"]
    username: ${RABBITMQ_USERNAME}
    password: ${RABBITMQ_PASSWORD}
    vhosts: ["${RABBITMQ_VHOST:-/}"]

# With no receiver, an owner's alerts go to the log and the page.
owners:
  - name: payments
  - name: notifications
  - name: warehouse
  - name: shipping
  - name: search
  - name: storefront
  - name: platform
default_owner: platform

# Failed publishes go to the app's owner; failed deliveries, to the queue's.
apps:
  - name: shop
    cluster: shop
    owner: storefront
    urls: ["${SHOP_METRICS}"]

# These are short, so that the demo alerts quickly. In production, use the tiers' own timers.
defaults:
  for: 5s
  resolve_after: 15s

# Retry and dead-letter queues take the owner of the queue that feeds them.
contracts:
  - queues: payments.charge
    owner: payments
    tier: critical
    survives: restart # the demo's broker is one node; on a cluster, leave this out

  - queues: [payments.receipts, payments.refunds]
    owner: payments

  # The alternate exchange sends unroutable messages here, for a person to handle.
  - queues: payments.unrouted
    owner: payments
    role: dead-letter

  - queues: [emails.send, sms.send]
    owner: notifications

  - queues: inventory.reserve
    owner: warehouse

  # The application, not the broker, moves failures to this DLQ.
  - queues: shipping.labels
    owner: shipping
    dead_letter_queue: shipping.labels.failed

  - queues: search.index
    owner: search
    failures: discard
    max_processing: 15s
