package topology

import "github.com/thumper/thumper/model"

// PolicyAppliesTo reports whether a policy applies to queues of a type, if its pattern matches them.
func PolicyAppliesTo(p *model.Policy, t model.QueueType, version model.Version) bool {
	return appliesTo(p, version)&kindOf(t) != 0
}

func appliesTo(p *model.Policy, version model.Version) kinds {
	applies := applyTo[p.ApplyTo]
	for key := range p.Definition {
		applies &^= unsupportedBy(key, version)
	}
	return applies
}
