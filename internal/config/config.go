// Package config turns the files that users write into a validated Config,
// and notices when they change.
package config

import "github.com/thumper/thumper/model"

// Config is a whole, valid configuration, with every default filled in and every secret read.
type Config struct {
	Clusters  []model.Cluster
	Apps      []model.App
	Contracts model.Contracts
	// Routing always holds the default owner.
	Routing model.Routing
	// APIToken reaches every owner's incidents.
	APIToken model.Secret
	// Postgres is the connection string of a ledger that replicas share.
	Postgres model.Secret
	Series   Series
	// Files are all that were read: the config, its includes, secrets and certificates.
	Files []string
	// Notes tell of what is valid, but may not be what was meant.
	Notes []string

	inputs inputs
}

// Series limits the queues that get series of their own. A queue with a
// finding always does, and every queue is judged.
type Series struct {
	// ContractedOnly leaves out the queues that no contract covers.
	ContractedOnly bool
	// MaxQueues bounds each cluster's queues, keeping the strictest tiers.
	MaxQueues model.Count
}
