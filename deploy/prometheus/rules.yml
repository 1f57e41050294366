# Thumper evaluates every threshold; these rules only select its verdicts.
# They expect its scrape job to be named "thumper". Later rules read earlier ones.
groups:
  - name: thumper
    rules:
      # While a Thumper is down, its clusters stay here at 0. A cluster that is removed from the config disappears.
      - record: cluster:thumper_up:max
        expr: |
          max by (cluster) (thumper_up)
          or (0 * last_over_time(cluster:thumper_up:max[1h]) and on () (up{job="thumper"} == 0 or absent(thumper_up)))

      # A hidden vhost may hold anyone's queues, so it counts against the whole cluster.
      - record: cluster:thumper_seen:bool
        expr: max by (cluster) (thumper_visible) or 0 * cluster:thumper_up:max

      # 1 while the cluster is visible, all the owner's queues and apps are judged, and none of its findings fires; else 0.
      # The notice of a restart breaks no contract; what the restart has cost is a finding of messages-lost.
      # The last two terms are needed because a missing queue and an unreadable cluster have no owner series.
      - record: cluster_owner:thumper_contracts_kept:bool
        expr: |
          (
            group by (cluster, owner) (thumper_owner_unjudged_queues == 0)
            and on (cluster) cluster:thumper_seen:bool == 1
            unless on (cluster, owner) thumper_finding{state="firing", audit="false", rule!="restarted"}
            unless on (cluster, owner) thumper_finding{rule="blind"}
          )
          or 0 * group by (cluster, owner) (thumper_owner_queues)
          or 0 * group by (cluster, owner) (thumper_finding{state="firing", rule="queue-missing"})
          or (0 * last_over_time(cluster_owner:thumper_contracts_kept:bool[1h]) and on (cluster) cluster:thumper_seen:bool == 0)

      - record: owner:thumper_contracts_kept:bool
        expr: min by (owner) (cluster_owner:thumper_contracts_kept:bool)
      - record: owner:thumper_contracts_kept:ratio_1d
        expr: avg_over_time(owner:thumper_contracts_kept:bool[1d])
      - record: owner:thumper_contracts_kept:ratio_7d
        expr: avg_over_time(owner:thumper_contracts_kept:bool[7d])
      - record: owner:thumper_contracts_kept:ratio_30d
        expr: avg_over_time(owner:thumper_contracts_kept:bool[30d])

      # No "for": a firing finding has already lasted for its contract's "for". The second
      # term keeps the alert firing while Thumper is down.
      - alert: ThumperFinding
        expr: |
          max by (cluster, vhost, queue, node, app, rule, owner, severity) (
            thumper_finding{state="firing", audit="false", notify!="false", rule!~"blind|bad-config"}
            or (ALERTS{alertname="ThumperFinding", alertstate="firing"} and on (cluster) cluster:thumper_up:max == 0)
          )
        annotations:
          summary: "{{ $labels.rule }} on {{ or $labels.queue $labels.node $labels.app $labels.vhost $labels.cluster }}"
          runbook_url: https://github.com/thumper/thumper/blob/main/docs/rules/{{ $labels.rule }}.md

      - alert: ThumperBlind
        expr: max by (cluster, vhost, app, owner, severity) (thumper_finding{state="firing", notify!="false", rule="blind"})
        annotations:
          summary: "Thumper cannot see all of {{ or $labels.app $labels.vhost $labels.cluster }}. Its page says why."
          runbook_url: https://github.com/thumper/thumper/blob/main/docs/rules/blind.md

      - alert: ThumperDown
        expr: |
          (cluster:thumper_up:max unless on (cluster) thumper_up)
          or (absent(thumper_up) unless on () cluster:thumper_up:max)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: 'No Thumper is watching {{ or $labels.cluster "RabbitMQ" }}, or Prometheus cannot scrape it.'

      - alert: ThumperReplicaDown
        expr: up{job="thumper"} == 0 and on () thumper_up
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Prometheus cannot scrape the Thumper at {{ $labels.instance }}."

      - alert: ThumperCannotNotify
        expr: min by (owner, receiver) (thumper_receiver_up) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Thumper cannot reach {{ $labels.owner }} through {{ $labels.receiver }}. Try thumper test-alert."

      - alert: ThumperHasNoNotifier
        expr: max without (instance, pod) (thumper_notifier_leader) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of Thumper is sending alerts.

      - alert: ThumperBadConfig
        expr: min without (instance, pod) (thumper_config_last_reload_successful) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Thumper runs on an older config, and a restart would fail. Try thumper check --offline.

      - alert: ThumperLedgerDown
        expr: min without (instance, pod) (thumper_ledger_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Thumper cannot store its ledger, so it may repeat alerts.
