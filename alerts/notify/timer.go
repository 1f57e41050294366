package notify

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

// change says who must hear of an update: readers, the ledger, both or neither.
type change uint8

const (
	shows change = 1 << iota
	saves
	turned = shows | saves
)

// saveNumbers is how often the numbers of a finding that merely goes on firing are saved.
const saveNumbers = time.Minute

// Timer is a finding with the watched time that it has gathered: towards For
// while it is pending, and towards ResolveAfter while it is clearing.
type Timer struct {
	model.TrackedFinding
	Watched time.Duration `json:"watched_ns,omitempty"`

	// verdict is when the latest verdict came; zero if it was unknown or before a restart.
	verdict time.Time
	savedAt time.Time
	// listed marks the timers that the judgement at hand has a breach for.
	listed bool
}

func startTimer(now time.Time, f *model.Finding) *Timer {
	t := &Timer{TrackedFinding: model.TrackedFinding{Finding: *f, State: model.Pending, Since: now, Peak: f.Value}, verdict: now, savedAt: now}
	if f.For <= 0 {
		t.fire()
	}
	return t
}

func (t *Timer) fire() { t.State, t.Watched = model.Firing, 0 }

// known notes a known verdict, and returns the watched time since the one before.
func (t *Timer) known(now time.Time, staleAfter time.Duration) (gap time.Duration, c change) {
	if !t.verdict.IsZero() {
		gap = now.Sub(t.verdict)
	}
	if gap < 0 || staleAfter > 0 && gap > staleAfter {
		gap = 0
	}
	if t.Unknown {
		c = shows
	}
	t.verdict, t.Unknown = now, false
	return gap, c
}

func (t *Timer) breach(now time.Time, f *model.Finding, staleAfter time.Duration) change {
	gap, c := t.known(now, staleAfter)
	if !readsTheSame(&t.Finding, f) {
		c |= shows
		if t.Owner != f.Owner || t.Severity != f.Severity || past(now, t.savedAt, saveNumbers) {
			c, t.savedAt = turned, now
		}
	}
	t.Finding, t.Peak = *f, max(t.Peak, f.Value)
	switch {
	case t.Clearing:
		t.Clearing, t.Watched = false, 0
		return turned
	case t.State == model.Firing:
		return c
	}
	t.Watched += gap
	if t.Watched >= t.For {
		t.fire()
		return turned
	}
	return c | saves
}

// ok reports whether the finding is over. The first ok verdict only starts it clearing.
func (t *Timer) ok(now time.Time, staleAfter time.Duration) (over bool, c change) {
	gap, c := t.known(now, staleAfter)
	switch {
	case t.State == model.Pending:
		return true, turned
	case !t.Clearing:
		t.Clearing = true
		return false, turned
	}
	t.Watched += gap
	if t.Watched >= t.ResolveAfter {
		return true, turned
	}
	return false, c | saves
}

func (t *Timer) lose() change {
	if t.Unknown {
		return 0
	}
	t.verdict, t.Unknown = time.Time{}, true
	return shows
}

// finite returns f, or a copy without numbers that JSON cannot hold, which would keep it out of the ledger.
func finite(f *model.Finding) *model.Finding {
	odd := func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }
	if !odd(f.Value) && !odd(f.Limit.Value) && !slices.ContainsFunc(f.Trend, func(x float32) bool { return odd(float64(x)) }) {
		return f
	}
	f = new(*f)
	f.Trend = nil
	if odd(f.Value) || odd(f.Limit.Value) {
		f.Value, f.Limit, f.Unit = 0, model.Maybe[float64]{}, ""
	}
	return f
}

// compareBreach orders one subject's findings by what is in breach, whoever owns it.
func compareBreach(a, b *model.Finding) int {
	if a.Rule != b.Rule {
		return cmp.Compare(a.Rule, b.Rule)
	}
	return cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Queue, b.Queue),
		strings.Compare(a.Node, b.Node), strings.Compare(a.Part, b.Part))
}

// compareFinding orders one subject's findings by their identity.
func compareFinding(a, b *model.Finding) int {
	return cmp.Or(compareBreach(a, b), strings.Compare(a.Owner, b.Owner))
}

// readsTheSame reports whether a reader could not tell two versions of one finding apart.
func readsTheSame(a, b *model.Finding) bool {
	return a.Value == b.Value && a.Summary == b.Summary && a.Owner == b.Owner && a.Severity == b.Severity &&
		a.Cause == b.Cause && a.Fix == b.Fix && a.Command == b.Command && a.Runbook == b.Runbook &&
		a.Limit == b.Limit && a.Unit == b.Unit && a.For == b.For && a.ResolveAfter == b.ResolveAfter &&
		a.Uncovered == b.Uncovered && a.Host == b.Host && a.LastArrival.Equal(b.LastArrival) && slices.Equal(a.Trend, b.Trend)
}
