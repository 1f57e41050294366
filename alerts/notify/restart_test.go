package notify

import (
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/tracker"

	"github.com/thumper/thumper/model"
)

func TestARestartRepeatsNothingAndTheResolutionFindsItsThread(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders, critical))
	w.run(poll)
	w.restart()
	w.run(time.Minute)
	w.heal()
	w.run(30 * time.Second)
	w.restart()
	w.run(time.Minute)
	w.restart()
	w.run(time.Minute)
	posts := w.expect("payments opened! orders", "payments resolved orders")
	equal(t, "thread", posts[1].Message, posts[0].ref)
	equal(t, "lines in the log", len(w.entries), 2)
}

func TestAPendingBreachFiresOnTimeThroughARestart(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders, after(2*time.Minute)))
	w.run(100 * time.Second)
	w.restart()
	w.run(30 * time.Second)
	w.expect("payments opened orders")
}

func TestAfterARestartNothingResolvesWithoutAVerdict(t *testing.T) {
	w := newWorld(t)
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	w.heal()
	w.blind = true
	w.restart()
	w.run(time.Hour)
	w.expect("payments opened orders")
	w.blind = false
	w.run(2 * time.Minute)
	w.expect("payments resolved orders")
}

func TestAClusterThatLeavesTheConfigClosesAsUnwatchedAndLeavesNothing(t *testing.T) {
	for name, leave := range map[string]func(*world){
		"on a reload":        func(w *world) { w.planner.forget(w.now, "prod") },
		"while we were down": func(w *world) { w.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.set(breach(model.Backlog, orders))
			w.run(poll)
			leave(w)
			w.tracker, w.swept, w.blind = tracker.New(tracker.State{}), true, true
			w.run(2 * time.Hour)
			equal(t, "ending", w.expect("payments opened orders", "payments resolved orders")[1].Incidents[0].Ending, model.Unwatched)
			equal(t, "records", len(w.store.(*memoryStore).records), 1)
		})
	}
}

func TestAFullDiskStopsNoAlertAndTheLedgerCatchesUp(t *testing.T) {
	w := newWorld(t)
	store := w.store.(*memoryStore)
	store.full = true
	w.many(50, model.Backlog)
	w.run(poll)
	w.heal()
	w.run(time.Hour)
	w.set(breach(model.Backlog, orders))
	w.run(time.Minute)
	w.expect("payments digest ×50", "payments resolved ×50", "payments opened orders")
	equal(t, "records that wait", len(w.writer.unwritten), 4)
	store.full = false
	w.run(poll)
	w.restart()
	w.run(time.Minute)
	w.expect()
}

func TestTheLedgerLevelsOffUnderChurn(t *testing.T) {
	w := newWorld(t)
	w.fail("search", SendError{Reason: "HTTP 503"})
	w.many(mostClosedPerRoute+500, model.Backlog, ownedBy("search"))
	w.many(100, model.Backlog)
	w.silence(allOrders, time.Minute)
	w.step(time.Minute)
	for subject := range w.truth {
		w.tracker.End(w.now, subject, model.Deleted)
	}
	clear(w.truth)
	w.answer = nil
	w.planner.routesOf["search"][0].retryAt = w.now.Add(30 * day)
	for range 4 {
		w.step(time.Hour)
	}
	// Beside the deliveries there are the format, the cluster's start and the count of those dropped.
	equal(t, "records", len(w.store.(*memoryStore).records), mostClosedPerRoute+3)
	w.now = w.now.Add(keepUntold)
	w.run(time.Minute)
	equal(t, "records after a week", len(w.store.(*memoryStore).records), 3)
	equal(t, "subjects in memory", len(w.planner.deliveries), 0)
}

func TestAClockSetBackDoesNotStopReminders(t *testing.T) {
	w := newWorld(t, reminded("payments"))
	w.set(breach(model.Stalled, orders, critical))
	w.run(poll)
	w.now = w.now.Add(-30 * day)
	w.restart()
	w.run(40 * time.Minute)
	w.heal()
	w.run(2 * time.Minute)
	w.expect("payments opened! orders", "payments reminder! orders", "payments reminder! orders", "payments resolved orders")
}

func TestAClockSetAheadCostsOneReminder(t *testing.T) {
	w := newWorld(t, reminded("payments"))
	w.set(breach(model.Stalled, orders, critical))
	w.run(poll)
	w.now = w.now.Add(30 * day)
	w.run(20 * time.Minute)
	w.expect("payments opened! orders", "payments reminder! orders")
}

// follower is a second replica on the leader's ledger, with a tracker that starts empty.
func follower(leader *world) *world {
	w := newWorld(leader.t)
	w.store, w.now = leader.store, leader.now
	w.writer = newWriter(w.store)
	w.restoreAs(following, true)
	return w
}

func TestAFollowerThatTakesOverNeitherReopensNorFalselyResolves(t *testing.T) {
	slow := breach(model.Backlog, orders, after(2*time.Minute))
	for name, watch := range map[string]func(*world){
		"it fired later there":      func(w *world) { w.set(slow); w.run(3 * time.Minute) },
		"it is still pending there": func(w *world) { w.set(slow); w.run(10 * time.Second) },
		"it has seen nothing":       func(w *world) { w.set(slow); w.blind = true; w.run(poll) },
		"it cannot see that queue":  func(w *world) { w.run(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			leader := newWorld(t)
			leader.set(slow)
			leader.run(3 * time.Minute)
			thread := leader.expect("payments opened orders")[0].ref
			w := follower(leader)
			watch(w)
			w.restoreAs(leading, true)
			w.run(time.Hour)
			w.expect()
			w.blind, w.truth[orders] = false, nil
			w.run(2 * time.Minute)
			equal(t, "thread", w.expect("payments resolved orders")[0].Message, thread)
		})
	}
}

func TestAFollowerThatLagsDoesNotReopenWhatTheLeaderResolved(t *testing.T) {
	leader := newWorld(t)
	w := follower(leader)
	for _, replica := range []*world{leader, w} {
		replica.set(breach(model.Backlog, orders))
		replica.run(time.Minute)
	}
	w.run(20 * time.Second)
	for _, replica := range []*world{leader, w} {
		replica.heal()
	}
	leader.run(70 * time.Second)
	w.run(50 * time.Second)
	leader.expect("payments opened orders", "payments resolved orders")
	w.restoreAs(leading, true)
	w.run(time.Hour)
	w.expect()
}

func TestALeadersFailedReloadClosesOnASuccessorWhoseConfigLoaded(t *testing.T) {
	leader, file := newWorld(t), model.Subject{Kind: model.ConfigSubject, Name: "thumper.yml"}
	own := tracker.New(tracker.State{})
	own.Observe(monday, verdict(file, breach(model.BadConfig, file)))
	leader.planner.take(monday, "", Update{Incidents: own.Incidents(), Tracker: own.State(), Swept: true})
	leader.run(poll)
	w := follower(leader)
	w.planner.take(w.now, "", Update{Swept: true})
	w.run(poll)
	w.restoreAs(leading, true)
	w.run(poll)
	w.expect("platform resolved thumper.yml")
}

func TestAFollowerTellsWhatTheLeaderDiedBeforeSeeing(t *testing.T) {
	w := follower(newWorld(t))
	w.set(breach(model.Backlog, orders))
	w.run(time.Minute)
	w.expect()
	w.restoreAs(leading, true)
	w.run(poll)
	w.expect("payments opened orders")
}

func TestAMessageSentWithoutTheLedgerIsSeenThroughByItsSender(t *testing.T) {
	w := follower(newWorld(t))
	w.store, w.planner.role = &memoryStore{full: true}, alone
	w.writer = newWriter(w.store)
	w.set(breach(model.Backlog, orders))
	w.run(poll)
	w.restoreAs(following, true)
	w.set(breach(model.Backlog, queue("refunds")))
	w.heal(orders)
	w.run(5 * time.Minute)
	w.expect("payments opened orders", "payments resolved orders")
}
