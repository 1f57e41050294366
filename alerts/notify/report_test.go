package notify

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
)

// reportEnv has payments, who gets a report at 09:00 each day. A bubble's clock starts at midnight on 1 January.
type reportEnv struct {
	*running
	t       *testing.T
	ledger  memoryStore
	past    historytest.Store
	routing model.Routing
}

func withReports(t *testing.T, test func(*reportEnv)) {
	synctest.Test(t, func(t *testing.T) {
		payments := owner("payments", model.SlackChannel)
		payments.Report = model.Schedule{Cron: "0 9 * * *", Zone: time.UTC}
		e := &reportEnv{t: t, routing: routing(payments)}
		e.restartAfter(9*time.Hour - 10*time.Minute)
		test(e)
	})
}

func (e *reportEnv) restartAfter(downtime time.Duration) {
	if e.running != nil {
		e.stop()
	}
	time.Sleep(downtime)
	e.running = startWithHistory(e.t, Options{Store: &e.ledger, Routing: e.routing}, &e.past)
}

// expectReports lets time pass, and checks the reports of this process.
func (e *reportEnv) expectReports(after time.Duration, want ...string) {
	e.t.Helper()
	e.postsAfter(after)
	var got []string
	for _, post := range e.posts {
		if r := post.Report; post.Kind == Report {
			got = append(got, fmt.Sprintf("%s %s to %s: %d, mention=%v", post.Owner, r.Since.Format("2 15:04"),
				r.Until.Format("2 15:04"), r.Owners[0].Critical, post.Mention))
		}
	}
	equal(e.t, "reports", strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestAReportIsSentOnceThroughRestartsAndReloads(t *testing.T) {
	withReports(t, func(e *reportEnv) {
		e.breach(breach(model.Stalled, orders, critical))
		e.expectReports(9 * time.Minute)
		e.expectReports(2*time.Minute, "payments 31 09:00 to 1 09:00: 1, mention=false")
		e.restartAfter(time.Second)
		check(t, e.Configure(e.routing))
		e.expectReports(10 * time.Minute)

		e.restartAfter(3 * day)
		e.expectReports(10*time.Minute, "payments 3 09:00 to 4 09:00: 0, mention=false")
		e.routing.Owners[0].Report.Cron = "5 9 * * *"
		e.restartAfter(time.Second)
		e.expectReports(10 * time.Minute)
	})
}

func TestAReportIsTriedAgainUnlessItMayHaveArrived(t *testing.T) {
	again := []string{"payments 31 09:00 to 1 09:00: 0, mention=false"}
	for failure, want := range map[SendError][]string{
		{Failure: Retry}: again, {Failure: Uncertain, Answered: true}: again,
		{Failure: Uncertain}: nil, {Failure: Refused}: nil,
	} {
		withReports(t, func(e *reportEnv) {
			e.answering(func(context.Context, Post) error { return &failure })
			e.expectReports(15 * time.Minute)
			e.restartAfter(time.Second)
			e.expectReports(time.Minute, want...)
		})
	}
}

func TestAReportWaitsForTheLedger(t *testing.T) {
	withReports(t, func(e *reportEnv) {
		setFull := func(full bool) {
			e.ledger.mu.Lock()
			defer e.ledger.mu.Unlock()
			e.ledger.full = full
		}
		e.expectReports(time.Minute)
		setFull(true)
		e.breach(breach(model.Stalled, orders, critical))
		e.expectReports(15 * time.Minute)
		setFull(false)
		e.expectReports(time.Minute, "payments 31 09:00 to 1 09:00: 1, mention=false")
	})
}

func TestOnlyTheLeaderReports(t *testing.T) {
	payments := owner("payments", model.SlackChannel, model.PagerDuty)
	payments.Report = model.Schedule{Cron: "5 * * * *", Zone: time.UTC}
	leader := newEnv(t, payments)
	leader.planner.dueReports(leader.now)
	leader.run(10 * time.Minute)
	equal(t, "due on the leader", len(leader.planner.dueReports(leader.now)), 1)
	e := follower(leader)
	e.routing = leader.routing
	e.reload()
	equal(t, "due on a follower", len(e.planner.dueReports(e.now)), 0)
	e.restoreAs(leading, true)
	equal(t, "due after a takeover", len(e.planner.dueReports(e.now)), 1)
}
