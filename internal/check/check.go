// Package check runs the sources and rules once, and reports the result by
// owner, for people or as JSON.
package check

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
)

// Options narrow a check.
type Options struct {
	// Cluster is the only one to look at; "" is all.
	Cluster string
	// TargetVersion judges the topology as that version of RabbitMQ would run it.
	TargetVersion model.Version
}

// Offline reports on a config that has loaded, and looks at nothing else.
func Offline(cfg *config.Config, options Options) (*Result, error) {
	if options.Cluster != "" {
		if _, err := cfg.Cluster(options.Cluster); err != nil {
			return nil, err
		}
	}
	return summarise(cfg, nil, options), nil
}

// Live looks at the brokers and the apps.
func Live(ctx context.Context, cfg *config.Config, options Options) (*Result, error) {
	if _, err := Offline(cfg, options); err != nil {
		return nil, err
	}
	reports := monitor.Once(ctx, cfg, monitor.OnceOptions{Cluster: options.Cluster, TargetVersion: options.TargetVersion})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return summarise(cfg, reports, options), nil
}

// Definitions audits an exported definitions file as if it were the cluster's, and contacts nothing.
func Definitions(cfg *config.Config, name string, file io.Reader, options Options) (*Result, error) {
	cluster, err := cfg.Cluster(options.Cluster)
	if err != nil {
		return nil, err
	}
	snapshot, wiring, err := collector.ReadDefinitions(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	snapshot.Queues = slices.DeleteFunc(snapshot.Queues, func(q model.Queue) bool { return !cluster.Vhosts.Match(q.ID.Vhost) })
	snapshot.Vhosts = slices.DeleteFunc(snapshot.Vhosts, func(v model.Vhost) bool { return !cluster.Vhosts.Match(v.Name) })

	now := time.Now()
	report := *monitor.Judge(cfg, cluster.Name, []model.Observation{
		{Source: model.TopologySource, At: now, Period: time.Hour, Topology: wiring},
		{Source: model.SweepSource, At: now, Period: time.Hour, Snapshot: snapshot},
	}, monitor.OnceOptions{TargetVersion: options.TargetVersion})
	// A file has no numbers, nodes or clients, which is no fault of the file.
	report.Findings = slices.DeleteFunc(slices.Clone(report.Findings), func(f model.TrackedFinding) bool { return !judgedFromDefinitions.Has(f.Rule) })
	report.Sources, report.Unseen, report.Queues = nil, nil, nil
	for rule := range (model.AllRules &^ wiringRules).All() {
		report.Unknown[rule] = 0
	}
	if report.Broker.Version == (model.Version{}) && options.TargetVersion == (model.Version{}) {
		report.Unseen = []model.Problem{{Reason: "the file does not say which RabbitMQ version it is for", Fix: "Give --target-version, since defaults differ."}}
	}
	result := summarise(cfg, []*model.Report{&report}, options)
	result.Clusters[0].Definitions = name
	return result, nil
}

var (
	judgedFromDefinitions = model.AuditRules | model.Rules(model.QueueMissing)
	// wiringRules need nothing that a file lacks, so it is news when one cannot decide.
	wiringRules = model.Rules(model.NoDeadLetterPath, model.DLQCanDrop, model.DeliveryLimitDrops, model.RetryCycle, model.NotDurable)
)
