package tracker

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// monday is when every test begins.
var monday = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

const poll = 5 * time.Second

var orders = queue("orders")

func queue(name string) model.Subject {
	return model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: "/", Name: name}
}

func node(name string) model.Subject {
	return model.Subject{Kind: model.NodeSubject, Cluster: "prod", Name: name}
}

type option func(*model.Finding)

// breach is a warning that fires at once and resolves after a minute.
// Its owner is payments on a queue, and otherwise platform.
func breach(rule model.Rule, subject model.Subject, options ...option) model.Finding {
	f := model.Finding{
		Rule: rule, Subject: subject, Owner: "platform", Severity: model.Warning, ResolveAfter: time.Minute,
		Summary: rule.String() + " on " + subject.Name, Fix: "Look.", Value: 1, Unit: model.Messages,
	}
	switch subject.Kind {
	case model.QueueSubject:
		f.Owner, f.Vhost, f.Queue = "payments", subject.Vhost, subject.Name
	case model.NodeSubject:
		f.Node = subject.Name
	}
	for _, apply := range options {
		apply(&f)
	}
	return f
}

func critical(f *model.Finding)    { f.Severity = model.Critical }
func audited(f *model.Finding)     { f.Audit = true }
func after(d time.Duration) option { return func(f *model.Finding) { f.For = d } }
func ownedBy(owner string) option  { return func(f *model.Finding) { f.Owner = owner } }
func value(v float64) option       { return func(f *model.Finding) { f.Value = v } }
func hostedOn(node string) option  { return func(f *model.Finding) { f.Host = node } }

func verdict(subject model.Subject, breaches ...model.Finding) model.Judgement {
	return model.Judgement{Subject: subject, Judged: model.AllRules, Breaches: breaches, StaleAfter: 3 * poll}
}

// noVerdict is what the rules say of a subject while its source fails.
func noVerdict(subject model.Subject) model.Judgement {
	return model.Judgement{Subject: subject, Judged: model.AllRules, Unknown: model.AllRules}
}

// fixture runs a tracker on a fake clock.
type fixture struct {
	now      time.Time
	tracker  *Tracker
	breaches map[model.Subject][]model.Finding
}

func newFixture() *fixture {
	return &fixture{now: monday, tracker: New(State{}), breaches: map[model.Subject][]model.Finding{}}
}

// set replaces the breaches of the findings' subject.
func (f *fixture) set(findings ...model.Finding) { f.breaches[findings[0].Subject] = findings }

func (f *fixture) run(d time.Duration) {
	for end := f.now.Add(d); f.now.Before(end); f.now = f.now.Add(poll) {
		for subject, breaches := range f.breaches {
			f.tracker.Observe(f.now, verdict(subject, breaches...))
		}
		f.tracker.Fold()
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
