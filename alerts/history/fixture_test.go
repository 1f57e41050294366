package history_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/silence"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/store/postgres"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/historytest"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// monday is when every test begins.
var monday = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

const (
	sweep = 5 * time.Second
	day   = 24 * time.Hour
)

var stores = map[string]func(testing.TB) store.History{
	"bbolt": func(t testing.TB) store.History { return store.OpenBoltHistory(t.TempDir()) },
	"postgres": func(t testing.TB) store.History {
		server := rig.SharedPostgres(t)
		return rig.Must(postgres.OpenHistory(model.Secret(rig.PostgresURL(server.Address, server.NewDatabase(t)))))(t)
	},
}

func onEachStore(t *testing.T, test func(*testing.T, *env)) {
	t.Parallel()
	for name, open := range stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newEnv(t, open(t)))
		})
	}
}

// faultyStore can fail its updates, before or after it has made them.
type faultyStore struct {
	store.History
	full, losesReplies atomic.Bool
}

func (s *faultyStore) Update(ctx context.Context, change func(store.Getter) (store.Records, error)) error {
	if s.full.Load() {
		return errors.New("no space left on device")
	}
	err := s.History.Update(ctx, change)
	if err == nil && s.losesReplies.Load() {
		return errors.New("connection reset")
	}
	return err
}

// env is a cluster, a tracker and a recorder on a fake clock.
type env struct {
	testing.TB
	*history.Recorder
	now      time.Time
	store    *faultyStore
	limits   model.HistoryLimits
	tracker  *tracker.Tracker
	silences *silence.Store

	breaches  map[model.Subject][]model.Finding
	queues    map[string]*model.QueueReport
	contracts []model.ContractState
	down      bool
	// ledgerLags means that the progress of the next sweeps is not saved.
	ledgerLags bool
}

func newEnv(t testing.TB, s store.History) *env {
	t.Cleanup(func() { s.Close() })
	e := &env{
		TB: t, now: monday, store: &faultyStore{History: s}, limits: historytest.Limits(), silences: silence.NewStore(),
		tracker: tracker.New(tracker.State{}), breaches: map[model.Subject][]model.Finding{},
		queues: map[string]*model.QueueReport{},
	}
	e.start()
	return e
}

// start begins a process. What the one before had not written is lost.
func (e *env) start() {
	limits := func() model.HistoryLimits { return e.limits }
	e.Recorder = history.NewRecorder(history.Options{Store: e.store, Limits: limits})
	e.SetRole(e.now, history.Leading)
	e.tracker = tracker.New(e.tracker.State())
	for _, q := range e.queues {
		q.DeadLetters, q.Account = 0, model.Account{}
	}
}

func queue(name string) model.Subject {
	return model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: "/", Name: name}
}

// finding is a warning of the owner whose name the queue's starts with. It fires at once.
func finding(rule model.Rule, name string, value float64) model.Finding {
	owner, _, _ := strings.Cut(name, ".")
	return model.Finding{
		Rule: rule, Subject: queue(name), Vhost: "/", Queue: name, Owner: owner, Severity: model.Warning,
		Summary: fmt.Sprint(value, " messages"), Value: value, Limit: model.Some(1.0), Unit: model.Messages,
		ResolveAfter: 2 * sweep,
	}
}

func critical(f model.Finding) model.Finding {
	f.Severity = model.Critical
	return f
}

func (e *env) set(findings ...model.Finding) { e.breaches[findings[0].Subject] = findings }
func (e *env) recover(name string)           { e.breaches[queue(name)] = nil }

// queue returns the numbers that the next sweeps show.
func (e *env) queue(name string) *model.QueueReport {
	if e.queues[name] == nil {
		owner, _, _ := strings.Cut(name, ".")
		p := &model.Profile{Contract: &model.Contract{Owner: owner}, Subject: queue(name), Role: model.WorkRole}
		p.ID = model.QueueID{Vhost: "/", Name: name}
		e.queues[name] = &model.QueueReport{Profile: p, Stats: model.QueueStats{Ready: model.Some[int64](0)}}
	}
	return e.queues[name]
}

func (e *env) lose(name string, total int64) {
	e.queue(name).Account.Losses = &model.Losses{Totals: map[model.LossCause]int64{model.LostByPurge: total}}
}

func (e *env) step(length time.Duration) {
	e.now = e.now.Add(length)
	for subject, breaches := range e.breaches {
		e.tracker.Observe(e.now, model.Judgement{Subject: subject, Judged: model.AllRules, Breaches: breaches})
	}
	e.tracker.Fold()
	r := &model.Report{Cluster: "prod", At: e.now, Up: !e.down, Contracts: e.contracts}
	for _, name := range slices.Sorted(maps.Keys(e.queues)) {
		r.Queues = append(r.Queues, new(*e.queues[name]))
	}
	e.ObserveReport(r)
	if !e.ledgerLags {
		e.ProgressSaved("prod", e.now)
	}
	e.silences.Refresh(e.now, nil)
	e.ObserveIncidents(e.now, "prod", e.tracker.Incidents(), e.silences.Snapshot())
}

// run lets time pass, and then writes.
func (e *env) run(d time.Duration) {
	e.Helper()
	length := sweep
	if d > time.Hour {
		length = 6 * sweep
	}
	for range d / length {
		e.step(length)
	}
	if err := e.Flush(e.Context(), e.now); !e.store.full.Load() && !e.store.losesReplies.Load() {
		rig.Check(e, err)
	}
}

// episode is one breach that lasts for d, with its end.
func (e *env) episode(f model.Finding, d time.Duration) {
	e.Helper()
	e.set(f)
	e.run(d)
	e.recover(f.Queue)
	e.run(3 * sweep)
}

func (e *env) list(q history.Query) []*history.Timeline {
	e.Helper()
	q.Limit = 1000
	return rig.Must(e.Incidents(e.Context(), q))(e).Incidents
}

func (e *env) only() *history.Timeline {
	e.Helper()
	all := e.list(history.Query{})
	if len(all) != 1 {
		e.Fatalf("the history has %d incidents, want 1", len(all))
	}
	return all[0]
}

func (e *env) report(owner string, since time.Time) history.OwnerReport {
	e.Helper()
	q := history.ReportQuery{Since: since, Until: e.now, Owner: owner, Clusters: []string{"prod"}}
	return rig.Must(e.Report(e.Context(), e.now, q))(e).Owners[0]
}

func (e *env) notify(owner string, mention bool) {
	e.AddNotification(model.Notification{At: e.now, Owner: owner, Receiver: model.SlackChannel, Mention: mention})
	e.AddAttempt(e.now, owner, model.SlackChannel, true, nil)
}

// after is how long after the start of the test that was.
func after(at time.Time) time.Duration { return at.Sub(monday) }

func names(timelines []*history.Timeline) string {
	var all []string
	for _, t := range timelines {
		all = append(all, t.Subject.Name)
	}
	return strings.Join(all, " ")
}
