package config

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestValuesComeFromTheContractThenTheDefaultsThenTheTier(t *testing.T) {
	type contract = model.Contract
	const critical, standard, bestEffort = model.CriticalTier, model.StandardTier, model.BestEffortTier
	unchanged, count := func(*contract) {}, model.Some[int64]
	for _, c := range []struct {
		name, defaults, own string
		tier                model.Tier
		change              func(*contract)
	}{
		{"tier alone", "", "tier: critical", critical, unchanged},
		{"tier from the defaults", "tier: best-effort", "", bestEffort, unchanged},
		{
			"defaults tune their own tier", "max_wait: 30m, failures: discard", "tier: standard", standard,
			func(c *contract) {
				c.MaxWait, c.MaxProcessing, c.Failures = 30*time.Minute, 30*time.Minute, model.FailuresDiscard
			},
		},
		{
			"defaults never loosen a stricter tier",
			`max_wait: off, max_processing: 1h, for: 1h, severity: info, survives: restart, ack: auto,
			 publish: fire-and-forget, failures: discard, max_dead_letters: 9, max_error_ratio: 50%,
			 max_lost: 9, may_lose: expired`,
			"tier: critical", critical, unchanged,
		},
		{
			"defaults tighten a stricter tier", "max_wait: 5s, for: 0s, resolve_after: 5m, max_ready: 7",
			"tier: critical", critical, func(c *contract) {
				c.MaxWait, c.MaxProcessing, c.For = 5*time.Second, 5*time.Second, 0
				c.ResolveAfter, c.MaxReady = 5*time.Minute, count(7)
			},
		},
		{
			"stricter choices tighten a stricter tier",
			"tier: best-effort, severity: critical, survives: node-loss, publish: confirmed", "tier: standard", standard,
			func(c *contract) {
				c.Severity, c.Survives, c.Publish = model.Critical, model.SurvivesNodeLoss, model.PublishConfirmed
			},
		},
		{
			"best-effort takes timers but no limits", "max_ready: 7, survives: restart, for: 1s, runbook: r",
			"tier: best-effort", bestEffort, func(c *contract) { c.For, c.Runbook = time.Second, "r" },
		},
		{"a contract may loosen its own tier", "max_wait: 5s", "tier: critical, max_wait: 1d", critical, func(c *contract) {
			c.MaxWait, c.MaxProcessing = 24*time.Hour, 24*time.Hour
		}},
		{"max_processing stays where it was set", "max_processing: 1h", "max_wait: off", standard, func(c *contract) {
			c.MaxWait, c.MaxProcessing = 0, time.Hour
		}},
		{
			"off and false undo a default", "max_ready: 7, on_demand: true",
			"max_ready: off, max_dead_letters: off, max_error_ratio: off, on_demand: false", standard,
			func(c *contract) { c.MaxDeadLetters, c.MaxErrorRatio = model.DeadLetterLimit{}, model.Maybe[float64]{} },
		},
		{
			"may_lose replaces the default", "max_lost: 9, may_lose: purged",
			"max_lost: off, may_lose: [expired, delivery_limit]", standard, func(c *contract) {
				c.MaxLost, c.MayLose = model.Count{}, []model.LossCause{model.LostByExpiry, model.LostByDeliveryLimit}
			},
		},
		{"disable adds to the default", "disable: wait", "disable: [auto-ack]", standard, func(c *contract) {
			c.Disable = model.Rules(model.Wait, model.AutoAck)
		}},
		{
			"empty lists undo a default", "disable: wait, dead_letter_queue: failed, may_lose: expired",
			"disable: [], dead_letter_queue: [], may_lose: []", standard, unchanged,
		},
		{
			"every other key", "",
			`role: retry, vhost: v, cluster: def*, dead_letter_queue: "{queue}_error", max_unacked: 1, min_consumers: 2,
			 max_unroutable: 0, max_silence: 1h, max_confirm_p99: 250ms, max_retry_ratio: 0.5, severity: info,
			 holds_messages: true, tap: true`,
			standard, func(c *contract) {
				c.Role, c.Vhost, c.Cluster = model.RetryRole, model.Globs{"v"}, model.Globs{"def*"}
				c.MaxUnacked, c.MinConsumers, c.MaxUnroutable = count(1), count(2), count(0)
				c.MaxSilence, c.MaxConfirmP99, c.MaxRetryRatio = time.Hour, 250*time.Millisecond, model.Some(0.5)
				c.Severity, c.HoldsMessages, c.Tap, c.DeadLetterQueues = model.Info, true, true, []string{"{queue}_error"}
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			defaults := "clusters: {urls: http://a, amqp: amqp://a}\ndefaults: {" + c.defaults + "}\n"
			got := *load(t, defaults+"contracts: [{queues: q, "+c.own+"}]").Contracts.List[0]
			want := model.TierContract(c.tier)
			want.Source, want.Queues, want.Owner = got.Source, model.Globs{"q"}, "default"
			want.OwnKeys = got.OwnKeys
			c.change(&want)
			checkEqual(t, got, want)
		})
	}
}

func TestListOfOneContractDoesNotChangeTheDefault(t *testing.T) {
	all := load(t, oneCluster+"defaults: {dead_letter_queue: [a, b]}\n"+
		"contracts: [{queues: q, dead_letter_queue: c}, {queues: r}]").Contracts
	checkEqual(t, all.List[0].DeadLetterQueues, []string{"c"})
	checkEqual(t, all.List[1].DeadLetterQueues, []string{"a", "b"})
	checkEqual(t, all.Defaults.DeadLetterQueues, []string{"a", "b"})
}

func TestOwnKeysLeaveOutTheTierAndTheDefaults(t *testing.T) {
	all := load(t, oneCluster+"defaults: {max_ready: 7}\n"+
		"contracts: [{queues: q, tier: critical, max_unacked: 1}]").Contracts
	checkEqual(t, all.List[0].OwnKeys, []string{"tier", "max_unacked"})
	checkEqual(t, all.Defaults.OwnKeys, nil)
}
