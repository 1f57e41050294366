package notify

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

func TestAnIncidentIsOneMessageWithItsUpdatesInTheThread(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders))
	e.run(time.Minute)
	e.set(breach(model.Backlog, orders), breach(model.Wait, orders))
	e.run(time.Minute)
	e.set(breach(model.Backlog, orders), breach(model.Stalled, orders, critical))
	e.run(time.Minute)
	e.recover()
	e.run(2 * time.Minute)
	posts := e.expect("payments opened orders", "payments rule-added orders", "payments worsened! orders",
		"payments resolved orders")
	for _, reply := range posts[1:] {
		equal(t, "thread", reply.Message, posts[0].ref)
	}
	equal(t, "the added rule", posts[1].Rules, model.Rules(model.Wait))
	equal(t, "the worse rule", posts[2].Rules, model.Rules(model.Stalled))
	equal(t, "the message ends up closed", e.edits[len(e.edits)-1].Incidents[0].Open(), false)
}

func TestAnIncidentReopensItsThreadOnlyIfItReturnsSoon(t *testing.T) {
	e := newEnv(t)
	for _, pause := range []time.Duration{5 * time.Minute, time.Hour, 0} {
		e.set(breach(model.Backlog, orders, critical))
		e.run(poll)
		e.recover()
		e.run(pause)
	}
	posts := e.expect("payments opened! orders", "payments resolved orders", "payments reopened orders",
		"payments resolved orders", "payments opened! orders")
	equal(t, "thread", posts[2].Message, posts[0].ref)
}

func TestASecondRuleThatFlapsIsPostedOnceAndAgainOnlyMuchLater(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	for _, pause := range []time.Duration{5 * time.Minute, 5 * time.Minute, time.Hour, 0} {
		e.set(breach(model.Backlog, orders), breach(model.Stalled, orders, critical))
		e.run(poll)
		e.set(breach(model.Backlog, orders))
		e.run(pause)
	}
	e.expect("payments opened orders", "payments worsened! orders", "payments worsened! orders")
}

func TestEditsStayUnderSlacksRateAndDelayNoOpening(t *testing.T) {
	e := newEnv(t)
	var subjects []model.Subject
	for range 60 {
		subjects = append(subjects, e.addQueues(1, model.Backlog)...)
		e.run(poll)
	}
	e.read, e.edits = len(e.posts), nil
	for i := range 300 {
		for _, subject := range subjects {
			e.set(breach(model.Backlog, subject, value(float64(i))))
		}
		if i == 150 {
			e.set(breach(model.Stalled, orders))
		}
		e.step(time.Second)
		if i == 150 {
			e.expect("payments opened orders")
		}
	}
	edited := map[MessageRef]bool{}
	for _, edit := range e.edits {
		edited[edit.Message] = true
	}
	if len(e.edits) > 5*40 || len(edited) != 60 {
		t.Fatalf("%d edits of %d messages in five minutes", len(e.edits), len(edited))
	}
}

func TestASteadyIncidentCostsNoEditAndNoWrite(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders))
	e.run(time.Minute)
	written := e.memory().written
	e.run(time.Hour)
	equal(t, "edits", len(e.edits), 0)
	equal(t, "records written", e.memory().written, written)
}

func TestEachOwnerGetsOnlyItsOwnFindings(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders), breach(model.PublishFailures, orders, critical, ownedBy("search")))
	e.run(poll)
	for _, post := range e.expect("payments opened orders", "search opened! orders") {
		equal(t, "owners", fmt.Sprint(post.Incidents[0].Owners, len(post.Incidents[0].Findings)), "["+post.Owner+"] 1")
	}
	e.set(breach(model.Backlog, orders))
	e.run(2 * time.Hour)
	e.expect("search resolved orders")
	e.recover()
	e.run(5 * time.Minute)
	e.expect("payments resolved orders")
}

func TestAReloadThatMovesAQueueSaysSoAndClaimsNoRecovery(t *testing.T) {
	cases := map[string]time.Duration{"with a finding that has ended": 0, "with one that is clearing": 2 * time.Minute}
	for name, stalledFor := range cases {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.set(breach(model.Backlog, orders), breach(model.Stalled, orders))
			e.run(poll + stalledFor)
			e.set(breach(model.Backlog, orders))
			e.run(poll + 2*time.Minute - stalledFor)
			e.set(breach(model.Backlog, orders, ownedBy("search")))
			e.run(time.Hour)
			moved := e.expect("payments opened orders", "search opened orders", "payments resolved orders")[2]
			equal(t, "ending", moved.Incidents[0].Ending, model.Unwatched)
			contains(t, moved.Note, "belongs to search")
		})
	}
}

func TestAWebhookGetsUpdatesButNoEdits(t *testing.T) {
	e := newEnv(t, owner("payments", model.SlackWebhook))
	for i := range 20 {
		e.set(breach(model.Backlog, orders, value(float64(i))))
		e.run(poll)
	}
	e.recover()
	e.run(2 * time.Minute)
	e.expect("payments/slack-webhook opened orders", "payments/slack-webhook resolved orders")
	equal(t, "edits", len(e.edits), 0)
}

func TestAStatefulReceiverIsKeptUpToDateAndGetsNoRemindersOrAudit(t *testing.T) {
	payments := owner("payments", model.Alertmanager)
	payments.RemindAfter = time.Minute
	e := newEnv(t, payments)
	e.set(breach(model.Backlog, orders, critical), breach(model.AutoAck, orders, audited))
	e.run(150 * time.Second)
	e.expect("payments/alertmanager opened orders", "payments/alertmanager refreshed orders",
		"payments/alertmanager refreshed orders")
	e.silence(model.Selector{Owners: []string{"payments"}}, time.Hour)
	e.set(breach(model.Backlog, orders, critical), breach(model.Stalled, orders, critical))
	e.run(time.Minute)
	post := e.expect("payments/alertmanager refreshed orders")[0]
	equal(t, "findings kept open during the silence", len(post.Incidents[0].Findings), 1)
	e.recover()
	e.run(2 * time.Minute)
	e.expect("payments/alertmanager refreshed orders", "payments/alertmanager resolved orders")
}

func TestAReceiverGetsNothingBelowItsMinSeverity(t *testing.T) {
	payments := owner("payments", model.SlackChannel, model.PagerDuty)
	payments.Receivers[1].MinSeverity = model.Critical
	e := newEnv(t, payments)
	e.set(breach(model.Backlog, orders))
	e.run(time.Minute)
	e.expect("payments opened orders")
	e.set(breach(model.Backlog, orders, critical))
	e.run(time.Minute)
	e.expect("payments/pagerduty opened orders", "payments worsened! orders")
}

func TestADrillNeverPagesMentionsOrEscalates(t *testing.T) {
	payments := owner("payments", model.SlackChannel, model.PagerDuty)
	payments.RemindAfter, payments.EscalateAfter, payments.EscalateTo = time.Minute, time.Minute, "platform"
	e, drill := newEnv(t, payments), queue(topology.DrillQueue("r", "x", "payments"))
	e.set(breach(model.Backlog, drill, critical))
	e.run(10 * time.Minute)
	e.expect("payments opened " + drill.Name)
}

func TestAnOwnerWhoIsNotNotifiedGoesToTheLogAndDoesNotEscalate(t *testing.T) {
	payments := owner("payments", model.SlackChannel)
	payments.Notify, payments.EscalateAfter, payments.EscalateTo = false, time.Minute, "platform"
	e := newEnv(t, payments)
	e.set(breach(model.Backlog, orders, critical))
	e.run(10 * time.Minute)
	e.expect("payments/ opened! orders")
}

func TestAnIncidentThatReturnsAndEndsDuringAnOutageIsStillReported(t *testing.T) {
	e := newEnv(t)
	for range 2 {
		e.set(breach(model.Backlog, orders))
		e.run(poll)
		e.recover()
		e.run(2 * time.Minute)
		e.fail("", SendError{Reason: "HTTP 503"})
	}
	e.answer = nil
	e.run(time.Minute)
	e.expect("payments opened orders", "payments resolved orders", "payments missed orders")
}
