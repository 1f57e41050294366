package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// saveTimers is how often timers that merely run count as a change, so that they reach the ledger.
	saveTimers = 3 * time.Second
	// Closed incidents stay listed long enough for the notifier to see them.
	keepClosed = 5 * time.Minute
	mostClosed = 20_000
)

// Tracker remembers one cluster's findings. It reads no clock, and one
// goroutine uses it. What it returns never changes afterwards.
type Tracker struct {
	subjects map[model.Subject]*history
	audit    auditFindings
	closed   []model.Incident

	now      time.Time
	changed  bool
	timersOn bool
	reported time.Time

	// These are caches; nil means that one must be rebuilt.
	order     []*history
	findings  []model.TrackedFinding
	incidents []model.Incident
	saved     []*SavedSubject
}

// TrackerState is what a tracker needs to go on after a restart.
type TrackerState struct {
	Subjects []*SavedSubject
}

// SavedSubject is one subject's part of a TrackerState. The pointer stays the
// same until there is something new to save.
type SavedSubject struct {
	Subject model.Subject `json:"subject"`
	Timers  []Timer       `json:"timers"`
	Episode Episode       `json:"episode,omitzero"`
}

// NewTracker goes on from saved. Its findings are unknown until they are judged again.
func NewTracker(saved TrackerState) *Tracker {
	t := &Tracker{subjects: map[model.Subject]*history{}, changed: len(saved.Subjects) > 0}
	for _, s := range saved.Subjects {
		h := &history{subject: s.Subject, Episode: s.Episode, saved: s}
		for _, timer := range s.Timers {
			timer.Unknown = true
			h.insert(&timer)
		}
		t.subjects[s.Subject] = h
	}
	return t
}

// Observe takes one new observation of the rules in j.Judged.
func (t *Tracker) Observe(now time.Time, j model.Judgement) {
	t.now = now
	if t.audit.observe(&j) {
		t.changed = true
	}
	h := t.subjects[j.Subject]
	if h == nil {
		if !slices.ContainsFunc(j.Breaches, func(f model.Finding) bool { return !f.Audit }) {
			return
		}
		h = t.begin(j.Subject)
	}
	t.note(h, h.observe(now, &j))
	if h.over() {
		ending := model.Recovered
		if t.audit.holdsAny(j.Subject, h.Ended, now) {
			ending = model.Unwatched
		}
		t.close(now, h, ending)
	}
	if len(h.timers) == 0 {
		t.drop(h)
	}
}

// End forgets a subject that is deleted or no longer watched, and closes its incident at once.
func (t *Tracker) End(now time.Time, subject model.Subject, how model.Ending) {
	t.now = now
	if t.audit.forget(subject) {
		t.changed = true
	}
	t.Close(now, subject, how)
	if h := t.subjects[subject]; h != nil {
		t.drop(h)
	}
}

// Close ends a subject's incident at once. Its pending and audit findings stay.
func (t *Tracker) Close(now time.Time, subject model.Subject, how model.Ending) {
	t.now = now
	h := t.subjects[subject]
	if h == nil || !h.open() {
		return
	}
	h.timers = slices.DeleteFunc(h.timers, func(timer *Timer) bool {
		if timer.State == model.Firing {
			h.retire(now, timer)
		}
		return timer.State == model.Firing
	})
	t.close(now, h, how)
	if len(h.timers) == 0 {
		t.drop(h)
	}
}

// Adopt takes on findings that another replica has told of. They are unknown
// until they are judged here, so only a real verdict resolves them.
func (t *Tracker) Adopt(now time.Time, incidents []model.Incident) {
	for i := range incidents {
		h := t.subjects[incidents[i].Subject]
		if h == nil {
			h = t.begin(incidents[i].Subject)
		}
		t.note(h, h.adopt(now, &incidents[i]))
		if len(h.timers) == 0 {
			t.drop(h)
		}
	}
}

func (t *Tracker) begin(subject model.Subject) *history {
	h := &history{subject: subject}
	t.subjects[subject], t.order = h, nil
	return h
}

func (t *Tracker) drop(h *history) {
	delete(t.subjects, h.subject)
	t.order = nil
	t.note(h, turned)
}

func (t *Tracker) close(now time.Time, h *history, how model.Ending) {
	incident := h.build()
	incident.Closed, incident.Ending, incident.Severity = now, how, h.Worst
	t.closed = append(t.closed, *incident)
	h.Episode = Episode{}
	t.note(h, turned)
}

// note drops the caches that a change has spoiled.
func (t *Tracker) note(h *history, c change) {
	if c&shows != 0 {
		t.changed = true
		h.incident, t.findings, t.incidents = nil, nil, nil
	}
	if c&saves != 0 {
		t.timersOn = true
		h.saved, t.saved = nil, nil
	}
}
