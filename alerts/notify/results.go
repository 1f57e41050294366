package notify

import (
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
)

// Changed reports whether there is anything to publish since the last call.
// Timers that merely run count once every few seconds.
func (t *Tracker) Changed() bool {
	if !t.changed && (!t.timersOn || !past(t.now, t.reported, saveTimers)) {
		return false
	}
	t.settle()
	t.changed, t.timersOn, t.reported = false, false, t.now
	return true
}

// Subjects returns those with any finding, audit findings included, in no order.
func (t *Tracker) Subjects() []model.Subject {
	subjects := slices.AppendSeq(make([]model.Subject, 0, len(t.subjects)+len(t.audit.bySubject)), maps.Keys(t.subjects))
	for subject := range t.audit.bySubject {
		if t.subjects[subject] == nil {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

// Findings returns the pending and firing findings, sorted by subject.
func (t *Tracker) Findings() []model.TrackedFinding {
	t.settle()
	if t.findings == nil {
		t.findings = make([]model.TrackedFinding, 0, len(t.order))
		for _, h := range t.order {
			for _, timer := range h.timers {
				t.findings = append(t.findings, timer.TrackedFinding)
			}
		}
	}
	return t.findings
}

// Audit returns the audit findings, sorted by subject.
func (t *Tracker) Audit() []*model.Finding { return t.audit.all() }

// Incidents returns the open incidents, worst first, and then those that closed in the last few minutes.
func (t *Tracker) Incidents() []model.Incident {
	t.settle()
	return t.incidents
}

// State returns what NewTracker needs after a restart. Audit findings are not part of it.
func (t *Tracker) State() TrackerState {
	t.settle()
	if t.saved == nil {
		t.saved = make([]*SavedSubject, len(t.order))
		for i, h := range t.order {
			t.saved[i] = h.save()
		}
	}
	return TrackerState{Subjects: t.saved}
}

// settle does the work that looks across subjects, once for any number of observations.
func (t *Tracker) settle() {
	for len(t.closed) > mostClosed || len(t.closed) > 0 && past(t.now, t.closed[0].Closed, keepClosed) {
		t.closed[0] = model.Incident{}
		t.closed, t.incidents = t.closed[1:], nil
	}
	if t.incidents != nil {
		return
	}
	if t.order == nil {
		t.order = slices.SortedFunc(maps.Values(t.subjects), func(a, b *history) int { return a.subject.Compare(b.subject) })
	}
	symptoms := t.fold()
	var bySeverity [4][]*model.Incident
	open := 0
	for _, h := range t.order {
		if h.open() {
			incident := h.current()
			rank := incident.Severity.Rank()
			bySeverity[rank] = append(bySeverity[rank], incident)
			open++
		}
	}
	t.incidents = make([]model.Incident, 0, open+len(t.closed))
	for _, incidents := range slices.Backward(bySeverity[:]) {
		for _, incident := range incidents {
			t.incidents = append(t.incidents, *incident)
			t.incidents[len(t.incidents)-1].Symptoms = symptoms[incident.Subject]
		}
	}
	for _, incident := range slices.Backward(t.closed) {
		t.incidents = append(t.incidents, incident)
	}
}
