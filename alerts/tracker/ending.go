package tracker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// maxEnded limits the ended findings that an incident keeps.
const maxEnded = 50

// recordBreach keeps what the scope needs to explain the end of the breach.
func (t *Timer) recordBreach(scope model.Scope) (c change) {
	before := t.Breach
	t.Breach = scope.RecordBreach(&t.Finding, before)
	if !maps.Equal(before.Limits, t.Breach.Limits) {
		return persistent
	}
	return 0
}

// observeClear takes a verdict without a breach for a firing finding. It reports whether the finding has ended, and
// whether that is because it is out of scope. Such a finding ends at once, since no verdict will show a recovery.
func (t *Timer) observeClear(now time.Time, j *model.Judgement, scope model.Scope) (ended, outOfScope bool, c change) {
	ending, stuck := scope.FindingEnding(&t.Finding, t.Breach), j.Stuck.Has(t.Rule)
	if stuck && t.breaching() && ending == "" {
		_, c = t.observeKnown(now, j.StaleAfter)
		return false, false, c
	}
	ended, c = t.observeOK(now, j.StaleAfter)
	known := t.updateOutcome(now, scope, ending)
	outOfScope = t.Expected.Ending == model.Deleted || t.Expected.Ending == model.Unwatched || ending != ""
	if known && (outOfScope || ended && !stuck) {
		return true, outOfScope, both
	}
	return false, outOfScope, c
}

// updateOutcome adds what the scope says now to the expected outcome, and reports whether that is complete.
// The outcome only gets worse, because the evidence for it can be gone before the finding ends.
func (t *Timer) updateOutcome(now time.Time, scope model.Scope, ending model.Ending) (known bool) {
	if t.Cleared.IsZero() {
		t.Cleared = now
	}
	outcome, known := scope.MessageOutcome(&t.TrackedFinding, t.Breach, t.Cleared)
	t.Expected = t.Expected.Worse(outcome).Worse(model.Outcome{Ending: ending})
	return known
}

// addEnded keeps an ended finding with its incident. Saved states share Ended, so it is never changed in place.
func (s *subjectState) addEnded(now time.Time, t *Timer) {
	ended := t.TrackedFinding
	ended.End(now, model.Outcome{Ending: model.Recovered}.Worse(t.Expected))
	s.Ended = slices.Concat([]model.TrackedFinding{ended}, s.Ended)
	if len(s.Ended) <= maxEnded {
		return
	}
	// The oldest of those with the best ending goes, so that the incident's ending stays true.
	drop := len(s.Ended) - 1
	for i := drop; i > 0; i-- {
		if s.Ended[i].Ending.Rank() < s.Ended[drop].Ending.Rank() {
			drop = i
		}
	}
	s.Ended = slices.Delete(s.Ended, drop, drop+1)
}

// removeReplaced removes the ended findings that t continues. t takes over their first evidence and their peak.
func (s *subjectState) removeReplaced(t *Timer) {
	if !slices.ContainsFunc(s.Ended, t.replaces) {
		return
	}
	for _, ended := range s.Ended {
		if !t.replaces(ended) {
			continue
		}
		if began := cmp.Or(ended.Began, ended.Since); began.Before(t.Began) {
			t.Began = began
		}
		if ended.Unit == t.Unit && ended.Peak > t.Peak {
			t.Peak, t.PeakSummary = ended.Peak, ended.Summary
		}
	}
	s.Ended = slices.DeleteFunc(slices.Clone(s.Ended), t.replaces)
}

// replaces reports whether t takes the place of an ended finding. One whose messages
// were lost or discarded stays, unless the count of t may include them.
func (t *Timer) replaces(ended model.TrackedFinding) bool {
	switch {
	case CompareFinding(&ended.Finding, &t.Finding) != 0:
		return false
	case t.Rule == model.MessagesLost:
		// With a max_lost above 0, the rule adds up the losses of a longer time.
		return t.Value > ended.Peak && (t.Limit.Value > 0 || t.From.Before(ended.To))
	}
	return ended.Ending != model.Lost && ended.Ending != model.Discarded
}

// endEarlierLoss ends t, and reports true, if f is a later loss whose count does not include that of t.
func (s *subjectState) endEarlierLoss(now time.Time, t *Timer, f *model.Finding) bool {
	if f.Rule != model.MessagesLost || !t.firing() || t.matched || t.To.IsZero() || !f.From.After(t.To) {
		return false
	}
	s.addEnded(now, t)
	s.timers = slices.DeleteFunc(s.timers, func(other *Timer) bool { return other == t })
	return true
}

// hasLoss reports whether a finding of the open incident has ended as lost.
func (s *subjectState) hasLoss() bool {
	return slices.ContainsFunc(s.Ended, func(f model.TrackedFinding) bool { return f.Ending == model.Lost })
}
