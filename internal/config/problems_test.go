package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachMistakeGetsOneMessageWithItsLineAndCause(t *testing.T) {
	t.Setenv("THUMPER_TEST_SET", "x")
	t.Setenv("THUMPER_TEST_EMPTY", "")
	contract := func(line string) string { return oneCluster + "contracts:\n  - queues: q\n    " + line }
	owner := func(line string) string { return oneCluster + "owners:\n  - name: a\n    " + line }
	cluster := func(line string) string { return "clusters:\n  - urls: http://rmq\n    " + line }
	window := func(keys string) string { return oneCluster + "maintenance: {name: n, " + keys + "}" }
	for _, c := range []struct {
		text  string
		line  int
		cause string
	}{
		{contract("max_wait: 30"), 4, "needs a unit"},
		{contract("max_wait: 1M"), 4, "months"},
		{contract("max_wait: 0s"), 4, "or off"},
		{contract("max_wait: -5s"), 4, "write a duration"},
		{contract("max_ready: 5.000"), 4, "whole number"},
		{contract("max_ready: 5,5"), 4, "whole number"},
		{contract("max_ready: 99999999999999999999"), 4, "whole number"},
		{contract("max_ready:"), 4, "has no value"},
		{contract("max_dead_letters: 0.01"), 4, "a rate such as 10/h, a share such as 1%"},
		{contract("max_dead_letters: 0.5/h"), 4, "whole number"},
		{contract("max_dead_letters: 10/s"), 4, "from 1m to 1w"},
		{contract("max_dead_letters: 10/M"), 4, "from 1m to 1w"},
		{contract("max_dead_letters: 10/"), 4, "from 1m to 1w"},
		{contract("max_dead_letters: off/h"), 4, "whole number"},
		{contract("max_dead_letters: 100%"), 4, "below 100%"},
		{contract("max_dead_letters: 1%/h"), 4, "a share such as 1%"},
		{contract("notify: payments"), 4, "true or false"},
		{contract("rules: {dead-leters: {severity: info}}"), 4, `did you mean "dead-letters"?`},
		{contract("rules: {wait: {max_wait: 1m}}"), 4, `unknown key "max_wait"`},
		{contract("rules: {wait: {severity: page}}"), 4, "critical, warning, info"},
		{contract("rules: {wait: off}"), 4, "severity"},
		{contract("rules: [wait]"), 4, "dead-letters"},
		{contract("rules: {no-consumers: {for: 1m}, no_consumers: {for: 2m}}"), 4, "set twice"},
		{contract("rules: {messages-lost: {for: 1m}}"), 4, "takes no for"},
		{contract("rules: {auto-ack: {for: 1m}}"), 4, "audit rule"},
		{contract("rules: {node-down: {severity: info}}"), 4, "set it in the rules of defaults"},
		{oneCluster + "apps: {name: a, urls: http://a, rules: {wait: {for: 1m}}}", 2, "the queue's contract"},
		{contract("max_lost: -1"), 4, "whole number"},
		{contract("max_lost: 1%"), 4, "whole number"},
		{contract("max_lost: 10/h"), 4, "or off"},
		{contract("max_lost:"), 4, "has no value"},
		{contract("max_lost: false"), 4, `write 0 to allow no losses, or "off"`},
		{contract("max_lost: None"), 4, `write 0 to allow no losses, or "off"`},
		{contract("may_lose: {expired: 5}"), 4, "a list of names, such as [rejected, delivery-limit]"},
		{contract("may_lose: [expired: 5]"), 4, "a list of names"},
		{contract("disable:\n      wait: true"), 4, "a list of names"},
		{contract("dead_letter_queue: {queue}"), 4, "such as [a, b]; put a value in quotes if it starts with {"},
		{contract("runbook: {a}"), 4, "takes one value"},
		{contract("may_loose: expired"), 4, `did you mean "may_lose"?`},
		{contract("may_lose: [expired, purge]"), 4, `did you mean "purged"?`},
		{contract("may_lose: true"), 4, "rejected, delivery-limit, expired, overflow, purged, deleted, restart, unknown"},
		{contract("may_lose: 100"), 4, "rejected, delivery-limit"},
		{contract("may_lose: expired, overflow"), 4, "as a list"},
		{contract("max_error_ratio: 5"), 4, "5%"},
		{contract("max_error_ratio: NaN"), 4, "5%"},
		{contract("max_raedy: 5"), 4, `did you mean "max_ready"?`},
		{contract("Tier: critical"), 4, `did you mean "tier"?`},
		{contract("tier: critcal"), 4, `did you mean "critical"?`},
		{contract("tier: gold"), 4, "critical, standard, best-effort"},
		{contract("disable: [wait, backlg]"), 4, `did you mean "backlog"?`},
		{contract("owner: nobody"), 4, `unknown owner "nobody"`},
		{contract("cluster: prod"), 4, `unknown cluster "prod"`},
		{contract("tap: true"), 4, "add amqp"},
		{contract("queues: r"), 4, "set twice; the first is on line 3"},
		{contract("vhost: a, b"), 4, "[a, b]"},
		{contract("vhost: “a”"), 4, "typographic"},
		{contract("vhost: a\u00a0"), 4, "no-break space"},
		{"interval:\u00a05s\n" + oneCluster, 1, "no-break space"},
		{"```yaml\n" + oneCluster + "```", 1, "Markdown fence"},
		{contract("vhost: *.dlq"), 4, "in quotes"},
		{contract("vhost: *dlq"), 4, "in quotes"},
		{contract("dead_letter_queue: {queue}_error"), 4, "in quotes"},
		{contract(`dead_letter_queue: "{Queue}_error"`), 4, "{queue}"},
		{contract("runbook: caf\xe9"), 4, "save it as UTF-8"},
		{oneCluster + "contracts:\n\t- queues: q", 3, "tabs"},
		{oneCluster + "contracts: [{queues: []}]", 2, "queues is required"},
		{oneCluster + "contracts: [{queue: q}]", 2, `did you mean "queues"?`},
		{oneCluster + "contracts: [orders]", 2, "such as queues:"},
		{oneCluster + "defaults: {max_ready: 5,000}", 2, `"5,000" in quotes`},
		{oneCluster + "---\nowners: []", 2, "second YAML document"},
		{oneCluster + "include: taems/*.yml", 2, "folder does not exist"},
		{oneCluster + "include: teams/*.yaml", 2, "did you mean .yml?"},
		{oneCluster + "owners: [{name: a}, {name: a}]", 2, "defined twice"},
		{oneCluster + "owners: [{name: a, webhook: {url: http://w}}, {name: b}]", 2, "default_owner: a"},
		{oneCluster + "owners: [{name: payments}]\ndefault_owner: paymnets", 3, `did you mean "payments"?`},
		{oneCluster + "apps: [{name: a}]", 2, "needs urls, dns or prometheus"},
		{oneCluster + "apps: [{name: a, urls: http://a, prometheus: {url: http://p, labels: {job: a}}}]", 2, "counted twice"},
		{oneCluster + "external_url: https://u:p@thumper", 2, "no credentials"},
		{owner("slack:\n      channel: #alerts"), 5, `"#alerts"`},
		{owner("slack: {channel: #alerts}"), 4, `"#channel"`},
		{owner("slack: {channel: alerts}"), 4, "needs slack.token"},
		{owner("slack: {webhook_url: ${THUMPER_TEST_SET}}"), 4, "variable in quotes"},
		{owner("slack: {webhook_url: ''}"), 4, "channel or a webhook_url"},
		{owner("slack: {webhook_url: http://w, mention: '@oncall'}"), 4, "needs a Slack ID"},
		{owner("slack: {webhook_url: http://w, mention: [" + strings.Repeat("U123, ", 20) + "U123]}"), 4, "at most 20"},
		{owner("escalate_to: a"), 4, "itself"},
		{owner("api_token: same\napi_token: same"), 4, "must differ"},
		{cluster("password: ${THUMPER_TEST_UNSET}"), 3, "THUMPER_TEST_UNSET is not set"},
		{cluster("password: ${THUMPER_TEST_EMPTY}"), 3, "THUMPER_TEST_EMPTY is empty"},
		{cluster("password: $THUMPER_TEST_SET"), 3, "write ${THUMPER_TEST_SET}"},
		{cluster("password: abc #def"), 3, "cut short"},
		{cluster("password: #abc"), 3, "starts a comment"},
		{cluster("password: @abc"), 3, "in quotes"},
		{cluster("password: !abc"), 3, "in quotes"},
		{cluster("password_file: missing"), 3, "this file's folder"},
		{cluster("password_file: empty"), 3, "is empty"},
		{cluster("password: a\n    password_file: text"), 4, "set twice"},
		{cluster("tls: {ca_file: text}"), 3, "no PEM certificate"},
		{cluster("tls: {cert_file: text}"), 3, "both cert_file and key_file"},
		{cluster("tls: {cert_file: text, key_file: text}"), 3, "client certificate"},
		{cluster("amqp: amqp://a:b@rmq\n    username: c"), 2, "has a different username"},
		{cluster("interval: 0s"), 3, "10ms or more"},
		{"clusters: [{urls: 'rmq:15672'}]", 1, "must start with http://"},
		{"clusters: [{urls: 'amqp://rmq'}]", 1, "AMQP address"},
		{"clusters: [{urls: 'http://a,http://b'}]", 1, "several URLs"},
		{"clusters: [{urls: 'http://u:12/b@rmq'}]", 1, "%2F"},
		{"# to do", 0, "no cluster to watch"},
		{" \n", 0, "the file is empty"},
		{window("start: 2pm, duration: 1h"), 2, "24-hour clock"},
		{window("start: 2:00, duration: 8d"), 2, "at most 7d"},
		{window("start: 2:00, duration: 1h, queues: []"), 2, "leave it out to mean all"},
		{window("start: 2:00, duration: 1h, timezone: Berlin"), 2, "Europe/Berlin"},
	} {
		_, got := tryLoad(t, c.text, "text", "no certificate", "empty", "\n", "teams/a.yml", "# a team")
		at := position{"thumper.yml", c.line}.String() + ": "
		if !strings.HasPrefix(got, at) || !strings.Contains(got, c.cause) || strings.Contains(got, "\n") {
			t.Errorf("%s\ngave: %s\nwant: %s… %s", c.text, got, at, c.cause)
		}
	}
}

func TestAllProblemsOfAllFilesAreReportedTogether(t *testing.T) {
	_, got := tryLoad(t, oneCluster+"intervall: 5s\nowners: [{name: payments}]\ninclude: team.yml\ndefaults: {for: 30}",
		"team.yml", "contracts:\n  - queues: q\n    owner: paymnets\nslack: {}")
	checkEqual(t, got, `team.yml:3: unknown owner "paymnets"; did you mean "payments"?
team.yml:4: slack belongs in the main file; an included file holds only owners, contracts and apps
thumper.yml:2: unknown key "intervall"; did you mean "interval"?
thumper.yml:5: for: "30": a duration needs a unit, as in 30s, 5m, 2h or 1d`)
}

func TestInputOverALimitIsRejected(t *testing.T) {
	_, got := tryLoad(t, "clusters:\n"+strings.Repeat("- urls: http://a\n", 501))
	checkEqual(t, strings.Contains(got, "limit of 500"), true)

	nestedAliases := "x-0: &a0 [ha, ha]\n"
	for i := 1; i < 25; i++ {
		nestedAliases += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for text, cause := range map[string]string{
		strings.Repeat("# comment\n", 300_000):                      "limit of 2.0 MiB",
		"x-a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40): "32 levels",
		"x-a: " + strings.Repeat("[", 1_000_000):                    "not valid YAML",
		"defaults: &a {<<: *a}":                                     "contains itself",
		nestedAliases:                                               "1,000,000 values",
		"x-a: &a " + strings.Repeat("a", 1<<20) + "\nx-b: [" + strings.Repeat("*a,", 40) + "]": "32 MiB",
		"contracts:\n" + strings.Repeat("  - {queues: q, nope: 1}\n", 500):                     "and 400 more",
	} {
		if _, got := tryLoad(t, oneCluster+text); !strings.Contains(got, cause) {
			t.Errorf("want %q, got %.200s", cause, got)
		}
	}
}

// Each secret is written under each key that takes one, with many different mistakes.
func TestNoErrorRepeatsASecret(t *testing.T) {
	const secret = "hunter2"
	t.Setenv("THUMPER_TEST_SECRET", secret)
	places := []string{
		"api_token", "heartbeat_url", "slack:\n  token", "slack:\n  app_token", "ledger:\n  postgres_url",
		"clusters:\n- password", "clusters:\n- urls", "clusters:\n- amqp", "clusters:\n- ui_url",
		"clusters:\n- tls:\n    key", "owners:\n- api_token", "owners:\n- slack:\n    webhook_url",
		"owners:\n- pagerduty:\n    routing_key", "owners:\n- webhook:\n    url",
		"owners:\n- alertmanager:\n    urls", "owners:\n- webhook:\n    bearer_token",
		"apps:\n- password", "apps:\n- dns", "apps:\n- prometheus:\n    url",
	}
	forms := []string{
		": S", "_file: S", ":S", " S", ": *S", ": &S", ": !S", ": !!S x", ": @S", ": [S, [S]]", ": {S}",
		": {S: S}", ": a: S", ": a${S", `: "S`, `: "\S"`, `: "S\nS"`,
		": http://u:S@", ": http://u:S", ": http://u:1/S@h", ": http://h/%S", ": http://h:S/", ": ftp://u:S@h",
		": amqp://u:S@h?S", ": ${THUMPER_TEST_SECRET}",
	}
	texts := []string{"clusters: [{password: a,S}]", "clusters: [{password:S}]", "interval: ${THUMPER_TEST_SECRET}"}
	for _, place := range places {
		for _, form := range forms {
			texts = append(texts, place+form)
		}
	}
	for _, text := range texts {
		text = strings.NewReplacer("THUMPER_TEST_SECRET", "THUMPER_TEST_SECRET", "S", secret).Replace(text) + "\nunknown: key"
		if _, got := tryLoad(t, text); got == "" || strings.Contains(got, secret) {
			t.Errorf("%s\ngave: %s", text, got)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(plainConfig)
	f.Add(oneCluster + "x-a: &a {tier: critical}\ndefaults: {<<: [*a]}\n" +
		"maintenance: {name: n, days: fri-mon, start: 1:00, duration: 1h}")
	f.Add(oneCluster + "owners: {name: a, slack: {webhook_url: 'http://u:p@w', mention: '<@U123>'}}\n" +
		"apps: {name: a, prometheus: {url: http://p, labels: {a: b}}}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "_file") || strings.Contains(text, "include") {
			return // these would open arbitrary paths
		}
		c, problems := tryLoad(t, text)
		if c == nil {
			checkEqual(t, strings.HasPrefix(problems, "thumper.yml"), true)
			return
		}
		for _, contract := range append(c.Contracts.List, c.Contracts.Defaults) {
			if _, ok := c.Routing.Owner(contract.Owner); !ok || len(c.Clusters[0].URLs) == 0 {
				t.Errorf("accepted without an owner or an address: %+v", c)
			}
		}
	})
}
