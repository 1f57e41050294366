// Package sim is a simulated cluster on a fake clock. It drives the real window, rules and tracker, for their tests.
package sim

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const (
	SweepPeriod = 5 * time.Second
	GiB         = 1 << 30
)

// Cluster is a cluster on a fake clock. It starts healthy, with three nodes and the
// work queue "orders", which has one consumer and dead-letters to "orders.dlq".
type Cluster struct {
	*testing.T
	Now     time.Time
	Seconds int
	Config  *config.Config
	Loop    *monitor.Loop

	Queues      map[string]*Queue
	Orders, DLQ *Queue
	Topology    model.Topology
	Clients     model.Clients
	Broker      model.Broker
	Nodes       []model.Node
	Vhost       model.Vhost
	OtherVhosts []model.Vhost
	Alarms      []model.Alarm
	// StreamConsumers and LagProblem go into the snapshot, after the queues' Overrides have run.
	StreamConsumers map[model.QueueID][]model.StreamConsumer
	LagProblem      *model.Problem
	// Activity is what the app "shop" does between two scrapes.
	Activity model.Activity

	// Plugin says where the numbers come from.
	Plugin model.PluginStatus
	// Totals are the plugin's counters for all queues together.
	Totals model.NodeTotals

	// These make a source fail.
	SweepProblem, TopologyProblem, NodesProblem, AppProblem, AlarmsProblem *model.Problem
	// TopologyLate keeps the topology source from answering.
	TopologyLate bool
	// Period is the time between sweeps, and SweepTime how long one takes.
	Period, SweepTime time.Duration
	// Opened holds every incident that has been open at a sweep.
	Opened map[model.Subject]model.Incident
	// Endings holds the endings of all incidents that have closed.
	Endings map[model.Ending]bool

	uptimesRise bool
}

// New starts a cluster in which "orders*" has a contract with those extra keys.
func New(t *testing.T, keys string) *Cluster {
	t.Helper()
	return NewWith(t, `contracts: [{queues: "orders*", owner: payments, `+keys+`}]`)
}

// AppConfig configures the app "shop".
const AppConfig = "apps: [{name: shop, cluster: prod, owner: checkout, urls: http://shop/metrics}]\n"

// NewWithApp is New with the app "shop".
func NewWithApp(t *testing.T, keys string) *Cluster {
	t.Helper()
	return NewWith(t, AppConfig+`contracts: [{queues: "orders*", owner: payments, `+keys+`}]`)
}

func load(t *testing.T, rest string) *config.Config {
	t.Helper()
	return rig.Must(config.Load(rig.WriteFile(t, t.TempDir(), "thumper.yml", `
clusters: [{name: prod, urls: "http://broker", amqp: "amqp://broker", username: u, password: p}]
owners: [{name: payments}, {name: platform}, {name: checkout}]
default_owner: platform
`+rest)))(t)
}

// NewWith starts a cluster with that text at the end of its config.
func NewWith(t *testing.T, rest string) *Cluster {
	t.Helper()
	zero := model.Some[int64](0)
	s := &Cluster{
		T: t, Now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), Config: load(t, rest), Period: SweepPeriod,
		Queues: map[string]*Queue{}, Opened: map[model.Subject]model.Incident{}, Endings: map[model.Ending]bool{},
		Broker:   model.Broker{Version: model.Version{Major: 4, Minor: 2}, ConnectionsOpened: zero},
		Vhost:    model.Vhost{Name: "/", Delivered: zero, Dropped: zero, Returned: zero},
		Topology: model.Topology{LinksKnown: true},
		Clients:  model.Clients{AllConsumers: true, Blocked: zero},
	}
	for _, name := range []string{"rabbit@a", "rabbit@b", "rabbit@c"} {
		s.Nodes = append(s.Nodes, model.Node{
			Name: name, Running: model.Some(true), PartitionsKnown: true,
			MemoryAlarm: model.Some(false), DiskAlarm: model.Some(false),
			MemoryUsed: model.Some[int64](GiB), MemoryLimit: model.Some[int64](4 * GiB),
			DiskFree: model.Some[int64](100 * GiB), DiskLimit: model.Some[int64](2 * GiB),
			DescriptorsUsed: model.Some[int64](100), DescriptorsLimit: model.Some[int64](1000),
		})
	}
	for _, name := range []string{"", "shop", "dlx"} {
		exchange := model.Exchange{ID: model.ExchangeID{Vhost: "/", Name: name}, Type: "direct", Durable: true}
		s.Topology.Exchanges = append(s.Topology.Exchanges, exchange)
	}
	s.Orders, s.DLQ = s.Declare("orders", DeadLetterTo("dlx", "orders")), s.Declare("orders.dlq", model.Settings{})
	s.Bind("shop", "order", "orders")
	s.Bind("dlx", "orders", "orders.dlq")
	s.Orders.Consumers = 1
	s.Loop = monitor.NewLoop(s.Now, s.Config, "prod", notify.Memory{})
	return s
}

func DeadLetterTo(exchange, key string) model.Settings {
	return model.Settings{DeadLetterExchange: model.Some(exchange), DeadLetterRoutingKey: model.Some(key)}
}

func ID(name string) model.QueueID { return model.QueueID{Vhost: "/", Name: name} }

func (s *Cluster) Declare(name string, arguments model.Settings) *Queue {
	declaration := model.Declaration{ID: ID(name), Type: model.Classic, Durable: true, Arguments: &arguments}
	s.Queues[name] = &Queue{Declaration: declaration}
	return s.Queues[name]
}

func (s *Cluster) Bind(exchange, key, queue string) {
	binding := model.Binding{Vhost: "/", Source: exchange, RoutingKey: key, Destination: queue}
	s.Topology.Bindings = append(slices.Clip(s.Topology.Bindings), binding)
}

func (s *Cluster) Unbind(queue string) {
	toQueue := func(b model.Binding) bool { return b.Destination == queue }
	s.Topology.Bindings = slices.DeleteFunc(slices.Clone(s.Topology.Bindings), toQueue)
}

// RunFor lets time pass with all sources running. It calls each once a second.
func (s *Cluster) RunFor(d time.Duration, each ...func()) {
	for range d / time.Second {
		for _, step := range each {
			step()
		}
		for _, q := range s.Queues {
			q.record()
		}
		s.Observe(model.Observation{
			Source: model.AlarmsSource, Period: time.Second, Alarms: s.Alarms, Problem: s.AlarmsProblem,
		})
		if s.Seconds%60 == 0 && !s.TopologyLate {
			s.PollTopology()
		}
		if s.Seconds%int(s.Period/time.Second) == 0 {
			s.sweep()
		}
		s.Idle(time.Second)
	}
}

// Idle lets time pass without any observation.
func (s *Cluster) Idle(d time.Duration) {
	s.Now, s.Seconds = s.Now.Add(d), s.Seconds+int(d/time.Second)
	for i := range s.Nodes {
		if uptime := &s.Nodes[i].Uptime; s.uptimesRise && uptime.Known {
			uptime.Value += d
		}
	}
	s.Loop.Step(s.Now, monitor.Event{})
}

func (s *Cluster) Observe(o model.Observation) {
	o.At = s.Now
	s.Loop.Step(s.Now, monitor.Event{Observation: &o})
}

func (s *Cluster) PollTopology() {
	topology, clients := s.Topology, s.Clients
	clients.Channels, topology.Clients = slices.Clone(clients.Channels), &clients
	problem := cmp.Or(s.SweepProblem, s.TopologyProblem)
	s.Observe(model.Observation{Source: model.TopologySource, Period: time.Minute, Topology: &topology, Problem: problem})
}

func (s *Cluster) sweep() {
	if len(s.Config.Apps) > 0 {
		o := model.Observation{Source: model.AppSource, App: "shop", Period: s.Period, Problem: s.AppProblem}
		if s.AppProblem == nil {
			o.Activity = new(s.Activity)
		}
		s.Observe(o)
	}
	snapshot := &model.Snapshot{
		Broker: s.Broker, Vhosts: append([]model.Vhost{s.Vhost}, s.OtherVhosts...),
		Nodes: slices.Clone(s.Nodes), NodesProblem: s.NodesProblem, Reads: map[model.QueueID]model.DLQRead{},
		Plugin: s.Plugin, NodeTotals: maps.Clone(s.Totals),
	}
	for _, q := range s.Queues {
		if s.Vhost.Problem == nil {
			snapshot.Queues = append(snapshot.Queues, q.seen())
			if q.Read.Running || len(q.Read.Markers) > 0 {
				snapshot.Reads[q.ID] = q.Read
			}
		}
	}
	snapshot.StreamConsumers, snapshot.LagProblem = s.StreamConsumers, s.LagProblem
	slices.SortFunc(snapshot.Queues, func(a, b model.Queue) int { return a.ID.Compare(b.ID) })
	s.Observe(model.Observation{
		Source: model.SweepSource, Period: s.Period, Took: s.SweepTime, Snapshot: snapshot, Problem: s.SweepProblem,
	})
	s.Loop.Report()
	for _, incident := range s.Loop.Update().Incidents {
		if incident.Open() {
			s.Opened[incident.Subject] = incident
		} else {
			s.Endings[incident.Ending] = true
		}
	}
}

// Restart is kill -9, and a start half a minute later.
func (s *Cluster) Restart() {
	saved := notify.Memory{Tracker: s.Loop.Update().Tracker, Progress: s.Loop.Progress()}
	s.Now, s.Seconds = s.Now.Add(30*time.Second), 0
	s.Loop = monitor.NewLoop(s.Now, s.Config, "prod", saved)
}

func (s *Cluster) Reload(rest string) {
	s.Config = load(s.T, rest)
	s.Loop.Step(s.Now, monitor.Event{Config: s.Config})
}
