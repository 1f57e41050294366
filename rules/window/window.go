// Package window holds all that the rules know about one cluster: the inventory, recent samples and counters,
// and the health of each source. It does no I/O and reads no clock: the time comes with each observation.
package window

import (
	"cmp"
	"time"

	"github.com/thumper/thumper/model"
)

// Window is one cluster's recent past. One goroutine owns it. Rules read it and never write to it.
type Window struct {
	clock
	Validity
	clusterEvidence
	Cluster   model.Cluster
	Contracts model.Contracts
	// TargetVersion replaces the broker's version, to show what an upgrade would change.
	TargetVersion model.Version

	Sweep, pluginSource, TopologySource, alarmsSource, probeSource Source
	sweeps                                                         int64
	// gapStart and gapEnd are the sweeps around the latest gap or hang.
	gapStart, gapEnd time.Time
	// sourceChanged is the time of the latest sweep whose counters came from another source than those before.
	sourceChanged int64

	// Snapshot and Topology are the latest that were read. Inventory and Plan are derived from them.
	Snapshot  *model.Snapshot
	Topology  *model.Topology
	Inventory *model.Inventory
	Plan      model.ProbePlan
	// redeclared means that queues came or went in the latest sweep, and churn that they did in the one before too.
	// The next sweep then probably needs a new inventory anyway, so a new topology waits for it.
	redeclared, churn, topologyWaits bool

	// Queues are sorted by ID. Groups and Missing are indexed by subject.
	Queues  []*Queue
	Groups  map[model.Subject]*Group
	Missing map[model.Subject]MissingQueue
	byID    map[model.QueueID]*Queue
	// Deleted are the queues that are gone, and have lost messages or may have.
	Deleted     map[model.Subject][]*Queue
	deletedByID map[model.QueueID]*Queue
	// Tapped are the queues that have a tap or are refused one. probed have a probe, and reading an ownRead.
	Tapped                       map[model.QueueID]*Queue
	probed, reading              []*Queue
	replays                      map[model.QueueID][]replay
	expected                     map[model.QueueID]expectation
	queueReports, deletedReports []*model.QueueReport

	Nodes       map[string]*Node
	minUptime   time.Duration
	AnyNodeDown bool
	alarms      []model.Alarm
	LastAlarm   time.Time
	// lastRejoin is when a node last came back or listed a partition.
	lastRejoin time.Time
	Vhosts     map[string]*Vhost
	// ConnectionsOpened has a reading for the end of each of the last three buckets, and one for their start.
	ConnectionsOpened Series[int64]
	connections       counter

	Clients   *model.Clients
	ClientsAt time.Time
	// channels are the consuming channels by name, and channelsOf are the same by queue.
	channels   map[string]*Channel
	channelsOf map[model.QueueID][]*Channel
	// closedHung are the hung channels that have closed, until it is known whether their consumers work again.
	closedHung []*Channel
	// withoutChannel marks the queues that have a consumer without a channel: AMQP 1.0, MQTT or the stream protocol.
	// amqp10Consumers is the same without those that may use the stream protocol.
	withoutChannel, amqp10Consumers map[model.QueueID]bool
	// UnroutableChannels publish unroutable messages. They are indexed by vhost.
	UnroutableChannels map[string][]*Channel
	// Links are indexed by the queue that they serve.
	Links map[model.QueueID][]model.Link

	Apps []*App
	// consumedBy is an index of Apps. AnyAppUnknown means that we do not know yet what some app consumes.
	consumedBy    map[model.QueueID][]*App
	AnyAppUnknown bool

	// saved and savedSubjects come from the last process. They are kept until a sweep has covered them.
	saved         map[model.QueueID]model.Progress
	savedSubjects []model.Subject
	// countedVhosts are sorted. All their DLQs have been counted, by this process or the last.
	countedVhosts []string
	firstStart
	contractStates contractStates
	alternates     alternates

	// Unknown and AuditUnknown count the subjects that each rule could not judge. The engine sets them for the Report.
	Unknown, AuditUnknown [model.RuleCount]int
	// Gaps are the queues whose limits could not be judged at the latest sweep. The engine sets them too.
	Gaps map[GapKey]Gap
}

// Change says which subjects must be judged again after an event.
type Change struct {
	// Inventory means that the inventory or the topology is new, so the audit must run.
	Inventory bool
	// Sweep means that a sweep succeeded, failed or became stale. It concerns every subject except the apps.
	Sweep           bool
	Cluster, Alarms bool
	Apps            []*App
	Probed, Tapped  []*Group
}

// New returns a window with the progress that the last process saved. Call Configure before the first observation.
func New(now time.Time, cluster string, progress []model.Progress) *Window {
	w := &Window{
		clock:   clock{Now: now, started: now},
		Groups:  map[model.Subject]*Group{},
		Deleted: map[model.Subject][]*Queue{},
		Nodes:   map[string]*Node{},
		Gaps:    map[GapKey]Gap{},
		byID:    map[model.QueueID]*Queue{},
		replays: map[model.QueueID][]replay{},
		Cluster: model.Cluster{Name: cluster},
	}
	w.amqp10SeenAt, w.deliveredIn = map[string]time.Time{}, map[string]model.Count{}
	w.channelClosedAt, w.deletedByID = map[model.QueueID]time.Time{}, map[model.QueueID]*Queue{}
	w.restore(progress)
	return w
}

// Configure says what to watch, at the start and after a reload.
func (w *Window) Configure(cluster model.Cluster, contracts model.Contracts, apps []model.App) Change {
	w.Cluster, w.Contracts = cluster, contracts
	w.contractStates.ids = nil
	w.start(&w.Sweep, model.SweepSource) // a first sweep that never returns must become stale too
	w.configureApps(apps)
	if w.Snapshot != nil { // a queue that is watched from now on is not new
		w.countedVhosts = nil
	}
	return w.resolve()
}

// Observe records an observation.
func (w *Window) Observe(o *model.Observation) (change Change) {
	w.advance(o.At)
	switch o.Source {
	case model.SweepSource:
		return w.observeSweep(o)
	case model.TopologySource:
		return w.observeTopology(o)
	case model.AlarmsSource:
		w.observeAlarms(o)
		change.Alarms = true
	case model.ProbeSource:
		change.Probed = w.observeProbes(o)
	case model.TapSource:
		change.Tapped = w.observeTap(o.Tap)
	case model.AppSource:
		change.Apps = w.observeApp(o)
	}
	return change
}

// Tick lets time pass. A source that has not answered for too long becomes stale, and its data unknown.
func (w *Window) Tick(now time.Time) (change Change) {
	w.advance(now)
	w.TopologySource.expire(now)
	w.probeSource.expire(now)
	if w.Sweep.expire(now) {
		change = w.failSweep()
	}
	if w.pluginSource.expire(now) && !w.Sweep.Up {
		w.pluginSource.Problem = &model.Problem{Reason: "it is not read while sweeps fail", Fix: w.Sweep.Problem.Fix}
	}
	if w.Sweep.Problem != nil && w.Since(w.Sweep.LastSuccess) > w.Sweep.StaleAfter() {
		for _, a := range w.Apps { // without a broker, an app has no traffic, and its silence proves nothing
			a.invalidate(w.Now)
		}
	}
	change.Cluster, change.Alarms = !w.Sweep.Up, w.alarmsSource.expire(now)
	for _, a := range w.Apps {
		a.Source.expire(now)
		if !a.Source.Up {
			change.Apps = append(change.Apps, a)
		}
	}
	return change
}

func (w *Window) observeSweep(o *model.Observation) (change Change) {
	last := w.Sweep.LastSuccess
	w.record(&w.Sweep, o)
	if o.Problem != nil {
		return w.failSweep()
	}
	if w.Since(last) > w.Sweep.StaleAfter() || o.Took > w.Sweep.Period {
		w.gapStart, w.gapEnd = last, w.Now
	}
	previous := cmp.Or(w.Snapshot, &model.Snapshot{})
	w.Snapshot = o.Snapshot
	w.observePlugin(o, previous.Plugin)
	w.observeVhosts()
	redeclared := !sameDeclarations(previous, w.Snapshot)
	w.churn, w.redeclared = redeclared && w.redeclared, redeclared && w.sweeps > 0
	if w.sweeps == 0 || redeclared || w.topologyWaits {
		change = w.resolve()
	}
	// The audit needs the sizes, which few sweeps of a large broker have.
	change.Inventory = change.Inventory || w.Snapshot.Plugin.Sizes && !previous.Plugin.Sizes
	w.sweeps++
	w.observeReads(previous.Reads)
	w.observeReplays()
	w.observeNodes()
	w.observeEvidence()
	w.observeConnections()
	listed, newUsage := w.Snapshot.Queues, false
	for _, q := range w.Queues { // both are sorted by ID
		for len(listed) > 0 && listed[0].ID.Compare(q.ID) < 0 {
			listed = listed[1:]
		}
		q.deadLetteredBefore = q.account.DeadLettered
		if len(listed) > 0 && listed[0].ID == q.ID {
			q.observe(listed[0].Stats, listed[0].Reductions)
			newUsage = q.observeUsage() || newUsage
		} else {
			q.clearStats()
		}
	}
	if newUsage {
		change = w.resolve()
	}
	w.observeAccounts()
	w.observeArrivalRates()
	w.observeDeadLetterTotals()
	w.observeDeleted()
	w.observeBaselines()
	w.pruneSaved()
	w.indexApps()
	change.Sweep = true
	return change
}

func (w *Window) failSweep() Change {
	for _, q := range w.Queues {
		q.clearStats()
	}
	w.indexApps()
	return Change{Sweep: true}
}

func (w *Window) observeTopology(o *model.Observation) Change {
	w.record(&w.TopologySource, o)
	if o.Problem != nil {
		return Change{}
	}
	previous := w.Topology
	w.Topology, w.Links = o.Topology, map[model.QueueID][]model.Link{}
	for _, link := range w.Topology.Links {
		id := model.QueueID{Vhost: link.Vhost, Name: link.Queue}
		w.Links[id] = append(w.Links[id], link)
	}
	w.estimateUnroutable()
	if w.Topology.Clients != w.Clients { // the collector repeats the clients when only bindings changed
		w.observeClients(w.Topology.Clients)
	}
	// Most topologies differ from the previous one only in their clients, and need no new inventory.
	rerouted := previous == nil || w.Topology.Revision == 0 || w.Topology.Revision != previous.Revision
	if w.topologyWaits || rerouted && previous != nil && w.churn {
		w.topologyWaits = true
		return Change{}
	} else if w.Inventory == nil || rerouted {
		return w.resolve()
	}
	w.findMissing()
	return Change{Inventory: true}
}

// advance moves the clock. If the wall clock jumped, it moves the samples too.
func (w *Window) advance(now time.Time) {
	if jump := w.clock.advance(now).Milliseconds(); jump != 0 {
		w.sourceChanged += jump
		for _, q := range w.Queues {
			q.History = q.History.shifted(jump)
			if q.Latest.At != 0 {
				q.Latest.At += jump
			}
			q.earlier = q.earlier.shifted(jump)
			times := append(q.account.times(),
				&q.resetAt, &q.completedAt, &q.deliveredAt, &q.droppingAt, &q.emptyAt, &q.firstSeen)
			for _, at := range times {
				if *at != 0 {
					*at += jump
				}
			}
		}
	}
}

// Subject names a node, a vhost, an app or the cluster itself.
func (w *Window) Subject(kind model.SubjectKind, name string) model.Subject {
	return model.Subject{Kind: kind, Cluster: w.Cluster.Name, Name: name}
}

// Finding starts a warning about the cluster.
func (w *Window) Finding(rule model.Rule) model.Finding {
	f := w.Contracts.Defaults.Finding(rule, w.Subject(model.ClusterSubject, w.Cluster.Name))
	f.Severity = model.Warning
	return f
}
