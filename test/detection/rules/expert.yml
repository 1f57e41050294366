# The best rules that we could write in PromQL. They know every contract's limits, and tell roles by name.
# The label diagnosis is the Thumper rule that an alert counts as, when the cause is checked.
groups:
  - name: expert
    interval: 5s
    rules:
      # The contracts, copied by hand in a real installation.
[[- range .Limits]]
      - record: contract:[[.Key]]
        expr: vector([[.Value]])
        labels: {vhost: [[.Vhost]], queue: work}
[[- end]]

      # Sums over nodes and exchanges, which outlast a failed scrape. A counter has no series until its first
      # event, so it starts at 0 here.
      - record: q:depth
        expr: sum by (vhost, queue) (last_over_time(rabbitmq_detailed_queue_messages[20s]))
      - record: q:ready
        expr: sum by (vhost, queue) (last_over_time(rabbitmq_detailed_queue_messages_ready[20s]))
      - record: q:unacked
        expr: sum by (vhost, queue) (last_over_time(rabbitmq_detailed_queue_messages_unacked[20s]))
      - record: q:consumers
        expr: sum by (vhost, queue) (last_over_time(rabbitmq_detailed_queue_consumers[20s]))
      - record: q:published
        expr: >
          sum by (vhost, queue) (last_over_time(rabbitmq_detailed_queue_exchange_messages_published_total[20s]))
          or 0 * q:depth
      - record: q:delivered
        expr: >
          sum by (vhost, queue) (last_over_time({__name__=~"rabbitmq_detailed_queue_(messages_delivered|get)(_ack)?_total"}[20s]))
          or 0 * q:depth
      - record: q:completed
        expr: >
          sum by (vhost, queue) (last_over_time({__name__=~"rabbitmq_detailed_queue_(messages_acked|messages_delivered|get)_total"}[20s]))
          or 0 * q:depth
      - record: q:redelivered
        expr: >
          sum by (vhost, queue) (last_over_time(rabbitmq_detailed_queue_messages_redelivered_total[20s]))
          or 0 * q:depth
      - record: q:gets
        expr: >
          sum by (vhost, queue) (last_over_time({__name__=~"rabbitmq_detailed_queue_get(_ack|_empty)?_total"}[20s]))
          or 0 * q:depth
      - record: q:stream
        expr: group by (vhost, queue) (last_over_time(rabbitmq_detailed_queue_info{queue_type="rabbit_stream_queue"}[1m]))
      - record: q:work
        expr: group by (vhost, queue) (q:depth{queue!~"[[.DLQNames]]|[[.RetryNames]]"}) unless q:stream
      - record: q:stream_lag
        expr: max by (vhost, queue) (last_over_time(rabbitmq_detailed_stream_consumer_max_offset_lag[20s]))
      # AMQP 1.0 consumers and shovels are in no counter of their queue.
      - record: q:uncounted
        expr: q:consumers > 0 and q:delivered == 0
      # Celery holds delayed tasks unacknowledged.
      - record: q:celery
        expr: q:work and on (vhost) last_over_time(rabbitmq_cluster_exchange_name{exchange="celery"}[1m])

      # What was published to a service's queues, and is neither completed nor in one of them.
      - record: service:depth
        expr: sum by (vhost) (q:depth unless q:stream)
      - record: service:unfinished
        expr: sum by (vhost) (q:published - q:completed - q:depth unless q:stream)
[[range .Tiers]]
      # Work was present for the whole limit, and nothing was completed. The depth shows uncounted consumers.
      - record: q:no_progress
        expr: >
          min_over_time(q:depth{[[.Vhosts]]}[ [[.MaxWait]] ]) > 0
          and increase(q:completed[ [[.MaxWait]] ]) == 0
          and increase(q:published[ [[.MaxWait]] ]) - delta(q:depth[ [[.MaxWait]] ])
            <= 0.5 * increase(q:published[ [[.MaxWait]] ]) + increase(q:delivered[ [[.MaxWait]] ])
          and q:work
          unless (q:celery and q:ready == 0)
      - alert: NoConsumers
        expr: >
          max_over_time(q:consumers{[[.Vhosts]]}[15s]) == 0 and q:ready > 0 and q:work
          and (q:no_progress
            or (increase(q:gets[ [[.MaxWait]] ]) == 0 and changes(q:consumers[ [[.MaxWait]] ]) <= 1))
          unless increase(q:redelivered[10m]) > 0
          or q:consumers{[[.Vhosts]]} < contract:min_consumers
        for: [[.For]]
        labels: {rules: expert, diagnosis: no-consumers, rank: "2"}
      - alert: RedeliveryLoop
        expr: >
          q:no_progress{[[.Vhosts]]} and increase(q:redelivered[10m]) > 0
          or increase(q:redelivered{[[.Vhosts]]}[1m]) > 9 + 2 * increase(q:completed[1m])
        for: [[.For]]
        labels: {rules: expert, diagnosis: redelivery-loop, rank: "2"}
      - alert: Stalled
        expr: q:no_progress{[[.Vhosts]]}
        for: [[.For]]
        labels: {rules: expert, diagnosis: stalled, rank: "3"}
      - alert: NeverAcknowledged
        expr: >
          q:unacked{[[.Vhosts]]} > 1 + increase(q:delivered[ [[.MaxWait]] ])
          and q:ready == 0 and delta(q:unacked[ [[.MaxWait]] ]) >= 0 and increase(q:completed[ [[.MaxWait]] ]) > 0
          and q:work
        for: [[.For]]
        labels: {rules: expert, diagnosis: stalled, rank: "3"}
      # A channel whose prefetch is full, and that has settled nothing.
      - alert: OneConsumerHangs
        expr: >
          group by (vhost, queue) (
            rabbitmq_detailed_channel_messages_delivered_ack_total{[[.Vhosts]]}
            and on (channel) (
              min_over_time(rabbitmq_detailed_channel_messages_unacked[ [[.MaxWait]] ])
              >= on (channel) (rabbitmq_detailed_consumer_prefetch > 0))
            and on (channel) increase(rabbitmq_detailed_channel_messages_delivered_ack_total[ [[.MaxWait]] ]) == 0
            and on (channel) rabbitmq_detailed_channel_messages_delivered_ack_total offset [[.MaxWait]])
        for: [[.For]]
        labels: {rules: expert, diagnosis: stalled stream-lag, rank: "4"}
      # First in, first out: more are ready than have arrived, and more were ready than have left.
      - alert: LongWait
        expr: >
          q:ready{[[.Vhosts]]} > increase(q:published[ [[.MaxWait]] ])
          and q:ready offset [[.MaxWait]] > increase(q:delivered[ [[.MaxWait]] ])
          and q:work
          or time() - max by (vhost, queue) (rabbitmq_detailed_queue_head_message_timestamp{[[.Vhosts]]} > 0)
            > [[.MaxWaitSeconds]]
        for: [[.For]]
        labels: {rules: expert, diagnosis: wait, rank: "5"}
      - alert: RetryQueueIsStuck
        expr: >
          min_over_time(q:ready{[[.Vhosts]], queue=~"[[$.RetryNames]]"}[ [[.MaxWait]] ]) > 0
          and delta(q:ready[ [[.MaxWait]] ]) > 0.9 * increase(q:published[ [[.MaxWait]] ])
          and increase(q:published[ [[.MaxWait]] ]) > 0
        for: [[.For]]
        labels: {rules: expert, diagnosis: wait, rank: "5"}
      - alert: RetryStorm
        expr: >
          increase(q:delivered{[[.Vhosts]]}[1m]) - increase(q:redelivered[1m])
            > 5 + 3 * (increase(q:published[1m]) + increase(q:completed[1m]))
          and q:work
        for: [[.For]]
        labels: {rules: expert, diagnosis: retry-storm, rank: "2"}
      - alert: StreamConsumerIsBehind
        expr: >
          min_over_time(q:stream_lag{[[.Vhosts]]}[ [[.MaxWait]] ]) > 0 and resets(q:stream_lag[ [[.MaxWait]] ]) == 0
          and delta(q:stream_lag[ [[.MaxWait]] ]) >= 0.8 * delta(q:depth[ [[.MaxWait]] ])
          or q:stream_lag{[[.Vhosts]]} > contract:max_lag
        for: [[.For]]
        labels: {rules: expert, diagnosis: stream-lag, rank: "2"}
[[end]]
      # The depth is up to 5 s older than the counters, so a change of depth widens the margin.
      - alert: MessagesLost
        expr: >
          min_over_time(service:unfinished[25s]) - max_over_time(service:unfinished[25s] offset 1m)
            > 0.5 + 10 * clamp_min(deriv(service:depth[25s]), 0)
              + 10 * clamp_min(-deriv(service:depth[25s] offset 1m), 0)
          unless on (vhost) max_over_time(q:uncounted[3m])
          unless on (vhost) contract:may_lose
        for: 10s
        labels: {rules: expert, diagnosis: messages-lost, rank: "2"}
      - alert: RestartDroppedMessages
        expr: >
          max_over_time(q:depth[2m]) > 0 and q:depth == 0 and q:completed == 0
          and on () resets(rabbitmq_erlang_uptime_seconds[2m]) > 0
        labels: {rules: expert, diagnosis: messages-lost, rank: "2"}
      - alert: DeadLetters
        expr: >
          q:depth{queue=~"[[.DLQNames]]"} > 0 or increase(q:delivered{queue=~"[[.DLQNames]]"}[5m]) > 0
        labels: {rules: expert, diagnosis: dead-letters, rank: "1"}
      # An at-least-once queue counts the dead letters that it holds only in its total.
      - alert: DeadLettersAreHeld
        expr: q:depth - q:ready - q:unacked > 0
        for: 30s
        labels: {rules: expert, diagnosis: dead-letters, rank: "1"}
      - alert: QueueDoesNotAnswer
        expr: >
          increase(q:published[30s]) > 0 and q:work
          and on (vhost, queue) changes(rabbitmq_detailed_queue_process_reductions_total[50s]) == 0
        for: 10s
        labels: {rules: expert, diagnosis: queue-down, rank: "1"}
      - alert: QueueIsGone
        expr: max_over_time(q:work[1h]) unless q:depth unless on () up{job="node"} == 0
        for: 30s
        labels: {rules: expert, diagnosis: queue-missing, rank: "1"}
      - alert: BindingIsGone
        expr: >
          max by (vhost, exchange) (max_over_time(rabbitmq_cluster_exchange_bindings{exchange!=""}[1h]) > 0)
          unless on (vhost, exchange) rabbitmq_cluster_exchange_bindings > 0
          unless on () up{job="node"} == 0
        for: 30s
        labels: {rules: expert, diagnosis: binding-lost no-dead-letter-path, rank: "2"}
      - alert: Unroutable
        expr: >
          increase(rabbitmq_detailed_exchange_messages_unroutable_dropped_total[5m]) > 0
          or rabbitmq_detailed_exchange_messages_unroutable_dropped_total > 0
            unless rabbitmq_detailed_exchange_messages_unroutable_dropped_total offset 5m
        labels: {rules: expert, diagnosis: unroutable, rank: "1"}
[[- range .Silences]]
      - alert: PublisherIsSilent
        expr: >
          increase(q:published{vhost="[[.Vhost]]"}[ [[.Value]]s ]) == 0 and q:depth offset [[.Value]]s
          and increase(q:delivered[ [[.Value]]s ]) == 0 and changes(q:depth[ [[.Value]]s ]) == 0
        for: 30s
        labels: {rules: expert, diagnosis: silent-publisher, rank: "2"}
[[- end]]
      - alert: MemoryAlarm
        expr: rabbitmq_alarms_memory_used_watermark == 1
        labels: {rules: expert, diagnosis: memory-alarm, rank: "1"}
      - alert: DiskAlarm
        expr: rabbitmq_alarms_free_disk_space_watermark == 1
        labels: {rules: expert, diagnosis: disk-alarm, rank: "1"}
      - alert: NodeDown
        expr: up{job="node"} == 0
        for: 30s
        labels: {rules: expert, diagnosis: node-down, rank: "1"}
