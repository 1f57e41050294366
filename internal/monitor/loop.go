// Package monitor joins the parts: it feeds each cluster's observations to its
// rules and its tracker, hands the incidents to the notifier, and publishes a
// Report. Readers never wait for it, and it waits for no reader and no receiver.
package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules"
	"github.com/thumper/thumper/topology"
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
	cluster   model.Cluster
	contracts model.Contracts
	// version replaces the broker's own, to show what an upgrade would change.
	version model.Version

	window  *rules.Window
	resumed rules.Resumed
	tracker *tracker.Tracker

	snapshot *model.Snapshot
	topology *model.Topology
	estate   *model.Inventory
	sweeps   int64
	// triedTopology means that the topology lane has answered or failed, and swept that a sweep has been judged since.
	triedTopology, swept bool

	report *model.Report
	// relist means that the queues have changed since the last Report.
	relist bool
}

// NewLoop starts to watch the named cluster of cfg, from what the last process saved.
func NewLoop(now time.Time, cfg *config.Config, cluster string, saved notify.Memory) *Loop {
	l := &Loop{
		cluster: model.Cluster{Name: cluster},
		window:  rules.NewWindow(now, saved.Progress), tracker: tracker.New(saved.Tracker), report: &model.Report{},
		resumed: rules.Resumed{},
	}
	for _, subject := range saved.Tracker.Subjects {
		for i := range subject.Timers {
			l.resumed.Add(&subject.Timers[i].TrackedFinding)
		}
	}
	l.configure(cfg)
	return l
}

// Step takes in one event.
func (l *Loop) Step(now time.Time, event Event) {
	emit := func(j model.Judgement) {
		l.resumed.Hold(now, &j)
		l.tracker.Observe(now, j)
	}
	switch o := event.Observation; {
	case event.Config != nil:
		l.configure(event.Config)
		l.understand(emit)
	case event.Saved != nil:
		l.tracker.Restore(*event.Saved)
	case o == nil:
		l.window.Tick(now, emit)
	case o.Problem == nil && o.Source == model.SweepSource:
		l.sweep(now, o, emit)
	case o.Source == model.SweepSource:
		l.window.Observe(*o, emit)
		l.closeAbandoned(now)
	case o.Source == model.TopologySource:
		l.window.Observe(*o, emit)
		l.triedTopology = true
		if o.Problem == nil {
			l.rewire(o.Topology, emit)
		}
	default:
		l.window.Observe(*o, emit)
	}
	l.tracker.Fold()
}

func (l *Loop) configure(cfg *config.Config) {
	if i := slices.IndexFunc(cfg.Clusters, func(c model.Cluster) bool { return c.Name == l.cluster.Name }); i >= 0 {
		l.cluster = cfg.Clusters[i]
	}
	l.contracts = cfg.Contracts
	l.window.Configure(l.cluster, cfg.Contracts.Defaults, appsOf(cfg, l.cluster.Name))
}

func appsOf(cfg *config.Config, cluster string) []model.App {
	return slices.DeleteFunc(slices.Clone(cfg.Apps), func(a model.App) bool { return a.Cluster != cluster })
}

func (l *Loop) sweep(now time.Time, o *model.Observation, emit func(model.Judgement)) {
	before := l.snapshot
	l.snapshot = o.Snapshot
	if before == nil || !sameEstate(before, l.snapshot) {
		l.understand(emit)
	}
	l.window.Observe(*o, emit)
	for _, subject := range l.tracker.Subjects() {
		if ending := l.window.Review(subject, emit); ending != "" {
			l.tracker.End(now, subject, ending)
		}
	}
	l.closeAbandoned(now)
	l.sweeps++
	l.relist, l.swept = true, l.triedTopology
}

func (l *Loop) closeAbandoned(now time.Time) {
	open := openOnly(l.tracker.Incidents())
	for i := range open {
		if ending := l.window.Abandoned(&open[i]); ending != "" {
			l.tracker.Close(now, open[i].Subject, ending)
		}
	}
}

// sameEstate reports whether only numbers changed between two sweeps.
func sameEstate(a, b *model.Snapshot) bool {
	return a.Broker.Version == b.Broker.Version &&
		slices.EqualFunc(a.Vhosts, b.Vhosts, func(x, y model.Vhost) bool { return x.Name == y.Name && (x.Problem == nil) == (y.Problem == nil) }) &&
		slices.EqualFunc(a.Queues, b.Queues, func(x, y model.Queue) bool { return x.Same(y.Declaration) })
}

// rewire takes in a topology. Most differ from the last in their clients alone, which only the audit reads.
func (l *Loop) rewire(wiring *model.Topology, emit func(model.Judgement)) {
	before := l.topology
	l.topology = wiring
	if l.estate != nil && before != nil && wiring.Revision != 0 && wiring.Revision == before.Revision {
		l.audit(emit)
	} else {
		l.understand(emit)
	}
}

// understand works out roles, owners and routes afresh, and audits them.
func (l *Loop) understand(emit func(model.Judgement)) {
	if l.snapshot == nil {
		return
	}
	l.estate = l.resolve(l.snapshot.Queues, l.topology)
	l.audit(emit)
}

func (l *Loop) audit(emit func(model.Judgement)) {
	l.window.Understand(l.estate, l.snapshot.Vhosts, l.recall)
	l.window.Audit(l.snapshot, emit)
	l.relist = true
}

func (l *Loop) resolve(queues []model.Queue, wiring *model.Topology) *model.Inventory {
	return topology.Resolve(topology.Input{
		Cluster: l.cluster.Name, Version: cmp.Or(l.version, l.snapshot.Broker.Version),
		Queues: queues, Topology: wiring, Contracts: l.contracts,
	})
}

// recall finds the contracts of queues that have gone, as if they were plain durable ones.
func (l *Loop) recall(ids []model.QueueID) *model.Inventory {
	queues := make([]model.Queue, len(ids))
	for i, id := range ids {
		queues[i].Declaration = model.Declaration{ID: id, Type: model.Classic, Durable: true, Arguments: &model.Settings{}}
	}
	return l.resolve(queues, nil)
}

// Report returns the present state. It shares what has not changed with the last.
func (l *Loop) Report() *model.Report {
	r := &model.Report{
		Sweeps: l.sweeps, Queues: l.report.Queues,
		Findings: l.tracker.Findings(), Audit: l.tracker.Audit(), Incidents: openOnly(l.tracker.Incidents()),
	}
	l.window.Report(r, l.relist)
	l.report, l.relist = r, false
	return r
}

func openOnly(incidents []model.Incident) []model.Incident {
	if i := slices.IndexFunc(incidents, func(i model.Incident) bool { return !i.Open() }); i >= 0 {
		return incidents[:i:i]
	}
	return incidents
}

// Update is what the notifier needs to know. It leaves the progress to the caller, since that takes a pass over every queue.
func (l *Loop) Update() notify.Update {
	return notify.Update{
		Incidents: l.tracker.Incidents(), Audit: l.tracker.Audit(), Tracker: l.tracker.State(),
		Swept: l.swept,
	}
}

// Plan is what the collector should probe and tap. It needs a sweep to have succeeded.
func (l *Loop) Plan() model.ProbePlan {
	plan := topology.Plan(l.estate)
	if len(plan.Probes) == 0 {
		l.window.Rest(model.ProbeSource)
	}
	return plan
}

// Progress is what the rules would need after a restart.
func (l *Loop) Progress() []model.Progress { return l.window.Progress() }
