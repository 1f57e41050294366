// Package initconfig drafts a first config from what a broker holds, for thumper init.
package initconfig

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// Certificates are the paths of PEM files. Any may be empty.
type Certificates struct {
	CA, Cert, Key string
}

func (c Certificates) read() (trust model.TLS, err error) {
	content := func(what, path string) (text string) {
		if path == "" || err != nil {
			return ""
		}
		if text, err = config.ReadSecret(path); err != nil {
			err = fmt.Errorf("cannot read the %s file: %w", what, err)
		}
		return text
	}
	trust = model.TLS{CA: content("CA", c.CA), Cert: content("certificate", c.Cert), Key: model.Secret(content("key", c.Key))}
	return trust, err
}

// Draft is a config that is yet to be written out.
type Draft struct {
	cluster      model.Cluster
	certificates Certificates
	version      model.Version
	contracts    []*contract
	// covered and left count the queues that need a contract, by whether they got one.
	covered, left int
	// Unseen says why some vhosts are missing from the draft.
	Unseen []model.Problem
}

// FromBroker looks at the broker once, and drafts its config.
func FromBroker(ctx context.Context, url string, certificates Certificates) (*Draft, error) {
	cfg, err := config.FromURL(url)
	if err != nil {
		return nil, err
	}
	cluster := cfg.Clusters[0]
	if cluster.TLS, err = certificates.read(); err != nil {
		return nil, err
	}
	source, err := collector.New(cluster, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	var snapshot *model.Snapshot
	var wiring *model.Topology
	for _, seen := range source.Once(ctx) {
		switch {
		case seen.Source == model.AlarmsSource:
		case seen.Problem != nil:
			return nil, fmt.Errorf("cannot read the broker: %w", seen.Problem)
		case seen.Source == model.SweepSource:
			snapshot = seen.Snapshot
		default:
			wiring = seen.Topology
		}
	}
	d := draft(cfg, snapshot, wiring)
	d.certificates = certificates
	return d, nil
}

func draft(cfg *config.Config, snapshot *model.Snapshot, wiring *model.Topology) *Draft {
	d := &Draft{cluster: cfg.Clusters[0], version: snapshot.Broker.Version}
	for _, vhost := range snapshot.Vhosts {
		if vhost.Problem != nil {
			d.Unseen = append(d.Unseen, *vhost.Problem)
		}
	}
	estate := topology.Resolve(topology.Input{
		Cluster: d.cluster.Name, Version: d.version, Queues: snapshot.Queues, Topology: wiring, Contracts: cfg.Contracts,
	})
	d.contracts, d.left = cover(classify(estate.Profiles, wiring))
	for _, c := range d.contracts {
		d.covered += len(c.queues)
	}
	d.left -= d.covered
	return d
}
