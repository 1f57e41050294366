# Copied from deploy/prometheus/rules.yml by make generate. Do not edit.
# Thumper evaluates every threshold; these rules only select its verdicts.
# They expect its scrape job to be named "thumper". Later rules read earlier ones.
groups:
  - name: thumper
    rules:
      # When each process last reported each cluster. If a process leaves service discovery, its series stay for a day.
      # They end sooner if the config must have changed: the process still reports, another one reports one of its
      # clusters, or a cluster with a new name has appeared at about that time.
      - record: cluster_instance:thumper_reported:timestamp
        expr: |
          max by (cluster, instance) (timestamp(thumper_up))
          or (
            cluster_instance:thumper_reported:timestamp > time() - 86400
            unless on (instance) thumper_up
            unless on (instance) (cluster_instance:thumper_reported:timestamp and on (cluster) thumper_up)
            unless (
              cluster_instance:thumper_reported:timestamp > time() - 600
              and on () (thumper_up unless on (cluster) cluster:thumper_up:max offset 10m)
            )
          )

      # While a Thumper is down, its clusters stay here at 0. A cluster that is removed from the config disappears.
      - record: cluster:thumper_up:max
        expr: |
          max by (cluster) (thumper_up)
          or 0 * max by (cluster) (cluster_instance:thumper_reported:timestamp)
          or (0 * last_over_time(cluster:thumper_up:max[1h]) and on () (up{job="thumper"} == 0 or absent(thumper_up)))

      - record: cluster:thumper_seen:bool
        expr: max by (cluster) (thumper_visible) or 0 * cluster:thumper_up:max

      # The shares of a contract's queues. Of several replicas, the one that sees the most counts. A Thumper that is
      # down or has not swept yet exports no contracts, so the second terms keep them as unjudged.
      - record: contract:thumper_broken:ratio
        expr: |
          max by (cluster, owner, contract) (
            thumper_contract_queues{state="broken"} / ignoring (state) sum without (state) (thumper_contract_queues)
          )
          or (0 * last_over_time(contract:thumper_broken:ratio[1h]) and on (cluster) cluster:thumper_up:max == 0)
      - record: contract:thumper_unjudged:ratio
        expr: |
          min by (cluster, owner, contract) (
            thumper_contract_queues{state="unjudged"} / ignoring (state) sum without (state) (thumper_contract_queues)
          )
          or 1 + 0 * contract:thumper_broken:ratio
      - record: contract:thumper_kept:ratio
        expr: clamp_min(1 - contract:thumper_broken:ratio - contract:thumper_unjudged:ratio, 0)

      # Each contract has the same weight, so one that stays broken does not hold its owner at 0.
      - record: owner:thumper_contracts_kept:ratio
        expr: avg by (owner) (contract:thumper_kept:ratio)
      - record: owner:thumper_contracts_kept:ratio_1d
        expr: avg_over_time(owner:thumper_contracts_kept:ratio[1d])
      - record: owner:thumper_contracts_kept:ratio_7d
        expr: avg_over_time(owner:thumper_contracts_kept:ratio[7d])
      - record: owner:thumper_contracts_kept:ratio_30d
        expr: avg_over_time(owner:thumper_contracts_kept:ratio[30d])

      - record: cluster_owner:thumper_contracts_kept:bool
        expr: min by (cluster, owner) (contract:thumper_kept:ratio) == bool 1
      - record: owner:thumper_contracts_kept:bool
        expr: min by (owner) (cluster_owner:thumper_contracts_kept:bool)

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
          description: "To read about the rule, run: thumper docs {{ $labels.rule }}"
          runbook_url: '{{ with query "thumper_external_url_info" }}{{ first . | label "url" }}/docs/rules/{{ $labels.rule }}{{ end }}'

      - alert: ThumperBlind
        expr: max by (cluster, vhost, app, owner, severity) (thumper_finding{state="firing", notify!="false", rule="blind"})
        annotations:
          summary: "Thumper cannot see all of {{ or $labels.app $labels.vhost $labels.cluster }}. Its page says why."
          description: "To read about the rule, run: thumper docs blind"
          runbook_url: '{{ with query "thumper_external_url_info" }}{{ first . | label "url" }}/docs/rules/blind{{ end }}'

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

      - alert: ThumperHistoryDown
        expr: min without (instance, pod) (thumper_history_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Thumper cannot store its history. Its page says why.
