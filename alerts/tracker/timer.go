package tracker

import (
	"cmp"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

// change says what an update affects: what readers see, what the ledger stores, both or neither.
type change uint8

const (
	visible change = 1 << iota
	persistent
	both = visible | persistent
)

// saveValuesPeriod is how often a finding is saved when only its numbers change.
const saveValuesPeriod = time.Minute

// maxBridgedGap is the longest time between two breaches that counts, although polls failed in it.
const maxBridgedGap = time.Minute

// Timer is a finding with the time for which it has been watched. That time counts
// towards For while it is pending, and towards ResolveAfter while it is clearing.
type Timer struct {
	model.TrackedFinding
	Watched time.Duration `json:"watched_ns,omitempty"`
	// Breach is the scope's record of the latest breach.
	Breach model.BreachRecord `json:"breach,omitzero"`
	// Cleared is when it began to clear, and Expected is how it would end now. A breach resets both.
	Cleared  time.Time     `json:"cleared,omitzero"`
	Expected model.Outcome `json:"expected,omitzero"`
	// Lowest is the lowest value that it has had as a leftover, and at least 1.
	Lowest float64 `json:"lowest,omitempty"`

	// judgedAt is the time of the latest verdict.
	// breachedAt is that of the latest breach. Both are zero after a restart, and breachedAt after a stop.
	judgedAt, breachedAt time.Time
	savedAt              time.Time
	// matched marks the timers for which the current judgement has a breach.
	matched bool
}

func startTimer(now time.Time, f *model.Finding) *Timer {
	tracked := model.TrackedFinding{Finding: *f, State: model.Pending, Since: now.Add(-f.Overdue), Peak: f.Value}
	t := &Timer{TrackedFinding: tracked, judgedAt: now, breachedAt: now, savedAt: now}
	t.recordEvidence(now, f)
	t.advance()
	return t
}

// advance fires a pending timer that has waited long enough.
func (t *Timer) advance() change {
	if max(t.Watched, t.Overdue) < t.For {
		return persistent
	}
	t.fire()
	return both
}

func (t *Timer) fire() { t.State, t.Watched = model.Firing, 0 }

// recordEvidence takes f as the latest breach, and updates the peak and the times of the evidence.
func (t *Timer) recordEvidence(now time.Time, f *model.Finding) (c change) {
	switch {
	case f.Unit != t.Unit || f.Value >= t.Peak:
		// These are few, and their count is what the owner must know. Other peaks are saved with the other numbers.
		if f.Value > t.Peak && (f.Rule == model.DeadLetters || f.Rule == model.MessagesLost) {
			c = persistent
		}
		t.Peak, t.PeakSummary = f.Value, ""
	case t.Value >= t.Peak:
		t.PeakSummary, c = t.Summary, persistent
	}
	t.Finding, t.Began, t.LastSeen = *f, cmp.Or(t.Began, t.Since), cmp.Or(f.To, now.Add(-f.Delay))
	restarted := f.OwnClock && !t.firing() // the rule's own clock may have started again
	if !f.From.IsZero() && (restarted || f.From.Before(t.Began)) {
		t.Began = f.From
	}
	return c
}

func (t *Timer) firing() bool { return t.State == model.Firing }

func (t *Timer) breaching() bool { return t.firing() && !t.Clearing }

// toSave returns what the ledger stores. A steady finding is not saved again, so one that is in breach
// is saved without LastSeen. If the process dies, the first ok verdict after that stands in for it.
func (t *Timer) toSave() Timer {
	saved := Timer{
		TrackedFinding: t.TrackedFinding, Watched: t.Watched, Breach: t.Breach, Cleared: t.Cleared, Expected: t.Expected,
		Lowest: t.Lowest,
	}
	saved.Breach.Counter = model.Count{}
	if t.breaching() && !t.breachedAt.IsZero() && t.To.IsZero() {
		saved.LastSeen = time.Time{}
	}
	return saved
}

// unknownIn reports whether j cannot say if the breach continues.
func (t *Timer) unknownIn(j *model.Judgement) bool {
	return j.Unknown.Has(t.Rule) || j.Partial.Has(t.Rule) && t.breachedAt.Before(j.ValidSince)
}

// observeKnown records a known verdict, and returns the watched time since the previous one.
func (t *Timer) observeKnown(now time.Time, staleAfter time.Duration) (gap time.Duration, c change) {
	if !t.judgedAt.IsZero() {
		gap = now.Sub(t.judgedAt)
	}
	if gap < 0 || staleAfter > 0 && gap > staleAfter {
		gap = 0
	}
	if t.Unknown {
		c = visible
	}
	t.judgedAt, t.Unknown = now, false
	return gap, c
}

func (t *Timer) observeBreach(now time.Time, f *model.Finding, j *model.Judgement) change {
	staleAfter := j.StaleAfter
	if staleAfter > 0 {
		staleAfter = max(staleAfter, maxBridgedGap)
	}
	gap, c := t.observeKnown(now, staleAfter)
	if !sameContent(&t.Finding, f) {
		c |= visible
		routingChanged := t.Owner != f.Owner || t.Severity != f.Severity || t.NotifyOff != f.NotifyOff
		if routingChanged || clock.Elapsed(now, t.savedAt, saveValuesPeriod) {
			c, t.savedAt = both, now
		}
	}
	if t.breachedAt.IsZero() { // the LastSeen that the last process saved is out of date now
		c |= persistent
	}
	c |= t.recordEvidence(now, f)
	t.breachedAt = now
	switch {
	case t.Clearing:
		t.Clearing, t.Watched, t.Cleared, t.Expected = false, 0, time.Time{}, model.Outcome{}
		return both
	case t.firing():
		return c
	}
	t.Watched += gap
	if f.OwnClock {
		t.Watched = 0
	}
	return c | t.advance()
}

// observeOK reports whether a firing finding has been ok for long enough. The first ok only starts the clearing.
func (t *Timer) observeOK(now time.Time, staleAfter time.Duration) (ended bool, c change) {
	gap, c := t.observeKnown(now, staleAfter)
	if !t.Clearing {
		t.Clearing, t.LastSeen = true, cmp.Or(t.LastSeen, now)
		return false, both
	}
	t.Watched += gap
	return t.Watched >= t.ResolveAfter, c | persistent
}

func (t *Timer) observeUnknown() change {
	if t.Unknown {
		return 0
	}
	t.Unknown = true
	return visible
}
