package tracker

import (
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

	// judgedAt is the time of the latest verdict.
	// breachedAt is that of the latest breach. Both are zero after a restart.
	judgedAt, breachedAt time.Time
	savedAt              time.Time
	// matched marks the timers for which the current judgement has a breach.
	matched bool
}

func startTimer(now time.Time, f *model.Finding) *Timer {
	tracked := model.TrackedFinding{Finding: *f, State: model.Pending, Since: now.Add(-f.Overdue), Peak: f.Value}
	t := &Timer{TrackedFinding: tracked, judgedAt: now, breachedAt: now, savedAt: now}
	if f.Overdue >= f.For {
		t.fire()
	}
	return t
}

func (t *Timer) fire() { t.State, t.Watched = model.Firing, 0 }

func (t *Timer) firing() bool { return t.State == model.Firing }

func (t *Timer) breaching() bool { return t.firing() && !t.Clearing }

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

func (t *Timer) observeBreach(now time.Time, f *model.Finding, staleAfter time.Duration) change {
	if staleAfter > 0 {
		staleAfter = max(staleAfter, maxBridgedGap)
	}
	gap, c := t.observeKnown(now, staleAfter)
	if !sameContent(&t.Finding, f) {
		c |= visible
		if t.Owner != f.Owner || t.Severity != f.Severity || clock.Elapsed(now, t.savedAt, saveValuesPeriod) {
			c, t.savedAt = both, now
		}
	}
	t.Finding, t.Peak, t.breachedAt = *f, max(t.Peak, f.Value), now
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
	if max(t.Watched, f.Overdue) >= t.For {
		t.fire()
		return both
	}
	return c | persistent
}

// observeOK reports whether a firing finding has been ok for long enough. The first ok only starts the clearing.
func (t *Timer) observeOK(now time.Time, staleAfter time.Duration) (ended bool, c change) {
	gap, c := t.observeKnown(now, staleAfter)
	if !t.Clearing {
		t.Clearing = true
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
