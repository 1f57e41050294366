package audit

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// policyUse says which policies apply in a vhost. It includes the queues that are not watched.
type policyUse struct {
	// queues counts the queues under each policy, by its name.
	queues map[string]int
	types  []model.QueueType
	// incomplete means that some queue's policy is not known.
	incomplete bool
}

// offerSharedPolicy records that the queue's current policy may get the new definition,
// if all the queues under it need that.
func (a *auditor) offerSharedPolicy(change *model.Change, old *model.Policy, definition model.Table) {
	if a.policyUse == nil {
		a.countPolicyUse()
	}
	use := a.policyUse[old.Vhost]
	if use == nil || use.incomplete {
		return
	}
	changed := *old
	changed.Definition = definition
	if isPrintable(old.Name) && isPrintable(old.Pattern) && a.keepsItsQueues(old, &changed, use.types) {
		shared := change.Policy
		shared.Name, shared.Pattern, shared.Priority = old.Name, old.Pattern, old.Priority
		shared.ApplyTo = cmp.Or(old.ApplyTo, "all")
		change.Shared, change.SharedBy = shared, use.queues[old.Name]
	}
}

// keepsItsQueues reports whether the changed policy applies to the same queues. The broker skips a policy with a key
// that a queue's type does not support. So a new key can exclude a type, and a removed key can include one.
func (a *auditor) keepsItsQueues(old, changed *model.Policy, existing []model.QueueType) bool {
	for _, t := range []model.QueueType{model.Classic, model.Quorum, model.Stream} {
		before, after := topology.PolicyAppliesTo(old, t, a.version), topology.PolicyAppliesTo(changed, t, a.version)
		if before && !after || after && !before && slices.Contains(existing, t) {
			return false
		}
	}
	return true
}

func (a *auditor) countPolicyUse() {
	a.policyUse = map[string]*policyUse{}
	profiles := a.Inventory.Profiles
	for i := range a.Snapshot.Queues {
		q := &a.Snapshot.Queues[i]
		for len(profiles) > 0 && profiles[0].ID.Compare(q.ID) < 0 {
			profiles = profiles[1:]
		}
		use := a.policyUse[q.ID.Vhost]
		if use == nil {
			use = &policyUse{queues: map[string]int{}}
			a.policyUse[q.ID.Vhost] = use
		}
		name := q.Policy
		if len(profiles) > 0 && profiles[0].ID == q.ID {
			name = model.Maybe[string]{Known: profiles[0].Resolved}
			if p := profiles[0].AppliedPolicy; p != nil {
				name.Value = p.Name
			}
		}
		use.queues[name.Value]++
		use.incomplete = use.incomplete || !name.Known
		if !slices.Contains(use.types, q.Type) {
			use.types = append(use.types, q.Type)
		}
	}
}
