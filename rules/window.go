// Package rules judges a cluster. The Window remembers what the rules need of
// the recent past, and each rule, in a file of its own name, reads it and
// answers ok, breach or unknown. Nothing here does I/O or reads a clock: time
// comes in with each observation.
package rules

import (
	"time"

	"github.com/thumper/thumper/model"
)

// Window is one cluster's recent past. One goroutine owns it.
type Window struct {
	cluster  model.Cluster
	defaults *model.Contract
	clock    clock
	sources  map[sourceID]*source

	estate   *model.Inventory
	snapshot *model.Snapshot
	topology *model.Topology
	sweeps   uint32

	queues  map[model.QueueID]*queue
	ordered []*queue
	// probed and tapped are the few that reports list between sweeps.
	probed, tapped []*queue
	groups         map[model.Subject]*group
	expected       map[model.QueueID]*expectation
	missing        map[model.Subject]model.MissingQueue
	// reading are the queues that have an ownRead.
	reading []*queue
	// saved is what the last process remembered of queues that we have not seen yet.
	saved map[model.QueueID]model.Progress

	nodes       map[string]*node
	alarms      []model.Alarm
	lastAlarmed time.Time
	// lastRejoined is when a node last came back, or listed a partition.
	lastRejoined time.Time
	vhosts       map[string]*vhost
	connections  openings
	clients      *model.Clients
	clientsAt    time.Time
	channels     map[string]*channel
	apps         []*app
	// consumedBy and unheardApp spare each queue a look through every app.
	consumedBy map[model.QueueID][]*app
	unheardApp bool
	// strays are the channels that publish unroutable messages, by vhost.
	strays map[string][]*channel

	// unknown and auditUnknown count the subjects that each rule could not judge.
	unknown, auditUnknown [model.RuleCount]int
}

// NewWindow starts to watch a cluster, with what the last process remembered.
func NewWindow(now time.Time, saved []model.Progress) *Window {
	w := &Window{
		clock:    clock{now: now, started: now},
		sources:  map[sourceID]*source{},
		queues:   map[model.QueueID]*queue{},
		groups:   map[model.Subject]*group{},
		expected: map[model.QueueID]*expectation{},
		saved:    map[model.QueueID]model.Progress{},
		nodes:    map[string]*node{},
		vhosts:   map[string]*vhost{},
	}
	w.restore(saved)
	return w
}

// Configure says what to watch. Call it before the first observation, and
// after a reload; the contracts of queues come with Understand.
func (w *Window) Configure(cluster model.Cluster, defaults *model.Contract, apps []model.App) {
	w.cluster, w.defaults = cluster, defaults
	if len(cluster.AMQP) == 0 {
		w.Rest(model.ProbeSource)
	}
	w.configureApps(apps)
}

// Rest says that a lane has nothing to look at, so that its silence is no failure.
func (w *Window) Rest(lane model.Source) { delete(w.sources, sourceID{lane: lane}) }

// Observe takes in an observation, and passes emit a judgement of each subject
// that it touches. Before a sweep or a topology that changes the estate, call Understand.
func (w *Window) Observe(o model.Observation, emit func(model.Judgement)) {
	w.advance(o.At)
	if o.Source == model.TapSource {
		if o.Tap != nil {
			w.observeTap(o.Tap, emit)
		}
		return
	}
	watched := w.source(sourceID{o.Source, o.App}).record(o)
	switch {
	case o.Source == model.AppSource:
		w.observeApp(o, watched, emit)
	case o.Problem != nil:
		w.lose(o.Source, emit)
	case o.Source == model.SweepSource:
		w.observeSweep(o.Snapshot, o.At.Add(-o.Took), watched)
		w.judgeAll(emit)
	case o.Source == model.TopologySource:
		w.observeTopology(o.Topology)
	case o.Source == model.AlarmsSource:
		w.observeAlarms(o.Alarms, emit)
	case o.Source == model.ProbeSource:
		w.observeProbes(o.Probes, emit)
	}
}

// Tick lets time pass: a source that has gone quiet is stale, and what it told
// becomes unknown.
func (w *Window) Tick(now time.Time, emit func(model.Judgement)) {
	w.advance(now)
	w.source(sweepID) // a first sweep that never returns is as blind as a later one
	for id, s := range w.sources {
		if s.goesStale(now) {
			w.lose(id.lane, emit)
		}
	}
	if !w.up(sweepID) {
		w.judgeCluster(emit)
	}
	for _, a := range w.apps {
		if !w.up(a.id()) {
			w.judgeApp(a, emit)
		}
	}
}

// lose forgets what a lane told.
func (w *Window) lose(lane model.Source, emit func(model.Judgement)) {
	switch lane {
	case model.SweepSource:
		for _, q := range w.ordered {
			q.lose()
		}
		w.judgeAll(emit)
	case model.AlarmsSource:
		w.judgeNodes(alarmRules, emit)
	}
}

// observeSweep folds a sweep in. watched is the time since the last, or 0 after a gap.
func (w *Window) observeSweep(snapshot *model.Snapshot, began time.Time, watched time.Duration) {
	last := w.snapshot
	w.snapshot = snapshot
	w.sweeps++
	w.observeReads(last, began)
	w.observeNodes(snapshot)
	next := 0
	for _, q := range w.ordered { // both are sorted by ID
		for next < len(snapshot.Queues) && snapshot.Queues[next].ID.Compare(q.ID) < 0 {
			next++
		}
		if next < len(snapshot.Queues) && snapshot.Queues[next].ID == q.ID {
			q.observe(snapshot.Queues[next].Stats, watched)
		} else {
			q.lose()
		}
	}
	w.observeVhosts(snapshot.Vhosts)
	w.connections.observe(w.clock.now, snapshot.Broker.ConnectionsOpened)
	w.forgetSaved()
}

func (w *Window) observeTopology(topology *model.Topology) {
	w.topology = topology
	if topology.Clients != w.clients { // the collector repeats the clients when only bindings changed
		w.observeClients(topology.Clients)
	}
	w.attach()
}

func (w *Window) observeProbes(probes []model.Probe, emit func(model.Judgement)) {
	for _, probe := range probes {
		if q := w.queues[probe.Queue]; q != nil && q.probe(probe) {
			w.judgeGroup(q.group, liveRules, emit)
		}
	}
}

// advance moves the clock, and the samples with it if the wall clock jumped.
func (w *Window) advance(now time.Time) {
	if jump := w.clock.advance(now); jump != 0 {
		for _, q := range w.ordered {
			q.history = q.history.shifted(jump)
			q.latest.At += jump.Milliseconds()
			q.gap = gap{q.gap.from + jump.Milliseconds(), q.gap.to + jump.Milliseconds()}
		}
	}
}
