package notify

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// dieOnNextPost runs until a post is accepted, and kills the process before it can record that.
func (e *env) dieOnNextPost() {
	posts := len(e.posts)
	e.dies = func() bool { return len(e.posts) > posts }
	e.step(poll)
	e.dies = nil
}

func TestAPageSentJustBeforeACrashIsResolvedIfTheBreachEndsMeanwhile(t *testing.T) {
	e := newEnv(t, owner("payments", model.PagerDuty))
	for range 2 { // the second time it reopens
		e.set(breach(model.Stalled, orders))
		e.dieOnNextPost()
		e.recover()
		e.run(2 * time.Minute)
		e.expect("payments/pagerduty opened orders", "payments/pagerduty opened orders", "payments/pagerduty resolved orders")
	}
}

func TestAPageSentJustBeforeACrashIsResolvedIfItsQueueChangesOwnerMeanwhile(t *testing.T) {
	e := newEnv(t, owner("payments", model.PagerDuty))
	e.set(breach(model.Stalled, orders))
	e.dieOnNextPost()
	e.set(breach(model.Stalled, orders, ownedBy("search")))
	e.run(time.Minute)
	e.expect("payments/pagerduty opened orders", "search opened orders", "payments/pagerduty resolved orders")
}

func TestADiskThatHangsHoldsAnOpeningOnlyBriefly(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Stalled, orders))
	e.sweep(poll)
	e.planner.reconcile(e.now)
	jobs, wake := e.planner.startJobs(e.now)
	equal(t, "posts before the write", len(jobs), 0)
	equal(t, "wait", wake.Sub(e.now), saveTimeout)
	e.planner.reconcile(wake)
	jobs, _ = e.planner.startJobs(wake)
	equal(t, "posts after the wait", len(jobs), 1)
}

func TestAnUncertainOpeningDoesNotPageUnderASilence(t *testing.T) {
	e := newEnv(t, owner("payments", model.PagerDuty))
	e.fail("", SendError{Failure: Uncertain, Reason: "HTTP 502"})
	e.set(breach(model.Stalled, orders))
	e.run(poll)
	e.silence(allOrders, time.Hour)
	e.answer = nil
	e.run(time.Minute)
	e.expect()
	e.recover()
	e.run(2 * time.Minute)
	e.expect("payments/pagerduty resolved orders")
}

func TestAnOpeningThatWaitsForTheDiskStillGoesFirst(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	e.set(breach(model.Backlog, orders), breach(model.Stalled, orders))
	e.set(breach(model.Stalled, queue("refunds")))
	e.run(poll)
	e.expect("payments opened orders", "payments opened refunds", "payments rule-added orders")
}
