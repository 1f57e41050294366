package monitor

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// Options are what a Monitor works with.
type Options struct {
	Notifier *notify.Notifier
	Log      *slog.Logger
	// Reported is called with each new Report, and must not block.
	Reported func(*model.Report)
}

// Monitor watches every cluster of a config, through reloads.
type Monitor struct {
	options Options
	state   atomic.Pointer[state]

	// mu orders Start, Reload and Stop, which alone use what follows.
	mu      sync.Mutex
	sources map[sourceKey]*source
	// own tracks the config itself.
	own *tracker.Tracker
}

// state is what readers see. It is replaced whole.
type state struct {
	config   *config.Config
	watchers []*watcher
	reloads  model.Reloads
	// incidents are those about the config.
	incidents []model.Incident
}

// New returns a monitor of cfg that has not started.
func New(cfg *config.Config) *Monitor {
	m := &Monitor{}
	m.state.Store(&state{config: cfg})
	return m
}

// Start begins to watch, until Stop.
func (m *Monitor) Start(options Options) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.options = options
	m.own = tracker.New(options.Notifier.Saved("").Tracker)
	return m.apply(m.Config())
}

// Restore gives each cluster the former leader's state, when this replica takes over.
func (m *Monitor) Restore(saved map[string]tracker.State) {
	for _, w := range m.state.Load().watchers {
		w.send(w.task.ctx, Event{Saved: new(saved[w.name])})
	}
}

// Stop ends every source, and hands the notifier each cluster's last state.
func (m *Monitor) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.sources {
		s.task.cancel()
	}
	for _, w := range m.state.Load().watchers {
		w.task.stop()
	}
	for _, s := range m.sources {
		s.task.stop()
	}
}

// Reload takes the outcome of loading path again. A failure, here or in
// loading, keeps the old config running and is an incident.
func (m *Monitor) Reload(path string, cfg *config.Config, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil && cfg.Postgres != m.Config().Postgres {
		err = errors.New(path + ": the ledger cannot change while Thumper runs; restart it")
	}
	if err == nil {
		err = m.apply(cfg)
	}
	if err == nil {
		m.options.Log.Info("config reloaded", "file", path)
		return
	}
	m.options.Log.Error("config not reloaded; the old one keeps running", "file", path, "error", err)
	next := *m.state.Load()
	next.reloads.Failing = true
	next.reloads.Failures++
	m.own.Observe(time.Now(), badConfig(path, next.config, err))
	m.publish(next)
}

// Reloaded is Config, once any reload under way has finished. The notifier hears
// of a new config before readers do, so whatever it starts again must ask here.
func (m *Monitor) Reloaded() *config.Config {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.Config()
}

// apply builds all that can fail before it changes anything.
func (m *Monitor) apply(cfg *config.Config) error {
	sources, err := m.prepareSources(cfg)
	if err == nil {
		err = m.options.Notifier.Configure(cfg.Routing)
	}
	if err != nil {
		return err
	}
	for key, old := range m.sources {
		if sources[key] != old {
			old.task.stop()
		}
	}
	next := *m.state.Load()
	before := next.watchers
	next.config, next.watchers, m.sources = cfg, nil, sources
	for _, cluster := range cfg.Clusters {
		next.watchers = append(next.watchers, m.watch(cfg, cluster.Name, before))
	}
	for _, w := range before {
		if !slices.Contains(next.watchers, w) {
			w.task.stop()
			m.options.Notifier.Forget(w.name)
		}
	}
	for _, note := range cfg.Notes {
		m.options.Log.Warn(note)
	}
	now := time.Now()
	next.reloads.Failing, next.reloads.LastSuccess = false, now
	for _, subject := range m.own.Subjects() {
		m.own.End(now, subject, model.Recovered)
	}
	m.publish(next)
	return nil
}

// watch gives the cluster's watcher the config, making one if need be, and starts its new sources.
func (m *Monitor) watch(cfg *config.Config, cluster string, running []*watcher) *watcher {
	c := m.sources[sourceKey{cluster: cluster}].collector
	var w *watcher
	if i := slices.IndexFunc(running, func(w *watcher) bool { return w.name == cluster }); i >= 0 {
		w = running[i]
		w.collector.Store(c)
		w.send(w.task.ctx, Event{Config: cfg})
	} else {
		w = &watcher{name: cluster, m: m, log: m.options.Log.With("cluster", cluster), events: make(chan Event, 64)}
		w.loop = NewLoop(time.Now(), cfg, cluster, m.options.Notifier.Saved(cluster))
		w.collector.Store(c)
		w.report.Store(w.loop.Report())
		w.task = start(w.run)
	}
	for key, s := range m.sources {
		if key.cluster == cluster && s.task == nil {
			s.task = start(func(ctx context.Context) {
				s.run(ctx, func(o model.Observation) { w.send(ctx, Event{Observation: &o}) })
			})
		}
	}
	return w
}

func (m *Monitor) publish(next state) {
	m.own.Fold()
	next.incidents = openOnly(m.own.Incidents())
	m.state.Store(&next)
	m.options.Notifier.Publish("", notify.Update{Incidents: m.own.Incidents(), Tracker: m.own.State(), Swept: true})
}
