package deploy

import (
	"strings"
	"testing"
)

func TestPrometheusConfigAndRules(t *testing.T) {
	t.Parallel()
	run(t, tool(t, "promtool", "check", "config", "prometheus/prometheus.yml"))
	run(t, tool(t, "promtool", "check", "rules", "--lint-fatal", "prometheus/rules.yml", "helm/thumper/files/rules.yml"))
	run(t, tool(t, "promtool", "test", "rules", "prometheus/rules_test.yml"))
}

func TestAlertmanagerRoutesByOwner(t *testing.T) {
	t.Parallel()
	const config = "prometheus/alertmanager.yml"
	run(t, tool(t, "amtool", "check-config", config))
	for _, owner := range []string{"platform", "payments", "search"} {
		contains(t, read(t, config), "api_url_file: /etc/alertmanager/slack/"+owner) // a webhook ignores "channel"
	}
	for labels, receiver := range map[string]string{
		"alertname=ThumperFinding owner=payments":      "payments",
		"alertname=ThumperIncident owner=search":       "search",
		"alertname=ThumperFinding owner=new-team":      "platform",
		"alertname=ThumperCannotNotify owner=payments": "platform",
		"alertname=ThumperDown":                        "platform",
	} {
		args := []string{"config", "routes", "test", "--config.file=" + config, "--verify.receivers=" + receiver}
		run(t, tool(t, "amtool", append(args, strings.Fields(labels)...)...))
	}
}
