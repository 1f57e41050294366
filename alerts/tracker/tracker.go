// Package tracker turns one cluster's findings into incidents. It runs the timers for `for` and
// `resolve_after`, folds symptoms into their cause, and records how each incident ended.
//
// A cluster's loop uses it like this:
//
//	t := tracker.New(saved)
//	t.UseScope(window)
//	// For every event:
//	t.Observe(now, judgement) // any number of times; also EndOutOfScope
//	t.Fold()
//	if t.TakeChanged() {
//		publish(t.Incidents(), t.Audit(), t.State())
//	}
package tracker

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

const (
	// saveTimersPeriod is how often running timers count as a change, so that they are saved.
	saveTimersPeriod = 3 * time.Second
	// KeepClosed is how long a closed incident stays listed, so that the notifier sees it.
	KeepClosed = 5 * time.Minute
	maxClosed  = 20_000
)

// Tracker holds one cluster's findings. It reads no clock, and only one
// goroutine may use it. What it returns never changes afterwards.
type Tracker struct {
	subjects map[model.Subject]*subjectState
	scope    model.Scope
	audit    auditFindings
	closed   []model.Incident
	// symptoms lists the incidents that each cause explains. It is nil when Fold must run again.
	symptoms map[model.Subject][]model.Subject

	// known means that an earlier process has judged a whole sweep, and swept that this one has.
	known, swept bool
	// ConfigNumber is that of the config under which the next judgements are made.
	ConfigNumber int
	// baselines is the record that holds the window's baselines, or nil.
	baselines *SavedSubject

	now time.Time
	// changes are those since changesTakenAt.
	changes        change
	changesTakenAt time.Time

	// These are caches; nil means that one must be rebuilt.
	sorted    []*subjectState
	findings  []model.TrackedFinding
	incidents []model.Incident
	saved     []*SavedSubject
}

// State is what a tracker needs to continue after a restart.
type State struct {
	Subjects []*SavedSubject
	// Known means that an earlier process has judged a whole sweep of the cluster, so this is not the first start.
	Known bool
}

// SavedSubject is one subject's part of a State. The pointer stays the
// same until there is something new to save.
type SavedSubject struct {
	Subject model.Subject `json:"subject"`
	Timers  []Timer       `json:"timers"`
	Episode Episode       `json:"episode,omitzero"`
	// Baselines are set only in one record for each cluster, which has no timers.
	Baselines []model.Baseline `json:"baselines,omitempty"`
}

// Usable implements store.Usable.
func (s *SavedSubject) Usable() bool { return len(s.Timers)+len(s.Baselines) > 0 }

// Open reports whether the subject has an open incident.
func (s *SavedSubject) Open() bool {
	return !s.Episode.Opened.IsZero() && slices.ContainsFunc(s.Timers, func(t Timer) bool { return t.firing() })
}

// New returns a tracker that continues from saved.
func New(saved State) *Tracker {
	t := &Tracker{subjects: map[model.Subject]*subjectState{}, scope: noScope{}}
	t.audit.bySubject = map[model.Subject][]*model.Finding{}
	t.Restore(saved)
	return t
}

// Restore continues from the state of an earlier process: our own before a restart, or the former
// leader's. Restored findings are unknown until they are judged again, so only a verdict resolves them.
func (t *Tracker) Restore(saved State) {
	for _, stored := range saved.Subjects {
		if stored.Subject.Kind == baselinesKind {
			continue
		}
		s := t.subjects[stored.Subject]
		if s == nil {
			s = t.add(stored.Subject)
		}
		s.restore(stored)
		t.markChanged(s, both)
	}
	if saved.Known && !t.known {
		t.keepLeftoversOf(saved)
	}
	t.known = t.known || saved.Known
	t.Fold()
}

// Stop makes the next State exact, for the last save before a clean stop.
func (t *Tracker) Stop() {
	for _, s := range t.subjects {
		for _, timer := range s.timers {
			timer.breachedAt = time.Time{}
		}
		t.markChanged(s, persistent)
	}
}

// Observe takes one new observation of the rules in j.Judged.
func (t *Tracker) Observe(now time.Time, j model.Judgement) {
	t.now = now
	if t.audit.observe(&j) {
		t.changes |= visible
	}
	s := t.subjects[j.Subject]
	if s == nil {
		if !slices.ContainsFunc(j.Breaches, func(f model.Finding) bool { return !f.Audit }) {
			return
		}
		s = t.add(j.Subject)
	}
	t.markChanged(s, s.observe(now, &j, t.scope, !t.known && !t.swept))
	for _, timer := range s.timers {
		if timer.ConfigNumber != t.ConfigNumber && timer.breachedAt.Equal(now) {
			timer.ConfigNumber = t.ConfigNumber
			t.markChanged(s, visible)
		}
	}
	if s.open() && !slices.ContainsFunc(s.timers, (*Timer).firing) {
		t.closeIncident(now, s)
	}
	if len(s.timers) == 0 {
		t.remove(s)
	}
}

// End forgets a subject that is deleted or no longer watched, and closes its incident at once.
func (t *Tracker) End(now time.Time, subject model.Subject, how model.Ending) {
	if t.audit.remove(subject) {
		t.changes |= visible
	}
	t.now = now
	s := t.subjects[subject]
	if s == nil {
		return
	}
	for _, timer := range s.timers {
		if timer.firing() {
			timer.updateOutcome(now, t.scope, how)
			s.addEnded(now, timer)
		}
	}
	s.timers = nil
	if s.open() {
		t.closeIncident(now, s)
	}
	t.remove(s)
}

// TakeChanged reports whether there is anything new to publish since the last call.
// Timers that are only running count as a change once every few seconds.
func (t *Tracker) TakeChanged() bool {
	saveDue := t.changes&persistent != 0 && clock.Elapsed(t.now, t.changesTakenAt, saveTimersPeriod)
	if t.changes&visible == 0 && !saveDue {
		return false
	}
	t.changes, t.changesTakenAt = 0, t.now
	return true
}

func (t *Tracker) add(subject model.Subject) *subjectState {
	s := &subjectState{subject: subject}
	t.subjects[subject], t.sorted = s, nil
	return s
}

func (t *Tracker) remove(s *subjectState) {
	delete(t.subjects, s.subject)
	t.sorted = nil
	t.markChanged(s, both)
}

func (t *Tracker) closeIncident(now time.Time, s *subjectState) {
	incident := s.buildIncident()
	incident.Closed, incident.Outcome, incident.Severity = now, model.OutcomeOf(s.Ended), s.Worst
	t.closed = append(t.closed, *incident)
	s.Episode = Episode{}
	t.markChanged(s, both)
}

// markChanged records a change, and drops the caches that it makes out of date.
func (t *Tracker) markChanged(s *subjectState, c change) {
	t.changes |= c
	if c&visible != 0 {
		s.incident, t.findings, t.incidents, t.symptoms = nil, nil, nil, nil
	}
	if c&persistent != 0 {
		s.saved, t.saved = nil, nil
	}
}
