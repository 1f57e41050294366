// Package initconfig drafts a first config from a broker's queues, for thumper init.
package initconfig

import (
	"context"
	"errors"
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// Certificates are the paths of PEM files. Any may be empty.
type Certificates struct {
	CA, Cert, Key string
}

func (c Certificates) read() (settings model.TLS, err error) {
	read := func(what, path string) string {
		if path == "" {
			return ""
		}
		text, readErr := config.ReadSecret(path)
		if readErr != nil {
			err = errors.Join(err, fmt.Errorf("cannot read the %s file: %w", what, readErr))
		}
		return text
	}
	settings = model.TLS{CA: read("CA", c.CA), Cert: read("certificate", c.Cert), Key: model.Secret(read("key", c.Key))}
	return settings, err
}

// Draft is the data for the config template.
type Draft struct {
	Cluster      model.Cluster
	Certificates Certificates
	Version      model.Version
	Contracts    []*contract
	// Covered and Uncovered count the queues that need a contract, by whether they got one.
	Covered, Uncovered int64
	// PluginProblem says why the Prometheus plugin could not be used. It is nil if it was found.
	PluginProblem *model.Problem
	// Unseen says why some vhosts are missing from the draft.
	Unseen []*model.Problem
}

// FromBroker reads the broker once, and drafts its config.
func FromBroker(ctx context.Context, url string, certificates Certificates) (*Draft, error) {
	cfg, err := config.FromURL(url)
	if err != nil {
		return nil, err
	}
	cluster := cfg.Clusters[0]
	if cluster.TLS, err = certificates.read(); err != nil {
		return nil, err
	}
	view, err := broker.ReadAsServe(ctx, cluster, cfg.Contracts)
	if err != nil {
		return nil, fmt.Errorf("cannot read the broker: %w", err)
	}
	return newDraft(view, certificates), nil
}

func newDraft(view *broker.View, certificates Certificates) *Draft {
	contracts, needed := draftContracts(classify(view.Inventory.Profiles))
	covered := 0
	for _, c := range contracts {
		covered += len(c.queues)
	}
	return &Draft{
		Cluster: view.Cluster, Certificates: certificates, Version: view.Snapshot.Broker.Version, Contracts: contracts,
		Covered: int64(covered), Uncovered: int64(needed - covered), Unseen: view.Hidden(),
		PluginProblem: view.Snapshot.Plugin.Problem,
	}
}

// Summary says in one line what the draft covers.
func (d *Draft) Summary() string {
	contracts := display.Plural(int64(len(d.Contracts)), "contract")
	return fmt.Sprintf("Drafted %s for %s.", contracts, display.Plural(d.Covered, "queue"))
}
