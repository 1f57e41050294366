package window

import (
	"cmp"
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// Group is a queue subject: a work queue with its retry and dead-letter queues.
type Group struct {
	Subject model.Subject
	Queues  []*Queue
	// Path is the audit's result for no-dead-letter-path. It is nil unless a path of the group has worked before.
	Path         *model.Judgement
	auditUnknown model.RuleSet
}

// Queue finds a queue, or returns nil.
func (w *Window) Queue(id model.QueueID) *Queue { return w.byID[id] }

// sameDeclarations reports whether only numbers changed between two sweeps.
func sameDeclarations(a, b *model.Snapshot) bool {
	sameVhost := func(x, y model.Vhost) bool { return x.Name == y.Name && (x.Problem == nil) == (y.Problem == nil) }
	return a.Broker.Version == b.Broker.Version && slices.EqualFunc(a.Vhosts, b.Vhosts, sameVhost) &&
		slices.EqualFunc(a.Queues, b.Queues, func(x, y model.Queue) bool { return x.Same(y.Declaration) })
}

// resolve works out the roles, owners and routes again.
func (w *Window) resolve() Change {
	if w.Snapshot == nil {
		return Change{}
	}
	w.Inventory, w.topologyWaits = w.inventoryOf(w.Snapshot.Queues, w.Topology), false
	for _, q := range w.Queues {
		if w.Hidden(q.ID.Vhost) && w.Inventory.Profile(q.ID) == nil {
			w.saved[q.ID] = q.progress() // the queue is hidden, not deleted
		}
	}
	w.regroup(w.Inventory.Profiles)
	w.probed = slices.DeleteFunc(w.probed, func(q *Queue) bool { return w.byID[q.ID] != q })
	w.listTapped()
	w.findMissing()
	w.findUnroutableLimits()
	w.Plan = topology.Plan(w.Inventory)
	if !w.hasProbes() {
		w.probeSource = Source{} // nothing is probed, so it is no failure that no probe arrives
	}
	return Change{Inventory: true}
}

func (w *Window) inventoryOf(queues []model.Queue, t *model.Topology) *model.Inventory {
	return topology.Resolve(topology.Input{
		Cluster: w.Cluster.Name, Version: cmp.Or(w.TargetVersion, w.Snapshot.Broker.Version),
		Queues: queues, Topology: t, Contracts: w.Contracts, Usage: w.usageOf,
	})
}

// regroup keeps each queue that still exists, with its history, and puts all queues into groups again.
func (w *Window) regroup(profiles []*model.Profile) {
	old := w.Queues
	for _, q := range old {
		clear(q.Group.Queues)
		*q.Group = Group{Subject: q.Group.Subject, Queues: q.Group.Queues[:0]}
	}
	w.Queues = make([]*Queue, 0, len(profiles))
	// Both lists are sorted by ID and mostly the same, so the map is only used for what differs.
	for _, profile := range profiles {
		for ; len(old) > 0 && old[0].ID.Compare(profile.ID) < 0; old = old[1:] {
			delete(w.byID, old[0].ID)
			w.observeDeletion(old[0])
		}
		if len(old) > 0 && old[0].ID == profile.ID {
			w.addQueue(old[0], profile)
			old = old[1:]
		} else {
			w.addQueue(w.newQueue(profile.ID), profile)
		}
	}
	for _, q := range old {
		delete(w.byID, q.ID)
		w.observeDeletion(q)
	}
	maps.DeleteFunc(w.Groups, func(_ model.Subject, g *Group) bool { return len(g.Queues) == 0 })
}

func (w *Window) addQueue(q *Queue, profile *model.Profile) {
	if q.Profile != nil && q.Resolved && (q.Role != profile.Role || q.HoldsMessages() != profile.HoldsMessages()) {
		q.roleChangeSweep, q.Progress = w.sweeps+1, Progress{}
		q.invalidate(w.Now)
	}
	q.Profile, q.WasBound = profile, q.WasBound || len(profile.Bindings) > 0
	q.usage |= profile.Usage
	// These two would become stale once the queue is no longer a DLQ, or has no tap.
	if q.Resolved && q.Role != model.DeadLetterRole {
		q.arrivals, q.arrived = nil, nil
		q.startedEmpty = q.startedEmpty && q.counters.published.total == 0 && depthOf(q.Latest) == 0
	}
	if q.Resolved && !q.WantsTap {
		q.Tap = nil
	}
	if q.Group == nil || q.Group.Subject != q.Subject {
		if w.Groups[q.Subject] == nil {
			w.Groups[q.Subject] = &Group{Subject: q.Subject}
		}
		q.Group = w.Groups[q.Subject]
	}
	q.Group.Queues = append(q.Group.Queues, q)
	w.Queues = append(w.Queues, q)
}

// RecordAudit stores the audit's judgement of the group, and which of its dead-letter paths have worked.
func (g *Group) RecordAudit(j *model.Judgement) {
	g.auditUnknown, g.Path = j.Unknown, nil
	path := model.Judgement{Unknown: j.Unknown & model.Rules(model.NoDeadLetterPath)}
	for _, q := range g.Queues {
		works := path.Unknown == 0 && len(q.DeadLetterQueues)+len(q.DeadLetterRoute.Queues) > 0
		for _, f := range j.Breaches {
			if f.Rule == model.NoDeadLetterPath && f.Queue == q.ID.Name {
				path.Breaches, works = append(path.Breaches, f), false
			}
		}
		q.PathWorked = q.PathWorked || works
	}
	if slices.ContainsFunc(g.Queues, func(q *Queue) bool { return q.PathWorked }) {
		g.Path = new(path)
	}
}
