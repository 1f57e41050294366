package rules_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const (
	sweepPeriod = 5 * time.Second
	gib         = 1 << 30
)

// sim is a cluster on a fake clock. It starts healthy, with three nodes and the
// work queue "orders", which has one consumer and dead-letters to "orders.dlq".
type sim struct {
	*testing.T
	now     time.Time
	seconds int
	cfg     *config.Config
	loop    *monitor.Loop

	queues      map[string]*simQueue
	orders, dlq *simQueue
	topology    model.Topology
	clients     model.Clients
	broker      model.Broker
	nodes       []model.Node
	vhost       model.Vhost
	others      []model.Vhost
	alarms      []model.Alarm
	// activity is what the app "shop" does between two scrapes.
	activity model.Activity

	// These make a source fail.
	sweepProblem, topologyProblem, nodesProblem, appProblem, alarmsProblem *model.Problem
	// topologyLate keeps the topology lane from answering at all.
	topologyLate bool
	// period is the sweep's.
	period time.Duration
	// opened holds every incident that has been open at a sweep.
	opened map[model.Subject]model.Incident
	// endings holds how every incident that closed did so.
	endings map[model.Ending]bool
}

// simQueue keeps a second-by-second record, so that a sweep can see its depths and its counters late.
type simQueue struct {
	model.Declaration
	model.Counters
	ready, unacked, consumers int64
	// spoil changes what a sweep reports.
	spoil                 func(*model.QueueStats)
	depthLag, countersLag int
	past                  []model.QueueStats
	// read is what thumper dlq commands have declared for the queue.
	read model.DLQRead
}

func (q *simQueue) publish(n int64) { q.ready, q.Published = q.ready+n, q.Published+n }

func (q *simQueue) deliver(n int64) int64 {
	n = min(n, q.ready)
	q.ready, q.unacked, q.Delivered = q.ready-n, q.unacked+n, q.Delivered+n
	return n
}

func (q *simQueue) ack(n int64) { q.unacked, q.Acked = q.unacked-n, q.Acked+n }

// work delivers and acks up to n.
func (q *simQueue) work(n int64) { q.ack(q.deliver(n)) }

func (q *simQueue) autoAck(n int64) {
	n = q.deliver(n)
	q.unacked, q.AutoAcked = q.unacked-n, q.AutoAcked+n
}

// rejectInto delivers up to n and dead-letters them, which bumps no counter.
func (q *simQueue) rejectInto(dlq *simQueue, n int64) {
	n = q.deliver(n)
	q.unacked, dlq.ready = q.unacked-n, dlq.ready+n
}

func (q *simQueue) record() {
	q.past = append(q.past[max(len(q.past)-20, 0):], model.QueueStats{
		Ready: model.Some(q.ready), Unacked: model.Some(q.unacked), Consumers: model.Some(q.consumers),
		Counters: model.Some(q.Counters), State: "running", Node: "rabbit@a",
	})
}

func (q *simQueue) seen() model.Queue {
	stats := q.past[max(len(q.past)-1-q.depthLag, 0)]
	stats.Counters = q.past[max(len(q.past)-1-q.countersLag, 0)].Counters
	if q.spoil != nil {
		q.spoil(&stats)
	}
	return model.Queue{Declaration: q.Declaration, Stats: stats}
}

// newSim holds "orders*" to a contract with those further keys.
func newSim(t *testing.T, keys string) *sim {
	t.Helper()
	return newSimWith(t, `contracts: [{queues: "orders*", owner: payments, `+keys+`}]`)
}

const withApp = "apps: [{name: shop, cluster: prod, owner: checkout, urls: http://shop/metrics}]\n"

func newAppSim(t *testing.T, keys string) *sim {
	t.Helper()
	return newSimWith(t, withApp+`contracts: [{queues: "orders*", owner: payments, `+keys+`}]`)
}

func load(t *testing.T, rest string) *config.Config {
	t.Helper()
	return rig.Must(config.Load(rig.WriteFile(t, t.TempDir(), "thumper.yml", `
clusters: [{name: prod, urls: "http://broker", amqp: "amqp://broker", username: u, password: p}]
owners: [{name: payments}, {name: platform}, {name: checkout}]
default_owner: platform
`+rest)))(t)
}

func newSimWith(t *testing.T, rest string) *sim {
	t.Helper()
	s := &sim{
		T: t, now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), cfg: load(t, rest), period: sweepPeriod,
		queues: map[string]*simQueue{}, opened: map[model.Subject]model.Incident{}, endings: map[model.Ending]bool{},
		broker:   model.Broker{Version: model.Version{Major: 4, Minor: 2}, ConnectionsOpened: model.Some[int64](0)},
		vhost:    model.Vhost{Name: "/", Dropped: model.Some[int64](0), Returned: model.Some[int64](0)},
		topology: model.Topology{LinksKnown: true},
		clients:  model.Clients{Blocked: model.Some[int64](0)},
	}
	for _, name := range []string{"rabbit@a", "rabbit@b", "rabbit@c"} {
		s.nodes = append(s.nodes, model.Node{
			Name: name, Running: model.Some(true), MemoryAlarm: model.Some(false), DiskAlarm: model.Some(false), PartitionsKnown: true,
			MemoryUsed: model.Some[int64](gib), MemoryLimit: model.Some[int64](4 * gib),
			DiskFree: model.Some[int64](100 * gib), DiskLimit: model.Some[int64](2 * gib),
			DescriptorsUsed: model.Some[int64](100), DescriptorsLimit: model.Some[int64](1000),
		})
	}
	for _, name := range []string{"", "shop", "dlx"} {
		s.topology.Exchanges = append(s.topology.Exchanges, model.Exchange{ID: model.ExchangeID{Vhost: "/", Name: name}, Type: "direct", Durable: true})
	}
	s.orders, s.dlq = s.declare("orders", deadLetterTo("dlx", "orders")), s.declare("orders.dlq", model.Settings{})
	s.bind("shop", "order", "orders")
	s.bind("dlx", "orders", "orders.dlq")
	s.orders.consumers = 1
	s.loop = monitor.NewLoop(s.now, s.cfg, "prod", notify.Memory{})
	return s
}

func deadLetterTo(exchange, key string) model.Settings {
	return model.Settings{DeadLetterExchange: model.Some(exchange), DeadLetterRoutingKey: model.Some(key)}
}

func id(name string) model.QueueID { return model.QueueID{Vhost: "/", Name: name} }

func (s *sim) declare(name string, arguments model.Settings) *simQueue {
	s.queues[name] = &simQueue{Declaration: model.Declaration{ID: id(name), Type: model.Classic, Durable: true, Arguments: &arguments}}
	return s.queues[name]
}

func (s *sim) bind(exchange, key, queue string) {
	s.topology.Bindings = append(slices.Clip(s.topology.Bindings), model.Binding{Vhost: "/", Source: exchange, RoutingKey: key, Destination: queue})
}

func (s *sim) unbind(queue string) {
	s.topology.Bindings = slices.DeleteFunc(slices.Clone(s.topology.Bindings), func(b model.Binding) bool { return b.Destination == queue })
}

// run lets time pass, calling each, if given, once a second.
func (s *sim) run(d time.Duration, each ...func()) {
	for range d / time.Second {
		for _, step := range each {
			step()
		}
		for _, q := range s.queues {
			q.record()
		}
		s.observe(model.Observation{Source: model.AlarmsSource, Period: time.Second, Alarms: s.alarms, Problem: s.alarmsProblem})
		if s.seconds%60 == 0 && !s.topologyLate {
			s.lookAtTopology()
		}
		if s.seconds%int(s.period/time.Second) == 0 {
			s.sweep()
		}
		s.wait(time.Second)
	}
}

// wait lets time pass with no word from any source.
func (s *sim) wait(d time.Duration) {
	s.now, s.seconds = s.now.Add(d), s.seconds+int(d/time.Second)
	s.loop.Step(s.now, monitor.Event{})
}

func (s *sim) observe(o model.Observation) {
	o.At = s.now
	s.loop.Step(s.now, monitor.Event{Observation: &o})
}

func (s *sim) lookAtTopology() {
	topology, clients := s.topology, s.clients
	clients.Channels, topology.Clients = slices.Clone(clients.Channels), &clients
	s.observe(model.Observation{Source: model.TopologySource, Period: time.Minute, Topology: &topology, Problem: cmp.Or(s.sweepProblem, s.topologyProblem)})
}

func (s *sim) sweep() {
	if len(s.cfg.Apps) > 0 {
		o := model.Observation{Source: model.AppSource, App: "shop", Period: s.period, Problem: s.appProblem}
		if s.appProblem == nil {
			o.Activity = new(s.activity)
		}
		s.observe(o)
	}
	snapshot := &model.Snapshot{Broker: s.broker, Vhosts: append([]model.Vhost{s.vhost}, s.others...), Nodes: slices.Clone(s.nodes), NodesProblem: s.nodesProblem}
	snapshot.Reads = map[model.QueueID]model.DLQRead{}
	for _, q := range s.queues {
		if s.vhost.Problem == nil {
			snapshot.Queues = append(snapshot.Queues, q.seen())
			if q.read.Running || len(q.read.Markers) > 0 {
				snapshot.Reads[q.ID] = q.read
			}
		}
	}
	slices.SortFunc(snapshot.Queues, func(a, b model.Queue) int { return a.ID.Compare(b.ID) })
	s.observe(model.Observation{Source: model.SweepSource, Period: s.period, Snapshot: snapshot, Problem: s.sweepProblem})
	s.loop.Report()
	for _, incident := range s.loop.Update().Incidents {
		if incident.Open() {
			s.opened[incident.Subject] = incident
		} else {
			s.endings[incident.Ending] = true
		}
	}
}

// restart is kill -9, and a start half a minute later.
func (s *sim) restart() {
	saved := notify.Memory{Tracker: s.loop.Update().Tracker, Progress: s.loop.Progress()}
	s.now, s.seconds = s.now.Add(30*time.Second), 0
	s.loop = monitor.NewLoop(s.now, s.cfg, "prod", saved)
}

func (s *sim) reload(rest string) {
	s.cfg = load(s.T, rest)
	s.loop.Step(s.now, monitor.Event{Config: s.cfg})
}

func (s *sim) findings(rule model.Rule) []model.TrackedFinding {
	r := s.loop.Report()
	found := slices.DeleteFunc(slices.Clone(r.Findings), func(f model.TrackedFinding) bool { return f.Rule != rule })
	for _, f := range r.Audit {
		if f.Rule == rule {
			found = append(found, model.TrackedFinding{Finding: *f, State: model.Firing})
		}
	}
	return found
}

// fires expects exactly one finding of the rule, firing and in breach now, whose summary has the words.
func (s *sim) fires(rule model.Rule, words ...string) model.TrackedFinding {
	s.Helper()
	found := s.findings(rule)
	if len(found) != 1 || found[0].State != model.Firing || found[0].Clearing || found[0].Unknown {
		s.Fatalf("want %s firing once, got %+v", rule, found)
	}
	for _, word := range words {
		if !strings.Contains(found[0].Summary, word) {
			s.Errorf("%s says %q, without %q", rule, found[0].Summary, word)
		}
	}
	if found[0].Fix == "" {
		s.Errorf("%s gives no next step", rule)
	}
	return found[0]
}

// clear expects no finding of the rule now.
func (s *sim) clear(rule model.Rule) {
	s.Helper()
	if found := s.findings(rule); len(found) > 0 {
		s.Fatalf("want no %s, got %q (%s)", rule, found[0].Summary, found[0].State)
	}
}

// quiet expects that no incident has ever opened, and that the rule is ok now.
func (s *sim) quiet(rule model.Rule) {
	s.Helper()
	for _, incident := range s.opened {
		s.Errorf("false alarm: %s: %s", incident.Findings[0].Rule, incident.Findings[0].Summary)
	}
	s.clear(rule)
	if s.loop.Report().Unknown[rule] > 0 {
		s.Errorf("%s is unknown, want ok", rule)
	}
}

// held expects the rule's incident to be open still, with no verdict.
func (s *sim) held(rule model.Rule) {
	s.Helper()
	if found := s.findings(rule); len(found) != 1 || found[0].State != model.Firing || !found[0].Unknown {
		s.Fatalf("want %s firing and unknown, got %+v", rule, found)
	}
}

func (s *sim) unknown(rule model.Rule) {
	s.Helper()
	s.clear(rule)
	if s.loop.Report().Unknown[rule] == 0 {
		s.Errorf("%s is ok, want unknown", rule)
	}
}

// ending tells how the latest incident that closed did so.
func (s *sim) ending() model.Ending {
	for _, incident := range s.loop.Update().Incidents {
		if !incident.Open() {
			return incident.Ending
		}
	}
	return ""
}

// neverRecovered expects that no incident has ever closed as recovered.
func (s *sim) neverRecovered() {
	s.Helper()
	if s.endings[model.Recovered] {
		s.Error("an incident closed as recovered")
	}
}

func noCounts(stats *model.QueueStats) { *stats = model.QueueStats{} }

var refused = &model.Problem{Reason: "connection refused", Fix: "Start it."}
