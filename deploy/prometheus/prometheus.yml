# The host names are those of deploy/compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: thumper # the rules select this job name
    honor_labels: true # or a target's "cluster" label would replace Thumper's
    static_configs:
      - targets: [thumper:9742]

  # Applications that use the hooks, for the Clients dashboard.
  - job_name: shop
    static_configs:
      - targets: [shop:9743]

# To page through Alertmanager, with the routes of alertmanager.yml:
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: [alertmanager:9093]
