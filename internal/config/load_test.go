package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestSmallestConfigWorksWithoutTuning(t *testing.T) {
	c := load(t, oneCluster)
	checkEqual(t, c.Clusters, []model.Cluster{{
		Name: "default", URLs: []string{"http://rmq:15672"}, UIURL: "http://rmq:15672", Username: "guest", Password: "guest",
		Interval: 5 * time.Second, TopologyInterval: time.Minute, Timeout: time.Minute,
	}})
	checkEqual(t, c.Routing.Owners, []model.Owner{{Name: "default", Notify: true, RemindAfter: 30 * time.Minute}})
	want := model.TierContract(model.StandardTier)
	want.Owner = "default"
	checkEqual(t, *c.Contracts.Defaults, want)
}

func TestEveryKeyReachesTheModel(t *testing.T) {
	c := load(t, `
interval: 1s
clusters:
  - {name: prod, urls: [https://a:15671/rmq/, https://b:15671], amqp: "amqps://watch:pw@a:5671/shop",
     vhosts: shop*, timeout: 9s, ui_url: https://ui/,
     tls: {server_name: rabbit, insecure_skip_verify: yes}}
  - {name: test, urls: http://c, interval: 2s, topology_interval: 5m}
slack: {token: xoxb-1, app_token: xapp-1, api_url: http://slack/api}
external_url: https://thumper/
grafana_url: https://grafana
heartbeat_url: https://u:p@beat/ping?x=1
api_token: all
ledger: {postgres_url: "host=db"}
metrics: {queues: contracted, max_queues: 500}
default_owner: ops
owners:
  - name: ops
    slack:
      - {channel: "#ops", mention: [U123, "@here", "<!subteam^S123|@ops>"]}
      - {webhook_url: https://hooks/x, min_severity: warning}
    alertmanager: {urls: ["http://u:p@am-0/", http://am-1/api/v2/alerts]}
    pagerduty: {routing_key: key}
    webhook: {url: "https://w/a@b?c=d", bearer_token: b}
  - {name: dev, notify: false, remind_after: off, escalate_to: ops, api_token: own}
maintenance:
  - {name: night, days: [fri-mon, Sunday], start: 22:30, duration: 4h, timezone: Asia/Tokyo,
     owners: dev, queues: "a*", rules: wait, cluster: prod, vhost: shop}
apps:
  - {name: a, cluster: test, vhost: shop, urls: "http://u:p@a:1", dns: http://all:1/m, owner: dev, tier: critical}
  - {name: b, cluster: prod, prometheus: {url: http://prom/, labels: {job: b}}, interval: 1m, timeout: 2s}
`)
	checkEqual(t, c.Clusters, []model.Cluster{{
		Name: "prod", URLs: []string{"https://a:15671/rmq", "https://b:15671"}, AMQP: []string{"amqps://a:5671"},
		Username: "watch", Password: "pw",
		TLS: model.TLS{ServerName: "rabbit", InsecureSkipVerify: true}, Vhosts: model.Globs{"shop*"}, UIURL: "https://ui",
		Interval: time.Second, TopologyInterval: 12 * time.Second, Timeout: 9 * time.Second,
	}, {
		Name: "test", URLs: []string{"http://c"}, UIURL: "http://c", Username: "guest", Password: "guest",
		Interval: 2 * time.Second, TopologyInterval: 5 * time.Minute, Timeout: time.Minute,
	}})
	alertmanagers := []model.Secret{"http://am-0", "http://am-1"}
	pagerDuty := []model.Secret{"https://events.pagerduty.com/v2/enqueue"}
	tokyo, _ := time.LoadLocation("Asia/Tokyo")
	checkEqual(t, c.Routing, model.Routing{
		DefaultOwner: "ops", HeartbeatURL: "https://u:p@beat/ping?x=1",
		Slack: model.SlackApp{Token: "xoxb-1", AppToken: "xapp-1", APIURL: "http://slack/api/"},
		Links: model.Links{
			External: "https://thumper", Grafana: "https://grafana",
			UI: map[string]string{"prod": "https://ui", "test": "http://c"},
		},
		Owners: []model.Owner{{Name: "ops", Notify: true, RemindAfter: 30 * time.Minute, Receivers: []model.Receiver{
			{Kind: model.SlackChannel, MinSeverity: model.Info, Channel: "#ops", Mentions: []string{"U123", "here", "S123"}},
			{Kind: model.SlackWebhook, MinSeverity: model.Warning, URLs: []model.Secret{"https://hooks/x"}},
			{Kind: model.Alertmanager, MinSeverity: model.Info, URLs: alertmanagers, Username: "u", Password: "p"},
			{Kind: model.PagerDuty, MinSeverity: model.Critical, URLs: pagerDuty, RoutingKey: "key"},
			{Kind: model.JSONWebhook, MinSeverity: model.Info, URLs: []model.Secret{"https://w/a@b?c=d"}, BearerToken: "b"},
		}}, {Name: "dev", EscalateTo: "ops", EscalateAfter: time.Hour, APIToken: "own"}},
		Maintenance: []model.Maintenance{{
			Name: "night", Days: []time.Weekday{time.Sunday, time.Monday, time.Friday, time.Saturday},
			Start: 22*time.Hour + 30*time.Minute, Duration: 4 * time.Hour, Zone: tokyo,
			Selector: model.Selector{
				Owners: []string{"dev"}, Queues: model.Globs{"a*"}, Rules: []model.Rule{model.Wait},
				Cluster: model.Globs{"prod"}, Vhost: model.Globs{"shop"},
			},
		}},
	})
	checkEqual(t, []model.Secret{c.APIToken, c.Postgres}, []model.Secret{"all", "host=db"})
	checkEqual(t, c.Series, Series{true, model.Some[int64](500)})

	a, b := c.Apps[0], c.Apps[1]
	checkEqual(t, []string{a.Contract.Owner, b.Contract.Owner}, []string{"dev", "ops"})
	checkEqual(t, a.Contract.Tier, model.CriticalTier)
	checkEqual(t, c.Apps, []model.App{{
		Name: "a", Cluster: "test", Vhost: "shop", URLs: []string{"http://a:1/metrics"}, DNS: []string{"http://all:1/m"},
		Username: "u", Password: "p", Interval: 2 * time.Second, Timeout: 10 * time.Second, Contract: a.Contract,
	}, {
		Name: "b", Cluster: "prod",
		Prometheus: &model.PrometheusQuery{URL: "http://prom", Labels: map[string]string{"job": "b"}},
		Interval:   time.Minute, Timeout: 2 * time.Second, Contract: b.Contract,
	}})
}

func TestNotifyFalseAtTheTopOverridesAnOwner(t *testing.T) {
	checkEqual(t, load(t, oneCluster+"notify: false\nowners: [{name: a, notify: true}]").Routing.Owners[0].Notify, false)
}

func TestDefaultOwner(t *testing.T) {
	for text, want := range map[string]string{
		"owners: [{name: a}]":                                              "a",
		"owners: [{name: a}, {name: b}]":                                   "default",
		"owners: [{name: a}, {name: b}]\ndefaults: {owner: b}":             "b",
		"owners: [{name: a, webhook: {url: http://w}}, {name: default}]\n": "default",
	} {
		c := load(t, oneCluster+text+"\ncontracts: [{queues: q}]")
		_, exists := c.Routing.Owner(want)
		owners := []string{c.Routing.DefaultOwner, c.Contracts.Defaults.Owner, c.Contracts.List[0].Owner}
		checkEqual(t, owners, []string{want, want, want})
		checkEqual(t, exists, true)
	}
}

func TestIncludedFilesAddOwnersContractsAndApps(t *testing.T) {
	c := load(t, oneCluster+"include: [teams/*.yml, teams/a.yml, '*.yml']\ndefault_owner: b",
		"teams/a.yml", "contracts:\n  - {queues: a, owner: b}\napps: {name: x, urls: http://x, bearer_token_file: token}",
		"teams/token", "next to the team's file\n",
		"teams/b.yml", "owners: [{name: b}]",
		"teams/later.yml", "# nothing yet",
		"teams/.#a.yml", "an editor's lock")
	checkEqual(t, len(c.Contracts.List), 1)
	checkEqual(t, strings.HasSuffix(c.Contracts.List[0].Source, "a.yml:2"), true)
	checkEqual(t, c.Apps[0].BearerToken, "next to the team's file")
	checkEqual(t, len(filesRead(c)), 5)
}

func TestOptionalVariableLeavesAReceiverOutAndSaysSo(t *testing.T) {
	c := load(t, oneCluster+`owners: [{name: a, slack: {webhook_url: "${THUMPER_TEST_UNSET:-}"}}]`)
	checkEqual(t, c.Routing.Owners[0].Receivers, nil)
	checkEqual(t, strings.Contains(fmt.Sprint(c.Notes), "owner a is not notified by slack-webhook"), true)
}

func TestWithoutSecretsNeedsOnlyWhatContractsUse(t *testing.T) {
	text := `
clusters: [{name: prod, urls: "${THUMPER_TEST_URL}", amqp: "${THUMPER_TEST_URL}",
            password_file: /missing, tls: {cert_file: a, key_file: b}}]
slack: {token: "${THUMPER_TEST_TOKEN}"}
owners: [{name: a, slack: {channel: "${THUMPER_TEST_CHANNEL}"}, pagerduty: {routing_key_file: missing}}]
apps: [{name: x, urls: "${THUMPER_TEST_URL}"}]
contracts: [{queues: q, tap: true, max_ready: "${THUMPER_TEST_LIMIT}"}]`
	path := write(t, t.TempDir(), "thumper.yml", text)
	_, err := LoadWithoutSecrets(path)
	if err == nil || strings.Count(err.Error(), "\n") > 0 || !strings.Contains(err.Error(), "THUMPER_TEST_LIMIT") {
		t.Errorf("want an error only for the contract's variable, got %v", err)
	}
	t.Setenv("THUMPER_TEST_LIMIT", "7")
	c, err := LoadWithoutSecrets(path)
	if err != nil {
		t.Fatal(err)
	}
	checkEqual(t, c.Contracts.List[0].MaxReady, model.Some[int64](7))
}

func TestFromURL(t *testing.T) {
	t.Setenv("RABBITMQ_USERNAME", "")
	t.Setenv("RABBITMQ_PASSWORD", "")
	login := func(url string) string {
		c, err := FromURL(url)
		if err != nil {
			return err.Error()
		}
		cluster, _ := c.Cluster("")
		return fmt.Sprint(cluster.Name, " ", cluster.Username, " ", cluster.Password.Reveal(), " ", cluster.URLs)
	}
	checkEqual(t, login("http://rmq:15672/#/queues"), "default guest guest [http://rmq:15672]")
	checkEqual(t, login("http://u:12#a@b/c@rmq/api/"), "default u 12#a@b/c [http://rmq]")
	checkEqual(t, login("u:hunter2@rmq:15672"), "--url: the URL must start with http:// or https://")
	checkEqual(t, strings.Contains(login("http://u@rmq"), "RABBITMQ_PASSWORD"), true)
	t.Setenv("RABBITMQ_PASSWORD", "from-env")
	checkEqual(t, login("http://u@rmq"), "default u from-env [http://rmq]")
}

func TestClusterMustBeNamedAmongSeveral(t *testing.T) {
	c := load(t, "clusters: [{name: prod, urls: http://a}, {name: test, urls: http://b}]")
	_, unnamed := c.Cluster("")
	_, misspelled := c.Cluster("prdo")
	checkEqual(t, fmt.Sprint(unnamed), "choose a cluster with --cluster: prod, test")
	checkEqual(t, fmt.Sprint(misspelled), `unknown cluster "prdo"; did you mean "prod"?`)
}

func BenchmarkLoadThousandContracts(b *testing.B) {
	var text strings.Builder
	text.WriteString(oneCluster + "contracts:\n")
	for i := range 1000 {
		fmt.Fprintf(&text, "  - {queues: 'team%d.*', tier: critical, max_ready: 5000, max_wait: 30s}\n", i)
	}
	path := write(b, b.TempDir(), "thumper.yml", text.String())
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Load(path); err != nil {
			b.Fatal(err)
		}
	}
}
