package topology

import "github.com/thumper/thumper/model"

// PolicyAppliesTo reports whether a policy applies to queues of a type, if its pattern matches them.
func PolicyAppliesTo(p *model.Policy, t model.QueueType, version model.Version) bool {
	var s policySet
	s.add(p, version)
	return s.all[0].applies&kindOf(t) != 0
}
