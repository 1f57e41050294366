package tracker

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/model"
)

const (
	// baselinesKind marks the saved record that holds a cluster's baselines.
	baselinesKind model.SubjectKind = "baselines"
	// leftoverGrowth is the factor by which a leftover without a contract must grow to be a new problem.
	leftoverGrowth = 10
)

// MarkSwept records that a whole sweep has been judged, with the topology. On a first start, that ends the first sweep.
func (t *Tracker) MarkSwept() { t.swept = true }

// Swept reports whether this process has judged a whole sweep.
func (t *Tracker) Swept() bool { return t.swept }

// SetBaselines replaces the baselines that are saved with the timers. The list must not change afterwards.
func (t *Tracker) SetBaselines(cluster string, baselines []model.Baseline) {
	t.baselines, t.saved = nil, nil
	t.changes |= persistent
	if len(baselines) > 0 {
		t.baselines = &SavedSubject{Subject: model.Subject{Kind: baselinesKind, Cluster: cluster}, Baselines: baselines}
	}
}

// Baselines returns what was last passed to SetBaselines.
func (s State) Baselines() []model.Baseline {
	for _, stored := range s.Subjects {
		if stored.Subject.Kind == baselinesKind {
			return stored.Baselines
		}
	}
	return nil
}

// startsAsLeftover decides for a new finding. The scope knows which messages are old. Without a contract, any breach
// at the first sweep is a leftover too, and so is a later wait: messages that nobody consumes always breach that.
func (s *subjectState) startsAsLeftover(f *model.Finding, scope model.Scope, firstSweep bool) bool {
	switch {
	case scope.Leftover(f):
		return true
	case !f.Uncovered || f.Rule == model.MessagesLost || !f.LastArrival.IsZero():
		return false
	}
	return firstSweep || f.Rule == model.Wait && slices.ContainsFunc(s.timers, (*Timer).uncoveredLeftover)
}

func (t *Timer) uncoveredLeftover() bool { return t.Leftover && t.Uncovered }

// checkLeftover clears the flag for good if f, the next breach, shows a new problem.
func (t *Timer) checkLeftover(f *model.Finding, scope model.Scope) change {
	if !t.Leftover {
		return 0
	}
	t.Lowest = max(min(cmp.Or(t.Lowest, t.Value), f.Value), 1)
	switch {
	case !f.Uncovered:
		t.Leftover = scope.Leftover(f)
	case f.Severity.Rank() > t.Severity.Rank():
		t.Leftover = false
	case f.Rule == model.DeadLetters:
		t.Leftover = scope.Leftover(f) || f.LastArrival.IsZero() && f.Value == t.Value
	case f.Unit == model.Messages:
		t.Leftover = f.Value < leftoverGrowth*t.Lowest
	}
	if t.Leftover {
		return 0
	}
	return both
}

// clearLeftoversOnNewRule ends the leftovers without a contract once the subject has a new problem.
func (s *subjectState) clearLeftoversOnNewRule() (c change) {
	isNew := func(t *Timer) bool { return t.firing() && !t.Leftover }
	if !slices.ContainsFunc(s.timers, (*Timer).uncoveredLeftover) || !slices.ContainsFunc(s.timers, isNew) {
		return 0
	}
	for _, t := range s.timers {
		t.Leftover = t.Leftover && !t.Uncovered
	}
	return both
}

// keepLeftoversOf is for a replica that took its own start for the first one. What
// it found then may be newer than the leader's first sweep, so the leader's state decides.
func (t *Tracker) keepLeftoversOf(leader State) {
	saved := make(map[model.Subject][]Timer, len(leader.Subjects))
	for _, stored := range leader.Subjects {
		saved[stored.Subject] = stored.Timers
	}
	for _, s := range t.subjects {
		for _, own := range s.timers {
			same := func(other Timer) bool { return other.Leftover && CompareBreach(&other.Finding, &own.Finding) == 0 }
			// The scope decides on the others at their next breach, from the leader's baselines.
			if own.uncoveredLeftover() && !slices.ContainsFunc(saved[s.subject], same) {
				own.Leftover = false
				t.markChanged(s, both)
			}
		}
	}
}
