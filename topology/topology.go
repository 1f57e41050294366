// Package topology resolves a cluster's declarations, policies, bindings and contracts into each queue's effective
// settings, dead-letter route, role and owner. It follows the broker's rules, and answers "unknown" where they cannot
// be applied. It does no I/O, and the order of its input does not affect the result.
package topology

import (
	"cmp"

	"github.com/thumper/thumper/model"
)

// Input is what is known about one cluster.
type Input struct {
	Cluster string
	// Version is the broker's version, or the target of an upgrade. If it is unknown, defaultVersion is used.
	Version model.Version
	Queues  []model.Queue
	// Topology is nil until it has been read.
	Topology  *model.Topology
	Contracts model.Contracts
	// Usage says what clients have ever done with a queue. If it is nil, the queue's statistics say that.
	Usage func(*model.Queue) model.Usage
}

// defaultVersion is the newest version whose behaviour is modelled.
var defaultVersion = model.Version{Major: 4, Minor: 2}

// VersionOrDefault returns v, or the newest modelled version if v is unknown.
func VersionOrDefault(v model.Version) model.Version { return cmp.Or(v, defaultVersion) }

// Resolve builds a profile for every watched queue. It does not change its input. Profiles may share slices, so
// callers must not change them.
func Resolve(in Input) *model.Inventory {
	defaults := cmp.Or(in.Contracts.Defaults, new(model.TierContract(model.StandardTier)))
	g := newGraph(in)
	contracts := newMatcher(in.Cluster, in.Contracts.List, defaults)
	inventory := &model.Inventory{
		Cluster: in.Cluster, Version: in.Version, Defaults: defaults, Router: g,
		Profiles: make([]*model.Profile, 0, len(in.Queues)),
	}
	settings := settingsCache{}
	for _, v := range g.inOrder {
		for _, q := range v.queues {
			q.Subject = model.Subject{Kind: model.QueueSubject, Cluster: in.Cluster, Vhost: v.name, Name: q.ID.Name}
			contracts.assign(q)
			q.Effective = settings.effective(v.applyPolicies(q), g.version)
			if q.watched {
				inventory.Profiles = append(inventory.Profiles, &q.Profile)
			}
		}
		v.assignHints()
		v.recognizeFrameworks()
		traced := v.traceDeadLetters()
		routes := traced.routes
		v.assignRoles(routes)
		v.linkSourceQueues(routes, defaults)
		linkStreamSources(routes)
		v.refuseUnsafeTaps(routes)
		traced.findCycles()
		v.release()
	}
	contracts.reportUnused(inventory)
	return inventory
}
