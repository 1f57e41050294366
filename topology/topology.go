// Package topology understands how a cluster is wired. From declarations,
// policies, bindings and contracts it works out each queue's effective
// settings, dead-letter route, role and owner, as the broker would, and says
// "unknown" where that cannot be decided. It does no I/O, and the same input
// gives the same result in whatever order it is listed.
package topology

import (
	"github.com/thumper/thumper/model"
)

// Input is what is known about one cluster.
type Input struct {
	Cluster string
	// Version is the broker's, or the one that an upgrade aims for. Unknown means current.
	Version model.Version
	Queues  []model.Queue
	// Topology is nil until it has been seen.
	Topology  *model.Topology
	Contracts model.Contracts
}

// current is the newest version whose behaviour is modelled.
var current = model.Version{Major: 4, Minor: 2}

// VersionOrDefault returns the version whose behaviour to expect: v, or a current one if v is unknown.
func VersionOrDefault(v model.Version) model.Version {
	if v == (model.Version{}) {
		return current
	}
	return v
}

// Resolve profiles every watched queue. It does not change its input, and the
// result's slices may be shared between profiles, so nobody may change them.
func Resolve(in Input) *model.Inventory {
	defaults := in.Contracts.Defaults
	if defaults == nil {
		defaults = new(model.TierContract(model.StandardTier))
	}
	g := newGraph(in)
	contracts := newMatcher(in.Cluster, in.Contracts.List, defaults)
	estate := &model.Inventory{
		Cluster: in.Cluster, Version: in.Version, Defaults: defaults, Router: g,
		Profiles: make([]*model.Profile, 0, len(in.Queues)),
	}
	settings := newSettingsCache(VersionOrDefault(in.Version))
	for _, v := range g.inOrder {
		for _, q := range v.queues {
			q.Subject = model.Subject{Kind: model.QueueSubject, Cluster: in.Cluster, Vhost: v.name, Name: q.ID.Name}
			contracts.cover(q)
			v.applyPolicies(q, settings)
			if q.watched {
				estate.Profiles = append(estate.Profiles, &q.Profile)
			}
		}
		v.readNames()
		routes := v.traceDeadLetters()
		v.assignRoles(routes)
		v.linkFeeders(routes, defaults)
		v.vetTaps(routes)
		v.release()
	}
	contracts.account(estate)
	return estate
}
