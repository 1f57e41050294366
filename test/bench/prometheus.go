package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

// prometheusStack is the baseline for latency: the broker's Prometheus plugin, Prometheus and
// Alertmanager, all with their shortest intervals.
type prometheusStack struct {
	slack   *fakeslack.Server
	servers []*rig.Process
}

// The coarse family is the cheapest that shows a queue's depth.
const (
	prometheusConfig = `
global: {scrape_interval: 1s, scrape_timeout: 1s, evaluation_interval: 1s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs:
  - job_name: rabbitmq
    metrics_path: /metrics/detailed
    params: {family: [queue_coarse_metrics]}
    static_configs: [{targets: [%q]}]
`
	alertmanagerConfig = `
route:
  receiver: nobody
  group_by: ['...']
  group_wait: 0s
  group_interval: 1s
  routes:
%sreceivers:
%s`
	prometheusRules = `
groups:
  - name: bench
    rules: [{alert: DeadLetters, expr: 'rabbitmq_detailed_queue_messages{queue=~".+[.]dlq"} > 0'}]
`
)

// start starts the servers. They post to each team's channel in a separate fake Slack.
func (s *prometheusStack) start(b *bench) {
	s.slack = fakeslack.Start()
	routes, receivers := "", "  - name: nobody\n"
	for i := range teams {
		routes += fmt.Sprintf("    - {receiver: %s, matchers: ['queue=~\".*%[1]s.*\"']}\n", team(i))
		webhook := s.slack.WebhookURL("#" + team(i))
		receivers += fmt.Sprintf("  - {name: %s, slack_configs: [{api_url: %q}]}\n", team(i), webhook)
	}
	routing := b.write("alertmanager.yml", fmt.Sprintf(alertmanagerConfig, routes, receivers))
	alertmanager := s.run(b, "alertmanager", "--config.file="+routing, "--cluster.listen-address=", "--storage.path")

	plugin := strings.TrimPrefix(b.node.MetricsURL, "http://")
	config := fmt.Sprintf(prometheusConfig, b.write("rules.yml", prometheusRules), alertmanager, plugin)
	prometheus := s.run(b, "prometheus", "--config.file="+b.write("prometheus.yml", config), "--storage.tsdb.path")
	b.await("Prometheus scrapes the broker", func() bool {
		const maxEmptyReply = 100 // a reply with no series has about 60 bytes
		sent, err := fetch(get("http://" + prometheus + "/api/v1/query?query=up==1"))
		return err == nil && sent > maxEmptyReply
	})
}

// run starts a server whose last flag takes its data directory, and returns its address.
func (s *prometheusStack) run(b *bench, name string, flags ...string) string {
	program, address := must(rig.Program(name)), rig.Loopback(rig.FreePort())
	cmd := exec.Command(program, append(flags, must(os.MkdirTemp(b.dir, name)), "--web.listen-address="+address)...)
	cmd.Dir = filepath.Dir(program) // where scripts/need puts Alertmanager's templates
	server := must(rig.Start(cmd))
	s.servers = append(s.servers, server)
	check(server.Await(b.ctx, func() error {
		_, err := fetch(get("http://" + address + "/-/ready"))
		return err
	}))
	return address
}

func (s *prometheusStack) close() {
	for _, server := range s.servers {
		server.Kill()
	}
	s.slack.Close()
}
