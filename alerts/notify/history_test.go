package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
)

// startWithHistory also runs a recorder on that store. Its stop ends both.
func startWithHistory(t testing.TB, options Options, past store.History) *running {
	options.History = history.NewRecorder(history.Options{Store: past, Limits: historytest.Limits})
	r := start(t, options)
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { options.History.Run(ctx) })
	stopNotifier := r.stop
	r.stop = func() { stopNotifier(); cancel(); done.Wait() }
	t.Cleanup(r.stop)
	return r
}

// timelines describes what is in the store, newest first.
func timelines(t testing.TB, past store.History) string {
	t.Helper()
	page, err := history.NewRecorder(history.Options{Store: past}).Incidents(t.Context(), history.Query{Limit: 10})
	check(t, err)
	var lines []string
	for _, incident := range page.Incidents {
		words := []string{incident.Subject.Name, string(incident.Ending) + ":"}
		for _, e := range incident.Events {
			words = append(words, strings.Fields(fmt.Sprint(e.Kind, " ", e.Post, " ", e.By, " ", e.Reason))...)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "\n")
}

func TestATimelineHasEachPostWithItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		past := &historytest.Store{}
		r := startWithHistory(t, Options{Routing: routing()}, past)
		r.answering(func(context.Context, Post) error { return &SendError{Reason: "503"} })
		r.breach(breach(model.Stalled, orders, critical))
		r.postsAfter(5 * time.Minute)
		r.answering(nil)
		r.postsAfter(time.Minute)
		check(t, r.Acknowledge(orders.Key(), "payments", "on-call", "")) // it expires in the same pass as the incident ends
		r.end(orders)
		r.postsAfter(time.Minute)
		// The reply about the acknowledgement is sent only if the notifier runs before the incident ends.
		equal(t, "timeline", strings.Replace(timelines(t, past), " notified acknowledged", "", 1),
			"orders recovered: notify-failed opened 503 notified opened acknowledged on-call notified resolved")
	})
}

// stuckHistory hangs, and then fails, while it is stuck.
type stuckHistory struct {
	historytest.Store
	stuck atomic.Bool
}

func (s *stuckHistory) Update(ctx context.Context, change func(store.Getter) (store.Records, error)) error {
	if s.stuck.Load() {
		<-ctx.Done()
		return errors.New("the disk hangs")
	}
	return s.Store.Update(ctx, change)
}

func TestAHistoryThatHangsDelaysNoAlertAndCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		past := &stuckHistory{}
		past.stuck.Store(true)
		r := startWithHistory(t, Options{Routing: routing()}, past)
		r.breach(breach(model.Backlog, orders))
		equal(t, "at once", r.postsAfter(time.Millisecond), "[payments opened orders]")
		r.postsAfter(time.Minute)
		r.end(orders)
		contains(t, r.postsAfter(time.Millisecond), "payments resolved orders")
		equal(t, "problem", r.Status().HistoryProblem, "the disk hangs")
		past.stuck.Store(false)
		r.postsAfter(time.Minute)
		equal(t, "timeline", timelines(t, past), "orders recovered: notified opened notified resolved")
		equal(t, "problem afterwards", r.Status().HistoryProblem, "")
	})
}

func TestWhatACrashKeptFromTheHistoryIsTakenFromTheLedger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, past := &memoryStore{}, &stuckHistory{}
		past.stuck.Store(true)
		r := startWithHistory(t, Options{Store: ledger, Routing: routing()}, past)
		r.breach(breach(model.Backlog, orders))
		r.postsAfter(time.Minute)
		r.breach(breach(model.Backlog, queue("refunds")))
		r.end(orders)
		r.postsAfter(time.Minute)
		r.stop()
		past.stuck.Store(false)
		for range 2 {
			r = startWithHistory(t, Options{Store: ledger, Routing: routing()}, past)
			r.publish()
			r.postsAfter(2 * time.Minute)
			r.stop()
			equal(t, "timelines", timelines(t, past), "refunds : notified opened\norders recovered: notified opened")
		}
	})
}

func TestAFollowerContinuesTheLeadersTimeline(t *testing.T) {
	leader := newEnv(t)
	e := follower(leader)
	leader.set(breach(model.Backlog, orders))
	leader.run(poll)
	e.now = e.now.Add(time.Second)
	e.set(breach(model.Backlog, orders))
	e.run(poll)
	own, former := e.tracker.Incidents()[0].ID, leader.tracker.Incidents()[0].ID
	e.restoreAs(leading, true)
	equal(t, "IDs", fmt.Sprint(e.planner.takeover().FormerIDs), fmt.Sprint(map[string]string{own: former}))
	equal(t, "ID afterwards", e.tracker.Incidents()[0].ID, former)
}
