# The rules that teams usually have. Thresholds of 1,000 are common; these are lower, to fit the benchmark's traffic.
# The label diagnosis is the Thumper rule that an alert counts as, when the cause is checked.
groups:
[[- range .Tiers]]
  - name: usual-[[.Name]]
    interval: 15s
    rules:
      - alert: ManyMessagesReady
        expr: rabbitmq_detailed_queue_messages_ready{[[.Vhosts]]} > 100 unless on (vhost, queue) queue:stream
        for: [[.UsualFor]]
        labels: {rules: usual, diagnosis: wait}
      - alert: ManyMessagesUnacknowledged
        expr: rabbitmq_detailed_queue_messages_unacked{[[.Vhosts]]} > 100
        for: [[.UsualFor]]
        labels: {rules: usual, diagnosis: stalled}
      - alert: NoConsumers
        expr: >
          rabbitmq_detailed_queue_consumers{[[.Vhosts]], queue!~"[[$.DLQNames]]|[[$.RetryNames]]"} == 0
          and on (vhost, queue) rabbitmq_detailed_queue_messages_ready > 0
          unless on (vhost, queue) queue:stream
        for: [[.UsualFor]]
        labels: {rules: usual, diagnosis: no-consumers}
[[- end]]
  - name: usual
    interval: 15s
    rules:
      - record: queue:stream
        expr: rabbitmq_detailed_queue_info{queue_type="rabbit_stream_queue"}
      - alert: DeadLetters
        expr: rabbitmq_detailed_queue_messages{queue=~"[[.DLQNames]]"} > 0
        labels: {rules: usual, diagnosis: dead-letters}
      - alert: Unroutable
        expr: increase(rabbitmq_detailed_exchange_messages_unroutable_dropped_total[2m]) > 0
        labels: {rules: usual, diagnosis: unroutable}
      - alert: MemoryAlarm
        expr: rabbitmq_alarms_memory_used_watermark == 1
        labels: {rules: usual, diagnosis: memory-alarm}
      - alert: DiskAlarm
        expr: rabbitmq_alarms_free_disk_space_watermark == 1
        labels: {rules: usual, diagnosis: disk-alarm}
      - alert: NodeDown
        expr: up{job="node"} == 0
        for: 1m
        labels: {rules: usual, diagnosis: node-down}
