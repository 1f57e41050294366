package monitor

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/collector/apps"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// OnceOptions are the options of a single pass.
type OnceOptions struct {
	// TargetVersion judges the queues as if the broker had that version.
	TargetVersion model.Version
	// Cluster limits the pass to one cluster.
	Cluster string
}

// Once polls each cluster and its apps once, all at the same time. Every
// breach is in a report's Findings or Audit, whether or not its `for` has passed.
func Once(ctx context.Context, cfg *config.Config, options OnceOptions) []*model.Report {
	skipped := func(c model.Cluster) bool { return options.Cluster != "" && c.Name != options.Cluster }
	clusters := slices.DeleteFunc(slices.Clone(cfg.Clusters), skipped)
	reports := make([]*model.Report, len(clusters))
	var all sync.WaitGroup
	for i, cluster := range clusters {
		all.Go(func() {
			reports[i] = Judge(cfg, cluster.Name, pollOnce(ctx, cluster, appsOf(cfg, cluster.Name)), options)
		})
	}
	all.Wait()
	return reports
}

func pollOnce(ctx context.Context, cluster model.Cluster, configured []model.App) []model.Observation {
	scrapes := make([]model.Observation, len(configured))
	var all sync.WaitGroup
	for i, app := range configured {
		all.Go(func() {
			if scraper, err := apps.New(app); err != nil {
				scrapes[i] = failed(model.AppSource, app.Name, err)
			} else {
				scrapes[i] = scraper.Once(ctx)
			}
		})
	}
	var seen []model.Observation
	if c, err := collector.New(cluster, slog.New(slog.DiscardHandler)); err != nil {
		seen = append(seen, failed(model.SweepSource, "", err))
	} else {
		seen = c.Once(ctx)
	}
	all.Wait()
	return append(seen, scrapes...)
}

func failed(source model.Source, app string, err error) model.Observation {
	return model.Observation{Source: source, App: app, At: time.Now(), Problem: &model.Problem{Reason: err.Error()}}
}

// Judge runs the rules over observations that have already been made. There must be at least one.
func Judge(cfg *config.Config, cluster string, seen []model.Observation, options OnceOptions) *model.Report {
	l := NewLoop(seen[0].At, cfg, cluster, notify.Memory{})
	l.window.TargetVersion = options.TargetVersion
	for i := range seen {
		l.Step(seen[i].At, Event{Observation: &seen[i]})
	}
	return l.Report()
}
