# Each owner has a vhost, so an alert's vhost names its owner. An alert without one goes to the default owner.
route:
  receiver: usual # with Alertmanager's default timers
  group_by: [vhost]
  routes:
    - {receiver: expert, matchers: [rules="expert"], group_wait: 5s, group_interval: 30s}
# Of the expert's alerts about one service, only the most specific are sent.
inhibit_rules:
  - {source_matchers: [rank="1"], target_matchers: ['rank=~"[2-5]"'], equal: [vhost]}
  - {source_matchers: [rank="2"], target_matchers: ['rank=~"[3-5]"'], equal: [vhost]}
  - {source_matchers: [rank="3"], target_matchers: ['rank=~"[4-5]"'], equal: [vhost]}
  - {source_matchers: [rank="4"], target_matchers: [rank="5"], equal: [vhost]}
receivers:
  - {name: usual, webhook_configs: [{url: "[[.Usual]]", send_resolved: false}]}
  - {name: expert, webhook_configs: [{url: "[[.Expert]]", send_resolved: false}]}
