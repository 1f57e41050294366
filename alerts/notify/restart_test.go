package notify

import (
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

func TestARestartRepeatsNothingAndTheResolutionFindsItsThread(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders, critical))
	e.run(poll)
	e.restart()
	e.run(time.Minute)
	e.recover()
	e.run(30 * time.Second)
	e.restart()
	e.run(time.Minute)
	e.restart()
	e.run(time.Minute)
	posts := e.expect("payments opened! orders", "payments resolved orders")
	equal(t, "thread", posts[1].Message, posts[0].ref)
	equal(t, "lines in the log", e.logLines, 2)
}

func TestAPendingBreachFiresOnTimeThroughARestart(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders, after(2*time.Minute)))
	e.run(100 * time.Second)
	e.restart()
	e.run(30 * time.Second)
	e.expect("payments opened orders")
}

func TestAfterARestartNothingResolvesWithoutAVerdict(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	e.recover()
	e.blind = true
	e.restart()
	e.run(time.Hour)
	e.expect("payments opened orders")
	e.blind = false
	e.run(2 * time.Minute)
	e.expect("payments resolved orders")
}

func TestAClusterThatLeavesTheConfigClosesAsUnwatchedAndLeavesNothing(t *testing.T) {
	for name, leave := range map[string]func(*env){
		"on a reload":        func(e *env) { e.planner.removeCluster(e.now, "prod") },
		"while we were down": func(e *env) { e.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.set(breach(model.Backlog, orders))
			e.run(poll)
			leave(e)
			e.tracker, e.swept, e.blind = tracker.New(tracker.State{}), true, true
			e.run(2 * time.Hour)
			post := e.expect("payments opened orders", "payments resolved orders")[1]
			equal(t, "ending", post.Incidents[0].Ending, model.Unwatched)
			equal(t, "records", len(e.memory().records), fixedRecords)
		})
	}
}

func TestAFullDiskStopsNoAlertAndTheLedgerCatchesUp(t *testing.T) {
	e := newEnv(t)
	memory := e.memory()
	memory.full = true
	e.addQueues(50, model.Backlog)
	e.run(poll)
	e.recover()
	e.run(time.Hour)
	e.set(breach(model.Backlog, orders))
	e.run(time.Minute)
	e.expect("payments digest ×50", "payments resolved ×50", "payments opened orders")
	equal(t, "records that wait", memory.lastBatch, fixedRecords+3)
	memory.full = false
	e.run(poll)
	e.restart()
	e.run(time.Minute)
	e.expect()
}

func TestTheLedgerStaysBoundedUnderChurn(t *testing.T) {
	e := newEnv(t)
	e.fail("search", SendError{Reason: "HTTP 503"})
	e.addQueues(maxClosedPerRecipient+500, model.Backlog, ownedBy("search"))
	e.addQueues(100, model.Backlog)
	e.silence(allOrders, time.Minute)
	e.step(time.Minute)
	for subject := range e.breaches {
		e.tracker.End(e.now, subject, model.Deleted)
	}
	clear(e.breaches)
	e.answer = nil
	e.planner.recipientsOf["search"][0].retryAt = e.now.Add(30 * day)
	for range 4 {
		e.step(time.Hour)
	}
	// Beside the deliveries there is the cluster's first sweep.
	equal(t, "records", len(e.memory().records), maxClosedPerRecipient+fixedRecords+1)
	e.now = e.now.Add(keepUnsent)
	e.run(time.Minute)
	equal(t, "records after a week", len(e.memory().records), fixedRecords+1)
	equal(t, "subjects in memory", len(e.planner.deliveries), 0)
}

func TestAClockSetBackDoesNotStopReminders(t *testing.T) {
	e := newEnv(t, reminded("payments"))
	e.set(breach(model.Stalled, orders, critical))
	e.run(poll)
	e.now = e.now.Add(-30 * day)
	e.restart()
	e.run(40 * time.Minute)
	e.recover()
	e.run(2 * time.Minute)
	e.expect("payments opened! orders", "payments reminder! orders", "payments reminder! orders",
		"payments resolved orders")
}

func TestAClockSetAheadCostsOneReminder(t *testing.T) {
	e := newEnv(t, reminded("payments"))
	e.set(breach(model.Stalled, orders, critical))
	e.run(poll)
	e.now = e.now.Add(30 * day)
	e.run(20 * time.Minute)
	e.expect("payments opened! orders", "payments reminder! orders")
}

// follower is a second replica on the leader's ledger, with a tracker that starts empty.
func follower(leader *env) *env {
	e := newEnv(leader.t)
	e.store, e.now = leader.store, leader.now
	e.writer = store.NewWriter(e.store)
	e.restoreAs(following, true)
	return e
}

func TestAFollowerThatTakesOverNeitherReopensNorFalselyResolves(t *testing.T) {
	slow := breach(model.Backlog, orders, after(2*time.Minute))
	for name, watch := range map[string]func(*env){
		"it fired later there":      func(e *env) { e.set(slow); e.run(3 * time.Minute) },
		"it is still pending there": func(e *env) { e.set(slow); e.run(10 * time.Second) },
		"it has seen nothing":       func(e *env) { e.set(slow); e.blind = true; e.run(poll) },
		"it cannot see that queue":  func(e *env) { e.run(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			leader := newEnv(t)
			leader.set(slow)
			leader.run(3 * time.Minute)
			thread := leader.expect("payments opened orders")[0].ref
			e := follower(leader)
			watch(e)
			e.restoreAs(leading, true)
			e.run(time.Hour)
			e.expect()
			e.blind, e.breaches[orders] = false, nil
			e.run(2 * time.Minute)
			equal(t, "thread", e.expect("payments resolved orders")[0].Message, thread)
		})
	}
}

func TestAFollowerThatLagsDoesNotReopenWhatTheLeaderResolved(t *testing.T) {
	leader := newEnv(t)
	e := follower(leader)
	for _, replica := range []*env{leader, e} {
		replica.set(breach(model.Backlog, orders))
		replica.run(time.Minute)
	}
	e.run(20 * time.Second)
	for _, replica := range []*env{leader, e} {
		replica.recover()
	}
	leader.run(70 * time.Second)
	e.run(50 * time.Second)
	leader.expect("payments opened orders", "payments resolved orders")
	e.restoreAs(leading, true)
	e.run(time.Hour)
	e.expect()
}

func TestALeadersFailedReloadClosesOnASuccessorWhoseConfigLoaded(t *testing.T) {
	leader, file := newEnv(t), model.Subject{Kind: model.ConfigSubject, Name: "thumper.yml"}
	own := tracker.New(tracker.State{})
	own.ConfigNumber = leader.routing.ConfigNumber
	own.Observe(monday, verdict(file, breach(model.BadConfig, file)))
	leader.planner.update(monday, "", Update{Incidents: own.Incidents(), Tracker: own.State(), Swept: true})
	leader.run(poll)
	e := follower(leader)
	e.planner.update(e.now, "", Update{Swept: true})
	e.run(poll)
	e.restoreAs(leading, true)
	e.run(poll)
	e.expect("platform resolved thumper.yml")
}

func TestAFollowerPostsWhatTheLeaderDiedBeforeSeeing(t *testing.T) {
	e := follower(newEnv(t))
	e.set(breach(model.Backlog, orders))
	e.run(time.Minute)
	e.expect()
	e.restoreAs(leading, true)
	e.run(poll)
	e.expect("payments opened orders")
}

func TestAReplicaThatFollowsAgainDropsWhatItSentWithoutTheLedger(t *testing.T) {
	e := follower(newEnv(t))
	e.store, e.planner.role = &memoryStore{full: true}, disconnected
	e.writer = store.NewWriter(e.store)
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	e.expect("payments opened orders")
	e.restoreAs(following, true)
	e.set(breach(model.Backlog, queue("refunds")))
	e.recover(orders)
	e.run(5 * time.Minute)
	e.expect()
}

func TestAnOpenDeliveryWithoutTrackerStateClosesAsUnwatched(t *testing.T) {
	e := newEnv(t)
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	delete(e.memory().records, trackerPrefix+orders.Key())
	e.recover()
	e.restart()
	e.run(unclaimedTimeout)
	e.expect("payments opened orders")
	e.run(time.Minute)
	equal(t, "ending", e.expect("payments resolved orders")[0].Incidents[0].Ending, model.Unwatched)
}
