package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestContractQuestionsAreAnsweredFromEvidence(t *testing.T) {
	var fx *apitest.Fixture
	var q, dlq *model.QueueReport
	const allKept, allUnknown = "kept, kept, kept, kept", "unknown, unknown, unknown, unknown"
	for name, c := range map[string]struct {
		// want has the verdicts on publish, survives, ack and failures.
		want, evidence string
		change         func()
	}{
		"every promise is kept": {allKept, "Failed messages end in q.dlq.", func() {}},
		"publishers cannot be seen": {"unknown, kept, kept, kept", "No publisher", func() {
			q.Unknown = model.Rules(model.NoConfirms)
		}},
		"one replica": {"kept, broken, kept, kept", "It breaches not-replicated.", func() {
			fx.AddAudit(q, model.NotReplicated)
		}},
		"nobody consumes": {"kept, kept, unknown, kept", "no consumer", func() { q.Stats.Consumers.Value = 0 }},
		"the rule is off": {"kept, kept, unknown, kept", "turns off", func() {
			q.Profile.Contract.Disable = model.Rules(model.AutoAck)
		}},
		"its DLQ can drop": {"kept, kept, kept, broken", "q.dlq: it breaches", func() {
			fx.AddAudit(dlq, model.DLQCanDrop)
		}},
		"its path just broke": {"kept, kept, kept, broken", "It breaches", func() { fx.Fire(q, model.NoDeadLetterPath) }},
		"a restart lost messages": {"kept, broken, kept, kept", "It lost 200 messages at 11:00 UTC, by a restart.", func() {
			apitest.AddLoss(q, model.LostByRestart, 200, time.Hour)
		}},
		"rejects were lost": {"kept, kept, kept, broken", "It lost 3 messages from 10:00 to 11:00 UTC, by rejects.", func() {
			apitest.AddLoss(q, model.LostByReject, 1, 2*time.Hour)
			apitest.AddLoss(q, model.LostByReject, 2, time.Hour)
		}},
		"the delivery limit lost one": {"kept, kept, kept, broken", "by the delivery limit.", func() {
			apitest.AddLoss(q, model.LostByDeliveryLimit, 1, time.Hour)
		}},
		"its dead letters expired": {"kept, kept, kept, broken", "q.dlq lost 4 messages", func() {
			apitest.AddLoss(dlq, model.LostByExpiry, 4, time.Hour)
		}},
		"its DLQ was full": {"kept, kept, kept, broken", "by overflow of q.dlq", func() {
			apitest.AddLoss(q, model.LostByOverflow, 4, time.Hour)
			q.Account.Losses.Recent[0].FullDLQ = "q.dlq"
		}},
		"the losses are old, intended, or break no promise": {allKept, "intended", func() {
			q.Profile.Contract.MayLose = []model.LossCause{model.LostByReject}
			apitest.AddLoss(q, model.LostByRestart, 200, 25*time.Hour)
			apitest.AddLoss(q, model.LostByReject, 1, time.Hour)
			apitest.AddLoss(q, model.LostByPurge, 1, time.Hour)
			apitest.AddLoss(q, model.LostByExpiry, 1, time.Hour)
		}},
		"another queue has the finding": {allKept, "2 consumers", func() {
			fx.AddAudit(fx.AddQueue("other", "search"), model.AutoAck)
		}},
		"the topology is not read":   {allUnknown, "not been read", func() { q.Profile.Resolved = false }},
		"the cluster cannot be seen": {allUnknown, "cannot be seen", func() { fx.FailSweep() }},
		"nobody has published": {"unknown, kept, kept, kept", "Nothing has been published", func() {
			q.Stats.Counters.Known = true
		}},
		"the topology is stale": {allUnknown, "topology cannot be read", func() {
			fx.Report.Sources = append(fx.Report.Sources, model.SourceStatus{Source: model.TopologySource})
		}},
		"nothing is promised": {"not promised, not promised, not promised, not promised", "may be discarded", func() {
			*q.Profile.Contract = model.TierContract(model.BestEffortTier)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fx = apitest.New()
			q = fx.AddQueue("q", "payments")
			dlq = fx.AddDLQ(q, "q.dlq")
			c.change()
			var got []string
			for _, answer := range apitest.GetJSON[api.QueueDetail](t, fx, "queue?name=q").Questions {
				got = append(got, string(answer.Verdict))
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
			rig.WantText(t, fx.Get(t, "/queue?name=q"), c.evidence)
		})
	}
}
