// Package monitor connects the parts. For each cluster it passes the observations to the window, runs the rules,
// passes their judgements to the tracker and the incidents to the notifier, and publishes a Report.
// Readers never wait for it, and it never waits for a reader or a receiver.
package monitor

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules"
	"github.com/thumper/thumper/rules/window"
)

// Event is an observation, a reloaded config, restored state or, if it is none of these, a tick.
type Event struct {
	Observation *model.Observation
	Config      *config.Config
	// Saved is the former leader's state, when this replica takes over.
	Saved *tracker.State
}

// Loop is one cluster's state. One goroutine owns it, and it reads no clock.
type Loop struct {
	window  *window.Window
	tracker *tracker.Tracker
}

// NewLoop starts to watch the named cluster of cfg, from the state that the last process saved.
func NewLoop(now time.Time, cfg *config.Config, cluster string, saved notify.Memory) *Loop {
	l := &Loop{window: window.New(now, cluster, saved.Progress), tracker: tracker.New(saved.Tracker)}
	l.tracker.UseScope(l.window)
	l.configure(cfg)
	l.restoreWindow(saved.Tracker)
	return l
}

// restoreWindow gives the window its part of a state that the tracker has restored.
func (l *Loop) restoreWindow(saved tracker.State) {
	l.window.RestoreSubjects(slices.Collect(l.tracker.Subjects()))
	if saved.Known {
		l.window.RestoreBaselines(saved.Baselines())
	}
	l.saveBaselines()
}

// saveBaselines puts the baselines into the tracker's state, so that they are saved in one write with the timers.
func (l *Loop) saveBaselines() {
	if baselines, changed := l.window.TakeBaselines(); changed {
		l.tracker.SetBaselines(l.window.Cluster.Name, baselines)
	}
}

// Step handles one event. It reports whether the event brought new numbers or profiles for the queues.
func (l *Loop) Step(now time.Time, event Event) (queuesChanged bool) {
	var change window.Change
	switch {
	case event.Observation != nil:
		change = l.window.Observe(event.Observation)
	case event.Config != nil:
		change = l.configure(event.Config)
	case event.Saved != nil:
		l.tracker.Restore(*event.Saved)
		l.restoreWindow(*event.Saved)
	default:
		change = l.window.Tick(now)
	}
	rules.Judge(l.window, change, func(j model.Judgement) { l.tracker.Observe(now, j) })
	if change.Sweep {
		l.tracker.EndOutOfScope(now)
	}
	l.tracker.Fold()
	newSweep := change.Sweep && l.window.Sweep.Up
	if newSweep && l.window.TopologySource.Tried() {
		l.tracker.MarkSwept()
	}
	l.saveBaselines()
	if newSweep || change.Inventory {
		l.window.UpdateQueueReports()
	}
	return newSweep || change.Inventory
}

func (l *Loop) configure(cfg *config.Config) window.Change {
	cluster := l.window.Cluster
	l.tracker.ConfigNumber = cfg.Routing.ConfigNumber
	if i := slices.IndexFunc(cfg.Clusters, func(c model.Cluster) bool { return c.Name == cluster.Name }); i >= 0 {
		cluster = cfg.Clusters[i]
	}
	return l.window.Configure(cluster, cfg.Contracts, appsOf(cfg, cluster.Name))
}

func appsOf(cfg *config.Config, cluster string) []model.App {
	return slices.DeleteFunc(slices.Clone(cfg.Apps), func(a model.App) bool { return a.Cluster != cluster })
}

// Report returns the current state. It shares what has not changed with the previous Report.
func (l *Loop) Report() *model.Report {
	r := l.window.Report()
	r.Findings, r.Audit, r.Incidents = l.tracker.Findings(), l.tracker.Audit(), openProblems(l.tracker.Incidents())
	r.Contracts = l.window.ContractStates(r.Findings)
	return r
}

// openProblems leaves out the closed incidents, and the notices.
func openProblems(incidents []model.Incident) []model.Incident {
	if i := slices.IndexFunc(incidents, func(i model.Incident) bool { return !i.Open() }); i >= 0 {
		incidents = incidents[:i:i]
	}
	isNotice := func(i model.Incident) bool { return i.Notice() }
	if slices.ContainsFunc(incidents, isNotice) {
		return slices.DeleteFunc(slices.Clone(incidents), isNotice)
	}
	return incidents
}

// Update is what the notifier needs to know. It leaves out the Progress, which takes a pass over every queue.
func (l *Loop) Update() notify.Update {
	t := l.tracker
	return notify.Update{Incidents: t.Incidents(), Audit: t.Audit(), Tracker: t.State(), Swept: t.Swept()}
}

// Stop prepares the last Update before a clean stop.
func (l *Loop) Stop() { l.tracker.Stop() }

// Progress is what the window needs after a restart.
func (l *Loop) Progress() []model.Progress { return l.window.Progress() }
