// Package config reads and validates Thumper's settings, and watches their files for changes.
//
// sections.go declares every key. A load parses the YAML (yaml.go), merges it with
// the defaults, the THUMPER_* variables and the flags (layers.go), fills the sections
// (decode.go), and then builds the model from them (clusters.go, contracts.go and so on).
package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// Config is a complete, valid configuration, with every default filled in and every secret read.
type Config struct {
	// Path is the main file. It is empty if there is none.
	Path      string
	Clusters  []model.Cluster
	Apps      []model.App
	Contracts model.Contracts
	// Routing always holds the default owner.
	Routing model.Routing
	// APIToken gives access to every owner's incidents.
	APIToken model.Secret
	// Postgres is the connection string of a ledger that replicas share.
	Postgres model.Secret
	// PostgresSource is the variable, or the file and line, that sets Postgres.
	PostgresSource string
	History        model.HistoryLimits
	Series         Series
	// Notes are warnings about settings that are valid, but may be mistakes.
	Notes []string

	inputs inputs
	// referenced holds each variable that the files read as ${NAME}.
	referenced map[string]bool
}

// Series limits the queues that get series of their own. A queue with a
// finding always does, and the rules check every queue.
type Series struct {
	// ContractedOnly leaves out the queues that no contract covers.
	ContractedOnly bool
	// MaxQueues limits each cluster's queues, and keeps the strictest tiers.
	MaxQueues model.Count
}

// Cluster finds a cluster by name. The name may be empty if there is only one.
func (c *Config) Cluster(name string) (model.Cluster, error) {
	names := clusterNames(c.Clusters)
	i := slices.Index(names, name)
	switch {
	case i >= 0:
		return c.Clusters[i], nil
	case name == "" && len(names) == 1:
		return c.Clusters[0], nil
	case name == "":
		return model.Cluster{}, fmt.Errorf("choose a cluster with --cluster: %s", strings.Join(names, ", "))
	}
	return model.Cluster{}, fmt.Errorf("unknown cluster %s; %s", quote(name), suggest(name, names))
}
