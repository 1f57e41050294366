global: {scrape_interval: 5s, scrape_timeout: 5s}
rule_files: [ [[printf "%q" .RuleFiles]] ]
alerting: {alertmanagers: [{static_configs: [{targets: ["[[.Alertmanager]]"]}]}]}
scrape_configs:
  - job_name: node
    static_configs: &nodes [{targets: [ [[.Nodes]] ]}]
  - job_name: queues
    static_configs: *nodes
    metrics_path: /metrics/detailed
    params:
      family:
        - queue_coarse_metrics
        - queue_metrics
        - queue_delivery_metrics
        - queue_exchange_metrics
        - exchange_metrics
        - channel_metrics
        - channel_queue_metrics
        - stream_consumer_metrics
        - exchange_bindings
        - exchange_names
    metric_relabel_configs:
      - {source_labels: [queue_vhost], regex: (.+), target_label: vhost}
