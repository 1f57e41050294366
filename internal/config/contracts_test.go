package config

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestTermsComeFromTheContractThenTheDefaultsThenTheTier(t *testing.T) {
	type contract = model.Contract
	for _, c := range []struct {
		name, defaults, own string
		tier                model.Tier
		change              func(*contract)
	}{
		{"tier alone", "", "tier: critical", model.CriticalTier, func(*contract) {}},
		{"tier from the defaults", "tier: best-effort", "", model.BestEffortTier, func(*contract) {}},
		{"defaults tune their own tier", "max_wait: 30m, failures: discard", "tier: standard", model.StandardTier, func(c *contract) {
			c.MaxWait, c.MaxProcessing, c.Failures = 30*time.Minute, 30*time.Minute, model.FailuresDiscard
		}},
		{
			"defaults never loosen a stricter tier",
			"max_wait: off, max_processing: 1h, for: 1h, severity: info, survives: restart, ack: auto, publish: fire-and-forget, failures: discard, max_dead_letters: 9, max_error_ratio: 50%",
			"tier: critical", model.CriticalTier, func(*contract) {},
		},
		{"defaults tighten a stricter tier", "max_wait: 5s, for: 0s, resolve_after: 5m, max_ready: 7", "tier: critical", model.CriticalTier, func(c *contract) {
			c.MaxWait, c.MaxProcessing, c.For, c.ResolveAfter, c.MaxReady = 5*time.Second, 5*time.Second, 0, 5*time.Minute, model.Some[int64](7)
		}},
		{"best-effort takes timers but no limits", "max_ready: 7, survives: restart, for: 1s, runbook: r", "tier: best-effort", model.BestEffortTier, func(c *contract) {
			c.For, c.Runbook = time.Second, "r"
		}},
		{"a contract may loosen its own tier", "max_wait: 5s", "tier: critical, max_wait: 1d", model.CriticalTier, func(c *contract) {
			c.MaxWait, c.MaxProcessing = 24*time.Hour, 24*time.Hour
		}},
		{"max_processing stays where it was set", "max_processing: 1h", "max_wait: off", model.StandardTier, func(c *contract) {
			c.MaxWait, c.MaxProcessing = 0, time.Hour
		}},
		{"off and false undo a default", "max_ready: 7, on_demand: true", "max_ready: off, max_dead_letters: off, max_error_ratio: off, on_demand: false", model.StandardTier, func(c *contract) {
			c.MaxDeadLetters, c.MaxErrorRatio = model.Count{}, model.Maybe[float64]{}
		}},
		{"disable adds up", "disable: wait", "disable: [auto-ack]", model.StandardTier, func(c *contract) { c.Disable = model.Rules(model.Wait, model.AutoAck) }},
		{"empty lists undo a default", "disable: wait, dead_letter_queue: failed", "disable: [], dead_letter_queue: []", model.StandardTier, func(*contract) {}},
		{
			"every other key", "",
			`role: retry, vhost: v, cluster: def*, dead_letter_queue: "{queue}_error", max_unacked: 1, min_consumers: 2, max_unroutable: 0, max_silence: 1h,
			 max_confirm_p99: 250ms, max_retry_ratio: 0.5, severity: info, holds_messages: true, tap: true`,
			model.StandardTier, func(c *contract) {
				c.Role, c.Vhost, c.Cluster, c.DeadLetterQueues = model.RetryRole, model.Globs{"v"}, model.Globs{"def*"}, []string{"{queue}_error"}
				c.MaxUnacked, c.MinConsumers, c.MaxUnroutable = model.Some[int64](1), model.Some[int64](2), model.Some[int64](0)
				c.MaxSilence, c.MaxConfirmP99, c.MaxRetryRatio = time.Hour, 250*time.Millisecond, model.Some(0.5)
				c.Severity, c.HoldsMessages, c.Tap = model.Info, true, true
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := *load(t, "clusters: {urls: http://a, amqp: amqp://a}\ndefaults: {"+c.defaults+"}\ncontracts: [{queues: q, "+c.own+"}]").Contracts.List[0]
			want := model.TierContract(c.tier)
			want.Source, want.Queues, want.Owner = got.Source, model.Globs{"q"}, "default"
			c.change(&want)
			checkEqual(t, got, want)
		})
	}
}

func TestOneContractsListLeavesTheDefaultAlone(t *testing.T) {
	all := load(t, oneCluster+"defaults: {dead_letter_queue: [a, b]}\ncontracts: [{queues: q, dead_letter_queue: c}, {queues: r}]").Contracts
	checkEqual(t, [][]string{all.List[0].DeadLetterQueues, all.List[1].DeadLetterQueues, all.Defaults.DeadLetterQueues}, [][]string{{"c"}, {"a", "b"}, {"a", "b"}})
}
