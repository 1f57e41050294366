package tracker

import (
	"iter"
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
)

// Subjects returns the subjects that have any finding, audit findings included, in no order.
func (t *Tracker) Subjects() iter.Seq[model.Subject] {
	return func(yield func(model.Subject) bool) {
		for subject := range t.audit.bySubject {
			if t.subjects[subject] == nil && !yield(subject) {
				return
			}
		}
		maps.Keys(t.subjects)(yield)
	}
}

// Findings returns the pending and firing findings, sorted by subject.
func (t *Tracker) Findings() []model.TrackedFinding {
	if t.findings == nil {
		t.findings = make([]model.TrackedFinding, 0, len(t.subjects))
		for _, s := range t.sortedSubjects() {
			for _, timer := range s.timers {
				t.findings = append(t.findings, timer.TrackedFinding)
			}
		}
	}
	return t.findings
}

// Audit returns the audit findings, sorted by subject.
func (t *Tracker) Audit() []*model.Finding { return t.audit.all() }

// Incidents returns the open incidents, worst first, and then those that closed in the last few minutes.
// Call Fold first, so that they name their causes and symptoms.
func (t *Tracker) Incidents() []model.Incident {
	if t.incidents != nil {
		return t.incidents
	}
	byRank := make([][]*model.Incident, model.Critical.Rank()+1)
	open := 0
	for _, s := range t.sortedSubjects() {
		if s.open() {
			incident := s.currentIncident()
			rank := incident.Severity.Rank()
			byRank[rank] = append(byRank[rank], incident)
			open++
		}
	}
	t.incidents = make([]model.Incident, 0, open+len(t.closed))
	for _, incidents := range slices.Backward(byRank) {
		for _, incident := range incidents {
			t.incidents = append(t.incidents, *incident)
			t.incidents[len(t.incidents)-1].Symptoms = t.symptoms[incident.Subject]
		}
	}
	for _, incident := range slices.Backward(t.closed) {
		t.incidents = append(t.incidents, incident)
	}
	return t.incidents
}

// State returns what New needs after a restart. Audit findings are not part of it.
func (t *Tracker) State() State {
	if t.saved == nil {
		t.saved = make([]*SavedSubject, len(t.subjects), len(t.subjects)+1)
		for i, s := range t.sortedSubjects() {
			t.saved[i] = s.toSave()
		}
		if t.baselines != nil {
			t.saved = append(t.saved, t.baselines)
		}
	}
	return State{Subjects: t.saved, Known: t.known || t.swept}
}

func (t *Tracker) sortedSubjects() []*subjectState {
	if t.sorted == nil {
		bySubject := func(a, b *subjectState) int { return a.subject.Compare(b.subject) }
		t.sorted = slices.SortedFunc(maps.Values(t.subjects), bySubject)
	}
	return t.sorted
}
