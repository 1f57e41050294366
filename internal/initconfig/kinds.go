package initconfig

import (
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/frameworks"
)

// kind selects the keys of a queue's contract in the template. It is one of these, or a framework's name.
type kind string

const (
	plain kind = ""
	// deadLetter queues get a contract only if they cannot inherit one from a single work queue.
	deadLetter kind = "dead-letter"
	// temporary queues are deleted and declared again, so no contract may name one exactly.
	temporary kind = "temporary"
)

type queue struct {
	name string
	kind kind
	// drops are the causes of loss that its settings allow.
	drops []model.LossCause
}

// vhost holds the queues that need a contract, sorted by name, and the dead-letter queues that may need one.
type vhost struct {
	name   string
	queues []queue
	dlqs   []*model.Profile
}

// classify finds the kind of each queue. The profiles must be sorted by ID.
func classify(profiles []*model.Profile) (vhosts []vhost) {
	for _, p := range profiles {
		k, needsContract := kindOf(p)
		if !needsContract {
			continue
		}
		if len(vhosts) == 0 || vhosts[len(vhosts)-1].name != p.ID.Vhost {
			vhosts = append(vhosts, vhost{name: p.ID.Vhost})
		}
		last := &vhosts[len(vhosts)-1]
		if k == deadLetter {
			last.dlqs = append(last.dlqs, p)
		} else {
			last.queues = append(last.queues, queue{p.ID.Name, k, declaredDrops(p)})
		}
	}
	return vhosts
}

// kindOf returns false for a queue that needs no contract.
func kindOf(p *model.Profile) (kind, bool) {
	f := frameworks.Named(p.Framework)
	switch {
	case p.Role == model.RetryRole:
		return plain, false
	case p.AutoDelete || p.Effective.Expires.Known:
		return temporary, p.Role != model.DeadLetterRole
	case p.Role == model.DeadLetterRole:
		return deadLetter, true
	case f != nil && f.FailuresGoTo != "" && p.Role == model.WorkRole && !p.Effective.DeadLetterExchange.Known:
		return kind(f.Name), true
	}
	return plain, true
}

// Framework is nil unless the contract is for a framework that needs keys of its own.
func (c *contract) Framework() *frameworks.Framework { return frameworks.Named(string(c.Kind)) }
