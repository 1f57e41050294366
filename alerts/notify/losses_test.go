package notify

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func purged(n float64, options ...option) model.Finding {
	f := breach(model.MessagesLost, orders, append(options, value(n))...)
	f.Part = string(model.LostByPurge)
	return f
}

func TestEachOfTwoLossesIsPostedAndAGrowingCountIsOnlyEdited(t *testing.T) {
	e := newEnv(t, owner("payments", model.SlackChannel, model.PagerDuty))
	e.set(purged(400, critical))
	e.run(3 * poll)
	e.set(purged(492, critical))
	e.run(3 * time.Minute)
	e.expect("payments opened! orders", "payments/pagerduty opened orders")

	e.restart()
	e.set(purged(500, critical))
	e.run(3 * time.Minute)
	posts := e.expect("payments worsened orders", "payments/pagerduty refreshed orders")
	contains(t, posts[0].Note, "500 messages in all, up from 400")

	e.recover()
	e.run(2 * time.Minute)
	for _, post := range e.expect("payments resolved orders", "payments/pagerduty resolved orders") {
		equal(t, "outcome", fmt.Sprint(post.Incidents[0].Outcome), "{lost 500 map[purged:500]}")
	}
	e.set(purged(1, critical))
	e.run(2 * time.Minute)
	e.expect("payments/pagerduty opened orders", "payments reopened orders", "payments reminder! orders")
}

func TestALossAfterAnEndedOneInTheSameIncidentIsPosted(t *testing.T) {
	e, stalled := newEnv(t), breach(model.Stalled, orders)
	e.set(stalled)
	e.run(time.Minute)
	for _, n := range []float64{100, 50} {
		e.set(stalled, purged(n))
		e.run(time.Minute)
		e.set(stalled)
		e.run(5 * time.Minute)
	}
	posts := e.expect("payments opened orders", "payments rule-added orders", "payments worsened orders")
	equal(t, "rules", posts[2].Rules, model.Rules(model.MessagesLost))
}

func TestLossesThatGoOnGetFewReplies(t *testing.T) {
	for period, want := range map[time.Duration]int{poll: 2, 2 * time.Minute: 5} {
		e := newEnv(t)
		for i := range time.Hour / period {
			e.set(purged(float64(i + 1)))
			e.run(period)
		}
		equal(t, fmt.Sprint("replies in an hour with a loss every ", period), len(e.posts)-1, want)
	}
}

func TestALossAtTheFirstStartIsNoOldProblem(t *testing.T) {
	e := newEnv(t)
	e.set(purged(5, uncovered))
	e.run(time.Minute)
	e.expect("platform opened orders")
}

func TestEachOwnerGetsTheEndingOfItsOwnFindings(t *testing.T) {
	e, other := newEnv(t), breach(model.Stalled, orders, ownedBy("search"))
	e.set(other, purged(5))
	e.run(time.Minute)
	e.read = len(e.posts)
	e.set(other)
	e.run(2 * time.Minute)
	equal(t, "ending", e.expect("payments resolved orders")[0].Incidents[0].Ending, model.Lost)
	e.recover()
	e.run(2 * time.Minute)
	equal(t, "ending", e.expect("search resolved orders")[0].Incidents[0].Ending, model.Recovered)
}

func TestAnUnsentEndingIsKeptAcrossARestart(t *testing.T) {
	e := newEnv(t)
	e.set(purged(492))
	e.run(time.Minute)
	e.fail("", SendError{Failure: Retry})
	e.recover()
	e.run(2 * time.Minute)
	e.restart()
	e.answer = nil
	e.run(time.Minute)
	posts := e.expect("payments opened orders", "payments resolved orders")
	equal(t, "outcome", fmt.Sprint(posts[1].Incidents[0].Outcome), "{lost 492 map[purged:492]}")
}

func TestTheLedgerKeepsEveryEnding(t *testing.T) {
	for _, ending := range model.Endings {
		e := newEnv(t)
		e.set(breach(model.Backlog, orders))
		e.run(time.Minute)
		e.fail("", SendError{Failure: Retry})
		delete(e.breaches, orders)
		e.tracker.End(e.now, orders, ending)
		e.run(2 * time.Minute)
		e.restart()
		e.answer = nil
		e.run(time.Minute)
		posts := e.expect("payments opened orders", "payments resolved orders")
		equal(t, "the ending that is posted", posts[1].Incidents[0].Ending, ending)
	}
}

func TestARollingRestartIsOneNotice(t *testing.T) {
	e := newEnv(t, owner("platform", model.SlackChannel, model.SlackWebhook, model.PagerDuty))
	subject := model.Subject{Kind: model.ClusterSubject, Cluster: "prod", Name: "prod restart"}
	restarted := func(nodes string) {
		e.set(breach(model.Restarted, subject, func(f *model.Finding) { f.Severity, f.Summary = model.Info, nodes }))
		e.run(2 * time.Minute)
	}
	restarted("a")
	notice := []string{"platform opened prod restart", "platform/" + string(model.SlackWebhook) + " opened prod restart"}
	e.expect(notice...)
	restarted("a, b")
	e.restart()
	restarted("a, b, c")
	e.recover()
	e.run(3 * time.Minute)
	e.restart()
	e.run(time.Minute)
	e.expect()
	equal(t, "the last edit", e.edits[len(e.edits)-1].Incidents[0].Findings[0].Summary, "a, b, c")
	restarted("a")
	e.expect(notice...)
}

func TestANoticeIsNoPartOfADigest(t *testing.T) {
	e := newEnv(t)
	e.run(poll)
	e.set(breach(model.Restarted, wholeCluster, func(f *model.Finding) { f.Severity = model.Info }))
	e.set(purged(200, uncovered))
	e.run(time.Minute)
	e.expect("platform opened orders", "platform opened prod")
}
