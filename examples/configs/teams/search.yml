# yaml-language-server: $schema=../../../thumper.schema.json
owners:
  - name: search
    slack: {channel: "#search-alerts", min_severity: warning}

contracts:
  - queues: "search.*"
    owner: search
    max_wait: 30m

  # A lost message does no harm; only a very large backlog matters.
  - queues: search.clicks
    owner: search
    tier: best-effort
    max_ready: 1000000

apps:
  - name: indexer
    owner: search
    prometheus:
      url: http://prometheus:9090
      labels: {job: indexer}
