package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// headStart is how long before its cause a symptom may be seen: a lost node
// takes the cluster up to a minute to notice.
const headStart = time.Minute

var (
	causeRules    = model.Rules(model.MemoryAlarm, model.DiskAlarm, model.NodeDown, model.Partition)
	alarmSymptoms = model.Rules(model.BlockedConnections, model.SilentPublisher, model.ConfirmLatency, model.PublishFailures)
	// hostSymptoms are what a queue shows when its node is lost.
	hostSymptoms = model.Rules(model.QueueDown, model.QueueMissing, model.BindingLost, model.NoConsumers, model.Stalled,
		model.Backlog, model.Unacked, model.Wait, model.FallingBehind, model.QueueFull, model.SilentPublisher)
)

// cause is a finding that can explain others.
type cause struct {
	*Timer
	of *history
}

// wide reports whether the whole cluster is in trouble: a partition, or a lost majority.
func (c cause) wide() bool {
	return c.Rule == model.Partition || c.Rule == model.NodeDown && c.Severity == model.Critical
}

// rank is lowest for the cause that explains the most.
func (c cause) rank() int {
	switch {
	case c.Rule == model.Partition:
		return 0
	case c.wide() && c.of.subject.Kind == model.ClusterSubject:
		return 1
	case c.wide():
		return 2
	}
	return 3
}

func (c cause) explains(t *Timer) bool {
	switch {
	case c.State == model.Pending && c.Unknown:
		return false
	case t.Rule == model.NodeDown:
		// The first of two lost nodes may have been down for long.
		return c.wide()
	case t.Since.Before(c.Since.Add(-headStart)):
		return false
	case c.Rule == model.MemoryAlarm || c.Rule == model.DiskAlarm:
		return alarmSymptoms.Has(t.Rule)
	case t.Rule == model.Partition:
		return c.Rule == model.Partition
	case t.Rule == model.QueueDown:
		// A replicated queue is short of members wherever its leader is.
		return true
	}
	return hostSymptoms.Has(t.Rule) && t.Host != "" && (t.Host == c.Node || c.Node == "" && c.wide())
}

// fold decides which incidents another one explains, and returns each cause's symptoms.
func (t *Tracker) fold() map[model.Subject][]model.Subject {
	causes := t.causes()
	into := map[*history]*history{}
	// A cause folds only into one ahead of it, so there are no circles.
	for i, c := range causes {
		if _, decided := into[c.of]; !decided {
			into[c.of] = t.explain(c.of, causes[:i], into)
		}
	}
	for _, h := range t.order {
		if _, decided := into[h]; !decided && len(causes) > 0 {
			into[h] = t.explain(h, causes, into)
		}
	}
	symptoms := map[model.Subject][]model.Subject{}
	for _, h := range t.order {
		switch root := into[h]; {
		case !h.open():
		case root != nil:
			symptoms[root.subject] = append(symptoms[root.subject], h.subject)
			if h.FoldedInto == nil || *h.FoldedInto != root.subject {
				h.FoldedInto = new(root.subject)
				t.note(h, turned)
			}
		case h.FoldedInto != nil && h.breaching():
			// It has outlived its cause. One that is clearing is merely the last to go.
			h.FoldedInto = nil
			t.note(h, turned)
		}
	}
	return symptoms
}

func (t *Tracker) causes() (causes []cause) {
	for _, h := range t.order {
		for _, timer := range h.timers {
			if causeRules.Has(timer.Rule) {
				causes = append(causes, cause{timer, h})
			}
		}
	}
	slices.SortStableFunc(causes, func(a, b cause) int { return cmp.Or(a.rank()-b.rank(), a.Since.Compare(b.Since)) })
	return causes
}

// explain returns the incident that h folds into, if causes explain all that
// fires on h. A pending cause that has done harm fires at once: waiting out its
// timer would hide the symptom, and telling the symptom would hide the cause.
func (t *Tracker) explain(h *history, causes []cause, into map[*history]*history) *history {
	var first cause
	for _, timer := range h.timers {
		if timer.State != model.Firing {
			continue
		}
		i := slices.IndexFunc(causes, func(c cause) bool { return c.Node == timer.Host && c.explains(timer) })
		if i < 0 {
			i = slices.IndexFunc(causes, func(c cause) bool { return c.explains(timer) })
		}
		if i < 0 {
			return nil
		}
		if first.of == nil {
			first = causes[i]
		}
	}
	if first.of == nil {
		return nil
	}
	if first.State == model.Pending {
		first.fire()
		first.of.join(t.now, first.Timer)
		t.note(first.of, turned)
		ahead := slices.IndexFunc(causes, func(c cause) bool { return c.of == first.of })
		into[first.of] = t.explain(first.of, causes[:ahead], into)
	}
	return cmp.Or(into[first.of], first.of)
}

func (h *history) breaching() bool {
	return slices.ContainsFunc(h.timers, func(t *Timer) bool { return t.State == model.Firing && !t.Clearing })
}
