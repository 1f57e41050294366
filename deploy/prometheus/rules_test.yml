# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a firing finding alerts its owner once, and pending, audit and "notify false" findings do not
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod", instance="a"}', values: 1x9}
      - {series: 'thumper_finding{instance="a", cluster="prod", vhost="/", queue="orders", rule="wait", owner="payments", severity="critical", state="firing", audit="false"}', values: 1x3 stale}
      - {series: 'thumper_finding{instance="b", cluster="prod", vhost="/", queue="orders", rule="wait", owner="payments", severity="critical", state="firing", audit="false"}', values: 1x3 stale}
      - {series: 'thumper_finding{cluster="prod", vhost="/", queue="mail", rule="wait", owner="mail", severity="warning", state="pending", audit="false"}', values: 1x9}
      - {series: 'thumper_finding{cluster="prod", vhost="/", queue="mail", rule="auto-ack", owner="mail", severity="critical", state="firing", audit="true"}', values: 1x9}
      - {series: 'thumper_finding{cluster="prod", vhost="/", queue="trial", rule="wait", owner="mail", severity="critical", state="firing", audit="false", notify="false"}', values: 1x9}
      - {series: 'thumper_finding{cluster="prod", rule="blind", owner="mail", severity="warning", state="firing", audit="false", notify="false"}', values: 1x9}
    alert_rule_test:
      - eval_time: 0m
        alertname: ThumperFinding
        exp_alerts: &orders
          - exp_labels: {cluster: prod, vhost: /, queue: orders, rule: wait, owner: payments, severity: critical}
            exp_annotations:
              summary: wait on orders
              runbook_url: https://github.com/thumper/thumper/blob/main/docs/rules/wait.md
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
      - {eval_time: 110m, alertname: ThumperFinding, exp_alerts: *orders}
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
      - {series: 'thumper_owner_queues{cluster="old", owner="payments"}', values: 1 stale}
    promql_expr_test:
      - {expr: 'ALERTS or owner:thumper_contracts_kept:bool', eval_time: 5m}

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
              runbook_url: https://github.com/thumper/thumper/blob/main/docs/rules/blind.md

  - name: lasting faults in Thumper raise alerts, and a standby replica does not
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod"}', values: 1x20}
      - {series: 'thumper_receiver_up{owner="payments", receiver="slack"}', values: 1 0 0 1x6 0x10}
      - {series: 'thumper_notifier_leader{instance="a"}', values: 1x9 0x10}
      - {series: 'thumper_notifier_leader{instance="b"}', values: 0x20}
      - {series: 'thumper_config_last_reload_successful{instance="a"}', values: 1 0 1x7 0x10}
      - {series: 'thumper_ledger_up{instance="a"}', values: 1 0 1x7 0x10}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', eval_time: 9m}
      - expr: group by (alertname, severity, owner) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="ThumperCannotNotify", severity="critical", owner="payments"}', value: 1}
          - {labels: '{alertname="ThumperHasNoNotifier", severity="critical"}', value: 1}
          - {labels: '{alertname="ThumperBadConfig", severity="warning"}', value: 1}
          - {labels: '{alertname="ThumperLedgerDown", severity="warning"}', value: 1}

  # Sixteen minutes: 8 seen, 2 with a hidden vhost, 2 blind, and 4 with Thumper down.
  - name: time with a finding, a blind cluster or no Thumper does not count as kept
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod"}', values: 1x9 0 0 stale}
      - {series: 'thumper_visible{cluster="prod"}', values: 1x7 0x3 stale}
      - {series: 'thumper_owner_queues{cluster="prod", owner="payments"}', values: 3x9 stale}
      - {series: 'thumper_owner_queues{cluster="prod", owner="mail"}', values: 2x9 stale}
      - {series: 'thumper_owner_queues{cluster="prod", owner="search"}', values: 1 1 stale}
      - {series: 'thumper_owner_unjudged_queues{cluster="prod", owner="payments"}', values: 0x9 stale}
      - {series: 'thumper_owner_unjudged_queues{cluster="prod", owner="mail"}', values: 0x9 stale}
      - {series: 'thumper_owner_unjudged_queues{cluster="prod", owner="search"}', values: 0 0 stale}
      - {series: 'thumper_finding{cluster="prod", owner="payments", rule="wait", state="firing", audit="false"}', values: 1x3 stale}
      - {series: 'thumper_finding{cluster="prod", owner="search", rule="queue-missing", state="firing", audit="false"}', values: _ _ 1x9 stale}
      - {series: 'thumper_finding{cluster="prod", owner="mail", rule="wait", state="pending", audit="false"}', values: 1x3 stale}
      - {series: 'thumper_finding{cluster="prod", owner="mail", rule="auto-ack", state="firing", audit="true"}', values: 1x9 stale}
      - {series: 'thumper_finding{cluster="prod", vhost="hidden", owner="platform", rule="blind", state="pending", audit="false"}', values: _x8 1 1 stale}
    promql_expr_test:
      - expr: round(owner:thumper_contracts_kept:ratio_30d * 16, 0.01)
        eval_time: 15m
        exp_samples:
          - {labels: '{owner="mail"}', value: 8}
          - {labels: '{owner="payments"}', value: 4}
          - {labels: '{owner="search"}', value: 2}

  - name: time in which an owner's queue or app is not judged does not count as kept, for that owner
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod"}', values: 1x9}
      - {series: 'thumper_visible{cluster="prod"}', values: 1x9}
      - {series: 'thumper_finding{cluster="prod", owner="payments", rule="blind", state="firing", audit="false"}', values: _x8 1 1}
      - {series: 'thumper_owner_queues{cluster="prod", owner="payments"}', values: 3x9}
      - {series: 'thumper_owner_queues{cluster="prod", owner="mail"}', values: 2x9}
      - {series: 'thumper_owner_queues{cluster="prod", owner="search"}', values: 1x9}
      - {series: 'thumper_owner_unjudged_queues{cluster="prod", owner="payments"}', values: 0x2 1x6}
      - {series: 'thumper_owner_unjudged_queues{cluster="prod", owner="mail"}', values: 0x9}
      - {series: 'thumper_owner_unjudged_queues{cluster="prod", owner="search"}', values: 0x9}
      - {series: 'thumper_finding{cluster="prod", app="indexer", owner="search", rule="blind", state="pending", audit="false"}', values: 1 1 stale}
    promql_expr_test:
      - expr: round(owner:thumper_contracts_kept:ratio_1d * 10, 0.01)
        eval_time: 9m
        exp_samples:
          - {labels: '{owner="mail"}', value: 10}
          - {labels: '{owner="payments"}', value: 3}
          - {labels: '{owner="search"}', value: 8}

  - name: a loss alerts its owner and breaks its contracts, and the notice of a restart only alerts
    interval: 1m
    input_series:
      - {series: 'thumper_up{cluster="prod"}', values: 1x9}
      - {series: 'thumper_visible{cluster="prod"}', values: 1x9}
      - {series: 'thumper_owner_queues{cluster="prod", owner="payments"}', values: 3x9}
      - {series: 'thumper_owner_queues{cluster="prod", owner="platform"}', values: 2x9}
      - {series: 'thumper_owner_unjudged_queues{cluster="prod", owner="payments"}', values: 0x9}
      - {series: 'thumper_owner_unjudged_queues{cluster="prod", owner="platform"}', values: 0x9}
      - {series: 'thumper_finding{cluster="prod", vhost="/", queue="orders", rule="messages-lost", owner="payments", severity="critical", state="firing", audit="false"}', values: 1x3 stale}
      - {series: 'thumper_finding{cluster="prod", rule="restarted", owner="platform", severity="info", state="firing", audit="false"}', values: 1x3 stale}
    promql_expr_test:
      - expr: group by (rule, owner, severity) (ALERTS{alertname="ThumperFinding"})
        eval_time: 1m
        exp_samples:
          - {labels: '{rule="messages-lost", owner="payments", severity="critical"}', value: 1}
          - {labels: '{rule="restarted", owner="platform", severity="info"}', value: 1}
      - expr: round(owner:thumper_contracts_kept:ratio_1d * 10, 0.01)
        eval_time: 9m
        exp_samples:
          - {labels: '{owner="payments"}', value: 6}
          - {labels: '{owner="platform"}', value: 10}
