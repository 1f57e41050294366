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
	"github.com/thumper/thumper/rules"
)

// Options are the dependencies of a Monitor.
type Options struct {
	Notifier *notify.Notifier
	Log      *slog.Logger
	// Reported is called with each new Report, and must not block.
	Reported func(*model.Report)
}

// Monitor watches every cluster of a config, and applies reloads.
type Monitor struct {
	options Options
	state   atomic.Pointer[state]

	// mu serializes Start, Reload and Stop. Only they use the fields below.
	mu      sync.Mutex
	sources map[sourceKey]*source
	// configTracker has the incidents about the config itself.
	configTracker *tracker.Tracker
}

// state is what readers see. It is replaced as a whole.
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
	m.configTracker = tracker.New(options.Notifier.Saved("").Tracker)
	return m.apply(m.Config())
}

// Restore gives each cluster the former leader's state, when this replica takes over.
func (m *Monitor) Restore(saved map[string]tracker.State) {
	for _, w := range m.state.Load().watchers {
		w.send(w.task.ctx, Event{Saved: new(saved[w.name])})
	}
}

// Stop ends every source, and passes each cluster's last state to the notifier.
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

// Reload applies the result of loading path again. If loading or
// applying fails, the old config keeps running and an incident opens.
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
	m.configTracker.Observe(time.Now(), rules.BadConfig(path, next.config.Contracts.Defaults, err))
	m.publish(next)
}

// Reloaded waits for any running reload, and returns the config. The notifier gets
// a new config before Config returns it, so anything that the notifier restarts must use this.
func (m *Monitor) Reloaded() *config.Config {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.Config()
}

// apply does everything that can fail before it changes anything.
func (m *Monitor) apply(cfg *config.Config) error {
	cfg.Routing.ConfigNumber = m.configTracker.ConfigNumber + 1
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
	m.configTracker.ConfigNumber++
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
	for subject := range m.configTracker.Subjects() {
		m.configTracker.End(now, subject, model.Recovered)
	}
	m.publish(next)
	return nil
}

// watch passes the config to the cluster's watcher, or starts one. It also starts the cluster's new sources.
func (m *Monitor) watch(cfg *config.Config, cluster string, running []*watcher) *watcher {
	c := m.sources[sourceKey{cluster: cluster}].collector
	var w *watcher
	if i := slices.IndexFunc(running, func(w *watcher) bool { return w.name == cluster }); i >= 0 {
		w = running[i]
		w.collector.Store(c)
		w.send(w.task.ctx, Event{Config: cfg})
	} else {
		w = startWatcher(cfg, cluster, c, m.options)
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
	m.configTracker.Fold()
	incidents := m.configTracker.Incidents()
	next.incidents = openProblems(incidents)
	m.state.Store(&next)
	m.options.Notifier.Publish("", notify.Update{Incidents: incidents, Tracker: m.configTracker.State(), Swept: true})
}
