clusters:
  - name: prod
    urls: ${THUMPER_TEST_UNSET_URL}
    password_file: /run/secrets/not-in-a-pull-request
    vhosts: /
owners: [{name: payments}, {name: mail}, {name: platform}]
default_owner: platform
contracts:
  - {queues: orders, owner: payments, tier: critical}
  - {queues: "invoices*", owner: payments, runbook: "https://wiki.example.com/invoices"}
  - {queues: "emails*", owner: mail, dead_letter_queue: "{queue}.failed"}
  - {queues: "inv*", owner: mail}
  - {queues: "refunds.*", owner: payments}
