package notify

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// dieOnNextPost runs until a post is accepted, and kills the process before it can record that.
func (w *world) dieOnNextPost() {
	posts := len(w.posts)
	w.dies = func() bool { return len(w.posts) > posts }
	w.step(poll)
	w.dies = nil
}

func TestAPageSentJustBeforeACrashIsResolvedIfTheBreachEndsMeanwhile(t *testing.T) {
	w := newWorld(t, owner("payments", model.PagerDuty))
	for range 2 { // the second time is a relapse
		w.set(breach(model.Stalled, orders))
		w.dieOnNextPost()
		w.heal()
		w.run(2 * time.Minute)
		w.expect("payments/pagerduty opened orders", "payments/pagerduty opened orders", "payments/pagerduty resolved orders")
	}
}

func TestAPageSentJustBeforeACrashIsResolvedIfItsQueueChangesHandsMeanwhile(t *testing.T) {
	w := newWorld(t, owner("payments", model.PagerDuty))
	w.set(breach(model.Stalled, orders))
	w.dieOnNextPost()
	w.set(breach(model.Stalled, orders, ownedBy("search")))
	w.run(time.Minute)
	w.expect("payments/pagerduty opened orders", "search opened orders", "payments/pagerduty resolved orders")
}

func TestADiskThatHangsHoldsAnOpeningOnlyBriefly(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Stalled, orders))
	w.sweep(poll)
	w.planner.reconcile(w.now)
	jobs, wake := w.planner.next(w.now)
	equal(t, "posts before the write", len(jobs), 0)
	equal(t, "wait", wake.Sub(w.now), awaitOpening)
	w.planner.reconcile(wake)
	jobs, _ = w.planner.next(wake)
	equal(t, "posts after the wait", len(jobs), 1)
}

func TestAnOpeningInDoubtDoesNotPageUnderASilence(t *testing.T) {
	w := newWorld(t, owner("payments", model.PagerDuty))
	w.fail("", SendError{Failure: Uncertain, Reason: "HTTP 502"})
	w.set(breach(model.Stalled, orders))
	w.run(poll)
	w.silence(allOrders, time.Hour)
	w.answer = nil
	w.run(time.Minute)
	w.expect()
	w.heal()
	w.run(2 * time.Minute)
	w.expect("payments/pagerduty resolved orders")
}

func TestAnOpeningThatWaitsForTheDiskKeepsItsTurn(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	w.set(breach(model.Backlog, orders), breach(model.Stalled, orders))
	w.set(breach(model.Stalled, queue("refunds")))
	w.run(poll)
	w.expect("payments opened orders", "payments opened refunds", "payments rule-added orders")
}
