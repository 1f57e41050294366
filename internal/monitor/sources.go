package monitor

import (
	"context"
	"fmt"
	"reflect"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/collector/apps"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// sourceKey names a cluster's collector, or one of its apps' scrapers.
type sourceKey struct{ cluster, app string }

// source is a collector or a scraper, with the settings that it was created from.
type source struct {
	cluster   model.Cluster
	app       model.App
	collector *collector.Collector
	run       func(context.Context, func(model.Observation))
	task      *task
}

// prepareSources creates the sources that cfg needs. A source whose settings are
// unchanged keeps running, so that a reload adds no load on the broker and drops no tap.
func (m *Monitor) prepareSources(cfg *config.Config) (map[sourceKey]*source, error) {
	sources := map[sourceKey]*source{}
	for _, cluster := range cfg.Clusters {
		key := sourceKey{cluster: cluster.Name}
		sources[key] = m.sources[key]
		if sources[key] != nil && reflect.DeepEqual(sources[key].cluster, cluster) {
			continue
		}
		c, err := collector.New(cluster, m.options.Log)
		if err != nil {
			return nil, fmt.Errorf("cluster %q: %w", cluster.Name, err)
		}
		sources[key] = &source{cluster: cluster, collector: c, run: c.Run}
	}
	for _, app := range cfg.Apps {
		key := sourceKey{app.Cluster, app.Name}
		app.Contract = model.Contract{} // only the rules use it
		sources[key] = m.sources[key]
		if sources[key] != nil && reflect.DeepEqual(sources[key].app, app) {
			continue
		}
		scraper, err := apps.New(app)
		if err != nil {
			return nil, fmt.Errorf("app %q: %w", app.Name, err)
		}
		sources[key] = &source{app: app, run: scraper.Run}
	}
	return sources, nil
}
