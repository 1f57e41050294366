# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a firing finding alerts its owner once, and pending, audit and "notify false" findings do not
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod", instance="a"}', values: 1x9}
      - {series: 'thumper_external_url_info{url="https://example.com/thumper", instance="a"}', values: 1x9}
      - {series: 'thumper_finding{instance="a", cluster="prod", vhost="/", queue="orders", rule="wait", owner="payments", severity="critical", state="firing", audit="false"}', values: 1x3 stale}
      - {series: 'thumper_finding{instance="b", cluster="prod", vhost="/", queue="orders", rule="wait", owner="payments", severity="critical", state="firing", audit="false"}', values: 1x3 stale}
      - {series: 'thumper_finding{cluster="prod", vhost="/", queue="mail", rule="wait", owner="mail", severity="warning", state="pending", audit="false"}', values: 1x9}
      - {series: 'thumper_finding{cluster="prod", vhost="/", queue="mail", rule="auto-ack", owner="mail", severity="critical", state="firing", audit="true"}', values: 1x9}
      - {series: 'thumper_finding{cluster="prod", vhost="/", queue="trial", rule="wait", owner="mail", severity="critical", state="firing", audit="false", notify="false"}', values: 1x9}
      - {series: 'thumper_finding{cluster="prod", rule="blind", owner="mail", severity="warning", state="firing", audit="false", notify="false"}', values: 1x9}
    alert_rule_test:
      - eval_time: 0m
        alertname: ThumperFinding
        exp_alerts:
          - exp_labels: {cluster: prod, vhost: /, queue: orders, rule: wait, owner: payments, severity: critical}
            exp_annotations:
              summary: wait on orders
              description: "To read about the rule, run: thumper docs wait"
              runbook_url: https://example.com/thumper/docs/rules/wait
      - {eval_time: 4m, alertname: ThumperFinding}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m}

  - name: a Thumper that stops raises an alert, and no alert resolves until it runs again
    interval: 1m
    input_series:
      - {series: 'up{job="thumper", instance="a"}', values: 1 1 0x117 1x5}
      - {series: 'thumper_up{cluster="prod"}', values: 1 1 stale _x117 1x5}
      - {series: 'thumper_finding{cluster="prod", vhost="/", queue="orders", rule="wait", owner="payments", severity="critical", state="firing", audit="false"}', values: 1 1 stale}
    alert_rule_test:
      - {eval_time: 3m, alertname: ThumperDown}
      - eval_time: 110m
        alertname: ThumperDown
        exp_alerts: &down
          - exp_labels: {cluster: prod, severity: critical}
            exp_annotations: {summary: "No Thumper is watching prod, or Prometheus cannot scrape it."}
      - eval_time: 110m
        alertname: ThumperFinding
        exp_alerts:
          - exp_labels: {cluster: prod, vhost: /, queue: orders, rule: wait, owner: payments, severity: critical}
            exp_annotations:
              summary: wait on orders
              description: "To read about the rule, run: thumper docs wait"
              runbook_url: "" # no Thumper could serve the page
      - {eval_time: 110m, alertname: ThumperReplicaDown}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 121m}

  - name: a Thumper that was never scraped is down
    interval: 1m
    alert_rule_test:
      - eval_time: 3m
        alertname: ThumperDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Thumper is watching RabbitMQ, or Prometheus cannot scrape it."}

  - name: of two processes that split the clusters, one stops
    interval: 1m
    input_series:
      - {series: 'up{job="thumper", instance="a"}', values: 1 0x20}
      - {series: 'thumper_up{cluster="prod", instance="a"}', values: 1 stale}
      - {series: 'thumper_up{cluster="test", instance="b"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: ThumperDown, exp_alerts: *down}

  - name: of two processes that split the clusters, one leaves service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="thumper", instance="a"}', values: 1x20 stale}
      - {series: 'up{job="thumper", instance="b"}', values: 1x1470}
      - {series: 'thumper_up{cluster="prod", instance="a"}', values: 1x20 stale}
      - {series: 'thumper_up{cluster="test", instance="b"}', values: 1x1470}
    alert_rule_test:
      - {eval_time: 24m, alertname: ThumperDown, exp_alerts: *down}
      - {eval_time: 23h, alertname: ThumperDown, exp_alerts: *down}
      - {eval_time: 24h25m, alertname: ThumperDown}

  - name: a new pod or a reload that removes or renames a cluster raises no alert
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod", instance="a"}', values: 1x20 stale}
      - {series: 'thumper_up{cluster="removed-with-pod", instance="a"}', values: 1x20 stale}
      - {series: 'thumper_up{cluster="prod", instance="b"}', values: _x20 1x60}
      - {series: 'thumper_up{cluster="removed-by-reload", instance="b"}', values: _x20 1x15 stale}
      - {series: 'thumper_up{cluster="old-name", instance="c"}', values: 1x50 stale}
      - {series: 'thumper_up{cluster="new-name", instance="d"}', values: _x49 1x30}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS[2h])', eval_time: 75m}

  - name: a lost replica is only a warning
    interval: 1m
    input_series:
      - {series: 'up{job="thumper", instance="a"}', values: 1 0x20}
      - {series: 'thumper_up{cluster="prod", instance="a"}', values: 1 stale}
      - {series: 'thumper_up{cluster="prod", instance="b"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: ThumperDown}
      - eval_time: 15m
        alertname: ThumperReplicaDown
        exp_alerts:
          - exp_labels: {job: thumper, instance: a, severity: warning}
            exp_annotations: {summary: Prometheus cannot scrape the Thumper at a.}

  - name: a cluster that is removed from the config has no series or alert
    interval: 1m
    input_series:
      - {series: 'up{job="thumper"}', values: 1x9}
      - {series: 'thumper_up{cluster="prod"}', values: 1x9}
      - {series: 'thumper_up{cluster="old"}', values: 1 stale}
      - {series: 'thumper_contract_queues{cluster="old", owner="payments", contract="orders", state="kept"}', values: 1 stale}
      - {series: 'thumper_contract_queues{cluster="old", owner="payments", contract="orders", state="broken"}', values: 0 stale}
      - {series: 'thumper_contract_queues{cluster="old", owner="payments", contract="orders", state="unjudged"}', values: 0 stale}
    promql_expr_test:
      - {expr: 'ALERTS or owner:thumper_contracts_kept:ratio', eval_time: 5m}

  - name: a blind cluster is one alert
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod"}', values: 0x5}
      - {series: 'thumper_finding{cluster="prod", rule="blind", owner="platform", severity="critical", state="firing", audit="false"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: ThumperFinding}
      - {eval_time: 5m, alertname: ThumperDown}
      - eval_time: 5m
        alertname: ThumperBlind
        exp_alerts:
          - exp_labels: {cluster: prod, owner: platform, severity: critical}
            exp_annotations:
              summary: Thumper cannot see all of prod. Its page says why.
              description: "To read about the rule, run: thumper docs blind"
              runbook_url: "" # there is no external_url

  - name: lasting faults in Thumper raise alerts, and a standby replica does not
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod"}', values: 1x20}
      - {series: 'thumper_receiver_up{owner="payments", receiver="slack"}', values: 1 0 0 1x6 0x10}
      - {series: 'thumper_notifier_leader{instance="a"}', values: 1x9 0x10}
      - {series: 'thumper_notifier_leader{instance="b"}', values: 0x20}
      - {series: 'thumper_config_last_reload_successful{instance="a"}', values: 1 0 1x7 0x10}
      - {series: 'thumper_ledger_up{instance="a"}', values: 1 0 1x7 0x10}
      - {series: 'thumper_history_up{instance="a"}', values: 1 0 1x7 0x10}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', eval_time: 9m}
      - expr: group by (alertname, severity, owner) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="ThumperCannotNotify", severity="critical", owner="payments"}', value: 1}
          - {labels: '{alertname="ThumperHasNoNotifier", severity="critical"}', value: 1}
          - {labels: '{alertname="ThumperBadConfig", severity="warning"}', value: 1}
          - {labels: '{alertname="ThumperLedgerDown", severity="warning"}', value: 1}
          - {labels: '{alertname="ThumperHistoryDown", severity="warning"}', value: 1}

  # Sixteen minutes: 8 seen, 2 blind, 4 with Thumper down, and 2 before its first sweep.
  - name: time with a blind cluster or no Thumper is unjudged
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod"}', values: 1x7 0 0 stale _x3 0 0}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders", state="kept"}', values: 0x3 1x3 0 0 stale}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders", state="broken"}', values: 1x3 0x5 stale}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders", state="unjudged"}', values: 0x7 1 1 stale}
    promql_expr_test:
      - expr: round(owner:thumper_contracts_kept:ratio_30d * 16, 0.01)
        eval_time: 15m
        exp_samples: [{labels: '{owner="payments"}', value: 4}]
      - expr: sum(sum_over_time(contract:thumper_broken:ratio[1d]))
        eval_time: 15m
        exp_samples: [{labels: '{}', value: 4}]
      - expr: sum(sum_over_time(contract:thumper_unjudged:ratio[1d]))
        eval_time: 15m
        exp_samples: [{labels: '{}', value: 8}]

  - name: an owner's share is the mean of its contracts in all clusters, so one old DLQ does not hold it at 0
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod"}', values: 1x9}
      - {series: 'thumper_up{cluster="test"}', values: 1x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders.*", state="kept"}', values: 3x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders.*", state="broken"}', values: 1x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders.*", state="unjudged"}', values: 0x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="app shop", state="kept"}', values: 1x4 0x4}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="app shop", state="broken"}', values: 0x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="app shop", state="unjudged"}', values: 0x4 1x4}
      - {series: 'thumper_contract_queues{cluster="test", owner="payments", contract="orders.*", state="kept"}', values: 1x9}
      - {series: 'thumper_contract_queues{cluster="test", owner="payments", contract="orders.*", state="broken"}', values: 0x9}
      - {series: 'thumper_contract_queues{cluster="test", owner="payments", contract="orders.*", state="unjudged"}', values: 0x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="mail", contract="mail", state="kept"}', values: 1x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="mail", contract="mail", state="broken"}', values: 0x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="mail", contract="mail", state="unjudged"}', values: 0x9}
    promql_expr_test:
      - expr: round(owner:thumper_contracts_kept:ratio_7d * 100, 0.01)
        eval_time: 9m
        exp_samples:
          - {labels: '{owner="mail"}', value: 100}
          - {labels: '{owner="payments"}', value: 75}
      - expr: owner:thumper_contracts_kept:bool + 0
        eval_time: 1m
        exp_samples:
          - {labels: '{owner="mail"}', value: 1}
          - {labels: '{owner="payments"}', value: 0}

  - name: a replica that is blind does not change the shares
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod", instance="a"}', values: 1x9}
      - {series: 'thumper_up{cluster="prod", instance="b"}', values: 0x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders.*", state="kept", instance="a"}', values: 3x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders.*", state="broken", instance="a"}', values: 1x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders.*", state="unjudged", instance="a"}', values: 0x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders.*", state="kept", instance="b"}', values: 0x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders.*", state="broken", instance="b"}', values: 0x9}
      - {series: 'thumper_contract_queues{cluster="prod", owner="payments", contract="orders.*", state="unjudged", instance="b"}', values: 4x9}
    promql_expr_test:
      - expr: round(owner:thumper_contracts_kept:ratio_1d * 100, 0.01)
        eval_time: 9m
        exp_samples: [{labels: '{owner="payments"}', value: 75}]

  - name: a loss and the notice of a restart alert their owners
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod"}', values: 1x9}
      - {series: 'thumper_finding{cluster="prod", vhost="/", queue="orders", rule="messages-lost", owner="payments", severity="critical", state="firing", audit="false"}', values: 1x3 stale}
      - {series: 'thumper_finding{cluster="prod", rule="restarted", owner="platform", severity="info", state="firing", audit="false"}', values: 1x3 stale}
    promql_expr_test:
      - expr: group by (rule, owner, severity) (ALERTS{alertname="ThumperFinding"})
        eval_time: 1m
        exp_samples:
          - {labels: '{rule="messages-lost", owner="payments", severity="critical"}', value: 1}
          - {labels: '{rule="restarted", owner="platform", severity="info"}', value: 1}
