package tracker

import (
	"time"

	"github.com/thumper/thumper/model"
)

// UseScope gives the tracker the scope that says how its findings end. Without one, all that clear have recovered.
func (t *Tracker) UseScope(scope model.Scope) { t.scope = scope }

// EndOutOfScope ends the subjects that are deleted or no longer watched.
func (t *Tracker) EndOutOfScope(now time.Time) {
	for subject := range t.Subjects() {
		ending, j := t.scope.SubjectStatus(subject)
		if ending != "" {
			t.End(now, subject, ending)
		} else if j.Judged != 0 {
			t.Observe(now, j)
		}
	}
}

// noScope watches everything, and knows nothing about messages.
type noScope struct{}

func (noScope) SubjectStatus(model.Subject) (model.Ending, model.Judgement) {
	return "", model.Judgement{}
}

func (noScope) RecordBreach(*model.Finding, model.BreachRecord) model.BreachRecord {
	return model.BreachRecord{}
}

func (noScope) FindingEnding(*model.Finding, model.BreachRecord) model.Ending { return "" }

func (noScope) Leftover(*model.Finding) bool { return false }

func (noScope) LimitLoosened(*model.Finding, model.BreachRecord) bool { return false }

func (noScope) MessageOutcome(*model.TrackedFinding, model.BreachRecord, time.Time) (model.Outcome, bool) {
	return model.Outcome{}, true
}
