package collector

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
)

// changeFinder compares sweeps, to find the parts of the topology that must be read before the next pass.
type changeFinder struct {
	// compared is the snapshot that find saw last.
	compared *model.Snapshot
	// recheck are queues that may have been read between their declaration and their binding.
	recheck map[model.QueueID]bool
}

// find returns the parts that snapshot may have changed, and the queues that are read for the first time.
// Queues that do not outlive their clients come and go too often, and are left to the next pass.
func (f *changeFinder) find(
	snapshot *model.Snapshot, known *model.Topology,
) (parts management.Parts, added map[model.QueueID]bool) {
	if snapshot == f.compared || snapshot.Queues == nil { // Queues is nil before the first sweep.
		return parts, nil
	}
	added = map[model.QueueID]bool{}
	before := cmp.Or(f.compared, snapshot).Queues
	for i := range snapshot.Queues {
		q := &snapshot.Queues[i]
		for len(before) > 0 && before[0].ID.Compare(q.ID) < 0 {
			before = before[1:]
		}
		switch {
		case !q.Durable || q.Exclusive:
		case !known.Covers(q.ID) || len(before) == 0 || before[0].ID != q.ID:
			parts.AddQueue(q)
			added[q.ID] = true
		case f.recheck[q.ID] || redeclared(&before[0], q, known):
			parts.AddQueue(q)
		}
	}
	f.compared, f.recheck = snapshot, nil
	return parts, added
}

// recheckUnbound makes the next comparison include those of the added queues that have no binding yet.
func (f *changeFinder) recheckUnbound(added map[model.QueueID]bool, known *model.Topology) {
	if len(added) == 0 {
		return
	}
	f.recheck = added
	for _, b := range known.Bindings {
		if !b.ToExchange {
			delete(f.recheck, model.QueueID{Vhost: b.Vhost, Name: b.Destination})
		}
	}
}

// redeclared reports whether a queue's arguments or policies have changed.
func redeclared(before, now *model.Queue, known *model.Topology) bool {
	return before.Arguments != now.Arguments && *before.Arguments != *now.Arguments ||
		policyChanged(before.Policy, now.Policy, known.Policies) ||
		policyChanged(before.OperatorPolicy, now.OperatorPolicy, known.OperatorPolicies)
}

func policyChanged(before, now model.Maybe[string], known []model.Policy) bool {
	if before.Known || now.Value == "" {
		return now.Known && before.Known && now != before
	}
	// The name has only now arrived, with the queue's first statistics.
	return !slices.ContainsFunc(known, func(p model.Policy) bool { return p.Name == now.Value })
}
