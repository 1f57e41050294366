package model

import "slices"

// Inventory holds the profile of every watched queue of one cluster.
type Inventory struct {
	Cluster string
	Version Version
	// Profiles are sorted by ID. Skipped queues have none.
	Profiles []*Profile
	// Missing are the queues that a contract names without a glob, but which do not
	// exist. Their vhost is "" if the contract does not name exactly one.
	Missing []MissingQueue
	// Unmatched contracts match no queue here. Shadowed ones match some, but another contract wins each of them.
	Unmatched []*Contract
	Shadowed  []*Contract
	Defaults  *Contract
	Router    Router
}

// InventoryOf returns the cluster's inventory, or nil if no report has one.
func InventoryOf(reports []*Report, cluster string) *Inventory {
	for _, r := range reports {
		if r.Cluster == cluster {
			return r.Inventory
		}
	}
	return nil
}

// MissingQueue is a queue that should exist.
type MissingQueue struct {
	ID       QueueID
	Contract *Contract
}

// Profile finds a queue's profile, or nil.
func (inv *Inventory) Profile(id QueueID) *Profile {
	i, ok := slices.BinarySearchFunc(inv.Profiles, id, func(p *Profile, id QueueID) int { return p.ID.Compare(id) })
	if !ok {
		return nil
	}
	return inv.Profiles[i]
}
