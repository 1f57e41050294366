# yaml-language-server: $schema=../../../thumper.schema.json
owners:
  - name: payments
    slack: {channel: "#payments-alerts", mention: S0123ABCD}
    escalate_to: platform

contracts:
  - queues: ["orders.*", "payments.*"]
    owner: payments
    tier: critical
    runbook: https://wiki.example.com/orders
    max_ready: 5000
    max_wait: 30s

  # A settlement takes up to an hour, and its workers start when there is work.
  - queues: payments.settlement
    owner: payments
    max_wait: 2h
    max_processing: 1h
    on_demand: true

apps:
  - name: checkout
    owner: payments
    tier: critical
    dns: http://checkout-headless:9090/metrics
