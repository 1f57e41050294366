package tracker

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

// maxCauseDelay is how much later than its symptom a cause may be seen.
// A cluster needs up to a minute to notice a lost node.
const maxCauseDelay = time.Minute

var (
	causeRules    = model.Rules(model.MemoryAlarm, model.DiskAlarm, model.NodeDown, model.Partition)
	alarmSymptoms = model.Rules(model.BlockedConnections, model.SilentPublisher, model.ConfirmLatency,
		model.PublishFailures)
	// hostSymptoms are what a queue shows when its node is lost.
	hostSymptoms = model.Rules(model.QueueDown, model.QueueMissing, model.BindingLost, model.NoConsumers, model.Stalled,
		model.Backlog, model.Unacked, model.Wait, model.FallingBehind, model.QueueFull, model.SilentPublisher,
		model.StreamLag)
)

// cause is a finding that can explain others.
type cause struct {
	*Timer
	on *subjectState
}

// clusterWide reports whether the cause is a partition or a lost majority.
func (c cause) clusterWide() bool {
	return c.Rule == model.Partition || c.Rule == model.NodeDown && c.Severity == model.Critical
}

// rank is lowest for the cause that explains the most.
func (c cause) rank() int {
	switch {
	case c.Rule == model.Partition:
		return 0
	case c.clusterWide() && c.on.subject.Kind == model.ClusterSubject:
		return 1
	case c.clusterWide():
		return 2
	}
	return 3
}

func (c cause) explains(t *Timer) bool {
	switch {
	case c.State == model.Pending && c.Unknown, t.Leftover && !t.Uncovered:
		return false
	case t.Rule == model.NodeDown:
		// The first of two lost nodes may have been down for a long time.
		return c.clusterWide()
	case t.Since.Before(c.Since.Add(-maxCauseDelay)):
		return false
	case c.Rule == model.MemoryAlarm || c.Rule == model.DiskAlarm:
		return alarmSymptoms.Has(t.Rule)
	case t.Rule == model.Partition:
		return c.Rule == model.Partition
	case t.Rule == model.QueueDown:
		// A replicated queue loses a member even if its leader is on another node. The broker may name no node at all.
		unplaced := t.Host == "" && len(t.Members) == 0
		return c.Rule == model.Partition || unplaced || t.Host == c.Node || slices.Contains(t.Members, c.Node)
	}
	return hostSymptoms.Has(t.Rule) && t.Host != "" && (t.Host == c.Node || c.Node == "" && c.clusterWide())
}

// Fold decides which incidents are symptoms of another one, which can make a pending cause fire. It also
// drops incidents that closed a while ago. It reads all subjects, so call it once after a batch of observations.
func (t *Tracker) Fold() {
	for len(t.closed) > maxClosed || len(t.closed) > 0 && clock.Elapsed(t.now, t.closed[0].Closed, KeepClosed) {
		t.closed[0] = model.Incident{}
		t.closed, t.incidents = t.closed[1:], nil
	}
	if t.symptoms != nil {
		return
	}
	roots := t.rootCauses()
	symptoms := map[model.Subject][]model.Subject{}
	for _, s := range t.sortedSubjects() {
		root := roots[s]
		switch {
		case !s.open():
		case root != nil:
			symptoms[root.subject] = append(symptoms[root.subject], s.subject)
			if s.FoldedInto == nil || *s.FoldedInto != root.subject {
				s.FoldedInto = new(root.subject)
				t.markChanged(s, both)
			}
		case s.FoldedInto != nil && slices.ContainsFunc(s.timers, (*Timer).breaching):
			// Its cause has ended and it still breaches. A symptom that is clearing stays folded.
			s.FoldedInto = nil
			t.markChanged(s, both)
		}
	}
	t.symptoms, t.incidents = symptoms, nil
}

// causeMap gives the subject that each subject folds into, or nil.
type causeMap map[*subjectState]*subjectState

func (t *Tracker) rootCauses() causeMap {
	var causes []cause
	for _, s := range t.sortedSubjects() {
		for _, timer := range s.timers {
			if causeRules.Has(timer.Rule) {
				causes = append(causes, cause{timer, s})
			}
		}
	}
	if len(causes) == 0 {
		return nil
	}
	slices.SortStableFunc(causes, func(a, b cause) int { return cmp.Or(a.rank()-b.rank(), a.Since.Compare(b.Since)) })
	roots := causeMap{}
	// A cause folds only into one that is before it in the list, so there are no cycles.
	for i, c := range causes {
		if _, decided := roots[c.on]; !decided {
			roots[c.on] = t.foldSubject(c.on, causes[:i], roots)
		}
	}
	for _, s := range t.sortedSubjects() {
		if _, decided := roots[s]; !decided {
			roots[s] = t.foldSubject(s, causes, roots)
		}
	}
	return roots
}

// foldSubject returns the subject that s folds into, if causes explain all firing findings of s.
// A pending cause with a symptom fires at once. Otherwise nobody would be notified of the symptom
// until the cause fires, or they would be notified of the symptom without its cause.
func (t *Tracker) foldSubject(s *subjectState, causes []cause, roots causeMap) *subjectState {
	if s.hasLoss() { // its owner must hear of that, whatever caused it
		return nil
	}
	var first cause
	for _, timer := range s.timers {
		if !timer.firing() {
			continue
		}
		i := slices.IndexFunc(causes, func(c cause) bool { return c.Node == timer.Host && c.explains(timer) })
		if i < 0 {
			i = slices.IndexFunc(causes, func(c cause) bool { return c.explains(timer) })
		}
		if i < 0 {
			return nil
		}
		first = cmp.Or(first, causes[i])
	}
	if first.on == nil {
		return nil
	}
	if first.State == model.Pending {
		first.fire()
		first.on.addToIncident(t.now, first.Timer)
		t.markChanged(first.on, both)
		position := slices.IndexFunc(causes, func(c cause) bool { return c.on == first.on })
		roots[first.on] = t.foldSubject(first.on, causes[:position], roots)
	}
	return cmp.Or(roots[first.on], first.on)
}
