// Package check runs the sources and rules once for thumper check, and reports the result by owner, as text or as
// JSON.
package check

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/thumper/thumper/collector/definitions"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
)

// Offline reports on a config that has loaded, and contacts nothing.
func Offline(cfg *config.Config, options monitor.OnceOptions) (*Result, error) {
	if options.Cluster != "" {
		if _, err := cfg.Cluster(options.Cluster); err != nil {
			return nil, err
		}
	}
	return newResult(cfg, nil, options.TargetVersion), nil
}

// Live reads the brokers and the apps.
func Live(ctx context.Context, cfg *config.Config, options monitor.OnceOptions) (*Result, error) {
	if _, err := Offline(cfg, options); err != nil {
		return nil, err
	}
	reports := monitor.Once(ctx, cfg, options)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return newResult(cfg, reports, options.TargetVersion), nil
}

// Definitions audits an exported definitions file as if it were the cluster's, and contacts nothing.
func Definitions(cfg *config.Config, name string, file io.Reader, options monitor.OnceOptions) (*Result, error) {
	cluster, err := cfg.Cluster(options.Cluster)
	if err != nil {
		return nil, err
	}
	snapshot, topology, err := definitions.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	watched := cluster.Vhosts.Match
	snapshot.Queues = slices.DeleteFunc(snapshot.Queues, func(q model.Queue) bool { return !watched(q.ID.Vhost) })
	snapshot.Vhosts = slices.DeleteFunc(snapshot.Vhosts, func(v model.Vhost) bool { return !watched(v.Name) })

	now := time.Now()
	report := *monitor.Judge(cfg, cluster.Name, []model.Observation{
		{Source: model.TopologySource, At: now, Period: time.Hour, Topology: topology},
		{Source: model.SweepSource, At: now, Period: time.Hour, Snapshot: snapshot},
	}, options)
	// A file has no statistics, nodes or clients, so their absence is not a finding.
	report.Findings = slices.DeleteFunc(slices.Clone(report.Findings), func(f model.TrackedFinding) bool {
		return !model.AuditRules.Has(f.Rule) && f.Rule != model.QueueMissing
	})
	report.Sources, report.Unseen, report.Queues = nil, nil, nil
	for rule := range (model.AllRules &^ definitionsRules).All() {
		report.Unknown[rule] = 0
	}
	if report.Broker.Version == (model.Version{}) && options.TargetVersion == (model.Version{}) {
		report.Unseen = []model.Problem{{
			Reason: "the file does not say which RabbitMQ version it is for",
			Fix:    "Pass --target-version, because defaults differ between versions.",
		}}
	}
	result := newResult(cfg, []*model.Report{&report}, options.TargetVersion)
	result.Clusters[0].Definitions = name
	return result, nil
}

// definitionsRules need only a definitions file, so an unknown result is worth reporting.
var definitionsRules = model.Rules(
	model.NoDeadLetterPath, model.DLQCanDrop, model.DeliveryLimitDrops, model.RetryCycle, model.NotDurable,
	model.QueueCanExpire)
