package notify

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

func TestAnIncidentIsOneMessageWithItsNewsInTheThread(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders))
	w.run(time.Minute)
	w.set(breach(model.Backlog, orders), breach(model.Wait, orders))
	w.run(time.Minute)
	w.set(breach(model.Backlog, orders), breach(model.Stalled, orders, critical))
	w.run(time.Minute)
	w.heal()
	w.run(2 * time.Minute)
	posts := w.expect("payments opened orders", "payments rule-added orders", "payments worsened! orders", "payments resolved orders")
	for _, reply := range posts[1:] {
		equal(t, "thread", reply.Message, posts[0].ref)
	}
	equal(t, "the added rule", posts[1].Rules, model.Rules(model.Wait))
	equal(t, "the worse rule", posts[2].Rules, model.Rules(model.Stalled))
	equal(t, "the message ends up closed", w.edits[len(w.edits)-1].Incidents[0].Open(), false)
}

func TestARelapseReopensTheThreadOnlyIfItComesSoon(t *testing.T) {
	w := newWorld(t)
	for _, pause := range []time.Duration{5 * time.Minute, time.Hour, 0} {
		w.set(breach(model.Backlog, orders, critical))
		w.run(poll)
		w.heal()
		w.run(pause)
	}
	posts := w.expect("payments opened! orders", "payments resolved orders", "payments reopened! orders", "payments resolved orders", "payments opened! orders")
	equal(t, "thread", posts[2].Message, posts[0].ref)
}

func TestASecondRuleThatFlapsIsToldOnceButIsNewsAgainLater(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	for _, pause := range []time.Duration{5 * time.Minute, 5 * time.Minute, time.Hour, 0} {
		w.set(breach(model.Backlog, orders), breach(model.Stalled, orders, critical))
		w.run(poll)
		w.set(breach(model.Backlog, orders))
		w.run(pause)
	}
	w.expect("payments opened orders", "payments worsened! orders", "payments worsened! orders")
}

func TestEditsStayUnderSlacksRateAndDelayNoOpening(t *testing.T) {
	w := newWorld(t)
	var subjects []model.Subject
	for range 60 {
		subjects = append(subjects, w.many(1, model.Backlog)...)
		w.run(poll)
	}
	w.read, w.edits = len(w.posts), nil
	for i := range 300 {
		for _, subject := range subjects {
			w.set(breach(model.Backlog, subject, value(float64(i))))
		}
		if i == 150 {
			w.set(breach(model.Stalled, orders))
		}
		w.step(time.Second)
		if i == 150 {
			w.expect("payments opened orders")
		}
	}
	edited := map[MessageRef]bool{}
	for _, edit := range w.edits {
		edited[edit.Message] = true
	}
	if len(w.edits) > 5*40 || len(edited) != 60 {
		t.Fatalf("%d edits of %d messages in five minutes", len(w.edits), len(edited))
	}
}

func TestASteadyIncidentCostsNoEditAndNoWrite(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders))
	w.run(time.Minute)
	written := w.store.(*memoryStore).written
	w.run(time.Hour)
	equal(t, "edits", len(w.edits), 0)
	equal(t, "records written", w.store.(*memoryStore).written, written)
}

func TestEachOwnerHearsOnlyOfItsOwnFindings(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders), breach(model.PublishFailures, orders, critical, ownedBy("search")))
	w.run(poll)
	for _, post := range w.expect("payments opened orders", "search opened! orders") {
		equal(t, "owners", fmt.Sprint(post.Incidents[0].Owners, len(post.Incidents[0].Findings)), "["+post.Owner+"] 1")
	}
	w.set(breach(model.Backlog, orders))
	w.run(2 * time.Hour)
	w.expect("search resolved orders")
	w.heal()
	w.run(5 * time.Minute)
	w.expect("payments resolved orders")
}

func TestAReloadThatMovesAQueueSaysSoAndClaimsNoRecovery(t *testing.T) {
	for name, stalledFor := range map[string]time.Duration{"with a finding that has ended": 0, "with one that is clearing": 2 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.set(breach(model.Backlog, orders), breach(model.Stalled, orders))
			w.run(poll + stalledFor)
			w.set(breach(model.Backlog, orders))
			w.run(poll + 2*time.Minute - stalledFor)
			w.set(breach(model.Backlog, orders, ownedBy("search")))
			w.run(time.Hour)
			handOver := w.expect("payments opened orders", "search opened orders", "payments resolved orders")[2]
			equal(t, "ending", handOver.Incidents[0].Ending, model.Unwatched)
			contains(t, handOver.Note, "belongs to search")
		})
	}
}

func TestAReloadRepeatsNothingUnlessTheChannelChanges(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	w.reload()
	w.run(time.Minute)
	w.expect("payments opened orders")
	w.routing.Owners[0].Receivers[0].Channel = "elsewhere"
	w.reload()
	w.run(time.Minute)
	equal(t, "channel", w.expect("payments opened orders")[0].ref.Channel, "elsewhere")
}

func TestAWebhookGetsTheNewsButNoEdits(t *testing.T) {
	w := newWorld(t, owner("payments", model.SlackWebhook))
	for i := range 20 {
		w.set(breach(model.Backlog, orders, value(float64(i))))
		w.run(poll)
	}
	w.heal()
	w.run(2 * time.Minute)
	w.expect("payments/slack-webhook opened orders", "payments/slack-webhook resolved orders")
	equal(t, "edits", len(w.edits), 0)
}

func TestAStatefulReceiverIsKeptUpToDateAndGetsNoProse(t *testing.T) {
	payments := owner("payments", model.Alertmanager)
	payments.RemindAfter = time.Minute
	w := newWorld(t, payments)
	w.set(breach(model.Backlog, orders, critical), breach(model.AutoAck, orders, audited))
	w.run(150 * time.Second)
	w.expect("payments/alertmanager opened! orders", "payments/alertmanager refreshed orders", "payments/alertmanager refreshed orders")
	w.silence(model.Selector{Owners: []string{"payments"}}, time.Hour)
	w.set(breach(model.Backlog, orders, critical), breach(model.Stalled, orders, critical))
	w.run(time.Minute)
	equal(t, "findings kept alive under the silence", len(w.expect("payments/alertmanager refreshed orders")[0].Incidents[0].Findings), 1)
	w.heal()
	w.run(2 * time.Minute)
	w.expect("payments/alertmanager refreshed orders", "payments/alertmanager resolved orders")
}

func TestAReceiverHearsNothingBelowItsMinSeverity(t *testing.T) {
	payments := owner("payments", model.SlackChannel, model.PagerDuty)
	payments.Receivers[1].MinSeverity = model.Critical
	w := newWorld(t, payments)
	w.set(breach(model.Backlog, orders))
	w.run(time.Minute)
	w.expect("payments opened orders")
	w.set(breach(model.Backlog, orders, critical))
	w.run(time.Minute)
	w.expect("payments worsened! orders", "payments/pagerduty opened! orders")
}

func TestADrillNeverPagesMentionsOrEscalates(t *testing.T) {
	payments := owner("payments", model.SlackChannel, model.PagerDuty)
	payments.RemindAfter, payments.EscalateAfter, payments.EscalateTo = time.Minute, time.Minute, "platform"
	w, drill := newWorld(t, payments), queue(topology.DrillQueue("r", "x", "payments"))
	w.set(breach(model.Backlog, drill, critical))
	w.run(10 * time.Minute)
	w.expect("payments opened " + drill.Name)
}

func TestAnOwnerWhoIsNotNotifiedGoesToTheLogAndDoesNotEscalate(t *testing.T) {
	payments := owner("payments", model.SlackChannel)
	payments.Notify, payments.EscalateAfter, payments.EscalateTo = false, time.Minute, "platform"
	w := newWorld(t, payments)
	w.set(breach(model.Backlog, orders, critical))
	w.run(10 * time.Minute)
	w.expect("payments/ opened! orders")
}
