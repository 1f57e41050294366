package collector

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// fixture is a vhost on a real broker, watched by a user with the least permissions.
type fixture struct {
	*rig.Broker
	t       *testing.T
	vhost   string
	channel *amqp091.Channel
	cluster model.Cluster
	// gets counts the calls of basic.get.
	gets int64
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	broker := rig.SharedBroker(t)
	return fixtureIn(t, broker, broker.Vhost(t))
}

func fixtureIn(t *testing.T, broker *rig.Broker, vhost string) *fixture {
	s := &fixture{Broker: broker, t: t, vhost: vhost, channel: broker.Channel(t, vhost), cluster: broker.Cluster(vhost)}
	s.loginAs("monitoring")
	s.Permit(t, s.cluster.Username, vhost, "^$", "^$", "^$")
	rig.Check(t, s.channel.Confirm(false))
	return s
}

func (s *fixture) loginAs(tags string) {
	name, password := s.User(s.t, tags)
	s.cluster.Username, s.cluster.Password = name, model.Secret(password)
}

func (s *fixture) id(queue string) model.QueueID { return model.QueueID{Vhost: s.vhost, Name: queue} }

func (s *fixture) declare(queue string, arguments amqp091.Table) {
	rig.Must(s.channel.QueueDeclare(queue, true, false, false, false, arguments))(s.t)
}

func (s *fixture) bind(queue, exchange, key string) {
	rig.Check(s.t, s.channel.ExchangeDeclare(exchange, "direct", true, false, false, false, nil))
	rig.Check(s.t, s.channel.QueueBind(queue, key, exchange, false, nil))
}

func (s *fixture) publish(queue string, message amqp091.Publishing) {
	s.t.Helper()
	if !rig.Must(s.channel.PublishWithDeferredConfirm("", queue, false, false, message))(s.t).Wait() {
		s.t.Fatal("a publish was refused")
	}
}

func (s *fixture) get(queue string) (message amqp091.Delivery) {
	rig.Eventually(s.t, "a message in "+queue, func() (ok bool) {
		var err error
		s.gets++
		message, ok, err = s.channel.Get(queue, false)
		rig.Check(s.t, err)
		return ok
	})
	return message
}

func (s *fixture) delete(parts ...string) {
	rig.Check(s.t, s.Request(http.MethodDelete, rig.Path(parts...), "", nil))
}

func eachType(t *testing.T, test func(t *testing.T, kind string)) {
	t.Parallel()
	for _, kind := range []string{"classic", "quorum"} {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func TestSweepAgreesWithWhatWasDone(t *testing.T) {
	eachType(t, func(t *testing.T, kind string) {
		s := newFixture(t)
		s.declare("orders", amqp091.Table{"x-queue-type": kind, "x-max-length": 100})
		s.Put(t, rig.Path("policies", s.vhost, "ttl"), `{"pattern":"^orders$","definition":{"expires":86400000}}`)
		for range 5 {
			s.publish("orders", amqp091.Publishing{Body: []byte("12345"), DeliveryMode: amqp091.Persistent})
		}
		rig.Check(t, s.get("orders").Ack(false))
		s.get("orders")
		gets := s.gets
		q := queueIn(run(t, s.cluster).await(model.SweepSource, "the counts", func(o model.Observation) bool {
			if o.Problem != nil {
				t.Fatal(o.Problem)
			}
			q := queueIn(o.Snapshot, s.vhost, "orders")
			return q.Stats.Ready.Is(3) && q.Stats.Unacked.Is(1) && q.Stats.ReadyBytes.Is(15) && q.Policy.Is("ttl") &&
				q.Stats.Counters.Is(model.Counters{Published: 5, Delivered: 2, Acked: 1, Gets: gets})
		}).Snapshot, s.vhost, "orders")
		equal(t, "type", string(q.Type), kind)
		equal(t, "max length", q.Arguments.MaxLength, some(100))
		equal(t, "consumers known", q.Stats.Consumers.Known, true)
		equal(t, "node", q.Stats.Node, s.Node)
	})
}

func TestHiddenVhostIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	for _, tags := range []string{"monitoring", "management"} {
		t.Run(tags, func(t *testing.T) {
			s := newFixture(t)
			s.loginAs(tags)
			hidden := s.NamedVhost(t, s.vhost+" it's")
			s.Put(t, rig.Path("queues", hidden, "q"), `{"durable":true}`)
			for _, vhost := range []string{s.vhost, hidden} {
				s.Permit(t, s.cluster.Username, vhost, "^$", "^$", "^$")
			}
			s.cluster.Vhosts = model.Globs{model.Glob(s.vhost), model.Glob(s.vhost + " *")}
			c := newCollector(t, s.cluster)
			snapshot := sweepOf(t, c)
			equal(t, "queues while permitted", len(snapshot.Queues), 1)
			equal(t, "nodes refused", snapshot.NodesProblem != nil, tags == "management")

			s.delete("permissions", hidden, s.cluster.Username)
			for range 2 {
				snapshot = sweepOf(t, c)
				equal(t, "the empty vhost", snapshot.Vhosts[0].Problem, nil)
				vhost, _ := vhostIn(snapshot, hidden)
				const command = `rabbitmqctl set_permissions -p '%s it'\''s' %s '^$' '^$' '^$'`
				wantProblem(t, vhost.Problem, fmt.Sprintf(command, s.vhost, s.cluster.Username))
			}
		})
	}
}

func TestDeletedVhostIsLeftOutUnlessTheConfigNamesIt(t *testing.T) {
	s := newFixture(t)
	short := s.vhost + " short-lived"
	s.Put(t, rig.Path("vhosts", short), "")
	s.Permit(t, s.cluster.Username, short, "^$", "^$", "^$")
	s.cluster.Vhosts = model.Globs{model.Glob(s.vhost + " *")}
	byGlob := newCollector(t, s.cluster)
	equal(t, "vhosts", len(sweepOf(t, byGlob).Vhosts), 1)
	s.delete("vhosts", short)
	equal(t, "vhosts", len(sweepOf(t, byGlob).Vhosts), 0)
	s.cluster.Vhosts = model.Globs{model.Glob(short)}
	byName := newCollector(t, s.cluster)
	wantProblem(t, sweepOf(t, byName).Vhosts[0].Problem, "does not exist")
	equal(t, "bindings", len(topologyOf(t, byName).Bindings), 0)
}

func TestEachWayOfBeingRefusedHasItsOwnFix(t *testing.T) {
	s := newFixture(t)
	sweepProblem := func(cluster model.Cluster) *model.Problem {
		return newCollector(t, cluster).sweeper.sweep(t.Context()).Problem
	}
	wrong := s.cluster
	wrong.Password = "wrong"
	wantProblem(t, sweepProblem(wrong), "refused the password", "authenticate_user")
	_, err := amqp.Dial(t.Context(), wrong, s.vhost, "test")
	wantProblem(t, problem.From(err), "refused the password")

	misplaced := s.cluster
	misplaced.URLs = []string{s.URL + "/rmq"}
	wantProblem(t, sweepProblem(misplaced), "path prefix")
	misplaced.URLs = []string{"http://" + s.AMQPAddress}
	wantProblem(t, sweepProblem(misplaced), "management port")

	s.loginAs("")
	wantProblem(t, sweepProblem(s.cluster), "has no tag", "set_user_tags")
	_, err = amqp.Dial(t.Context(), s.cluster, s.vhost, "test")
	wantProblem(t, problem.From(err), "set_permissions")
	s.loginAs("management")
	wantProblem(t, sweepProblem(s.cluster), "can see no vhost")
}

func TestNewQueuesWithUnusualNamesAreReadSingly(t *testing.T) {
	t.Parallel()
	broker := rig.SharedBroker(t)
	s := fixtureIn(t, broker, broker.NamedVhost(t, "/logs"))
	c := newCollector(t, s.cluster)
	topologyOf(t, c)
	for _, name := range []string{"a/b", "q?x=1", "a#b", "주문", "50% + \"more\"", ".."} {
		s.declare(name, amqp091.Table{"x-dead-letter-exchange": "dlx " + name})
		s.bind(name, "in "+name, name)
		rig.Check(t, s.channel.ExchangeDeclare("dlx "+name, "fanout", true, false, false, false, nil))
		rig.Check(t, s.channel.ExchangeBind("in "+name, "", "amq.fanout", false, nil))
		sweepOf(t, c)
		preferSingleRequests(c)
		seen, changed := c.topology.update(t.Context(), new(model.ProbePlan))
		equal(t, name+" is covered and bound",
			changed && seen.Topology.Covers(s.id(name)) && bound(seen.Topology, "in "+name, name), true)
		equal(t, name+" read singly", c.topology.routingCost == time.Hour, name != "..")
		equal(t, name+" as a whole pass reads it",
			management.SameRouting(seen.Topology, topologyOf(t, newCollector(t, s.cluster))), true)
	}
}

func TestChangesAreEmittedBetweenPasses(t *testing.T) {
	s := newFixture(t)
	s.cluster.TopologyInterval = time.Hour
	w := run(t, s.cluster)
	w.await(model.TopologySource, "the first pass", succeeded)
	awaitTopology := func(what string, holds func(*model.Topology) bool) {
		w.await(model.TopologySource, what, func(o model.Observation) bool { return o.Topology != nil && holds(o.Topology) })
	}
	s.declare("orders", nil)
	s.declare("orders.dlq", nil)
	s.bind("orders.dlq", "dlx", "orders")
	awaitTopology("the new queue", func(t *model.Topology) bool { return bound(t, "dlx", "orders.dlq") })
	s.Put(t, rig.Path("policies", s.vhost, "dead"), `{"pattern":"^orders$","definition":{"dead-letter-exchange":"dlx"}}`)
	awaitTopology("the new policy", func(t *model.Topology) bool { return len(t.Policies) == 1 })
	w.SetPlan(model.ProbePlan{DeadLetterExchanges: []model.ExchangeID{{Vhost: s.vhost, Name: "dlx"}}})
	s.delete("exchanges", s.vhost, "dlx")
	awaitTopology("the broken path", func(t *model.Topology) bool { return !bound(t, "dlx", "orders.dlq") })
}

func TestClientsLeaveOutThumperItself(t *testing.T) {
	s := newFixture(t)
	s.declare("orders", nil)
	rig.Check(t, s.channel.Qos(7, 0, false))
	rig.Must(s.channel.Consume("orders", "worker", false, false, false, false, nil))(t)
	own := rig.Must(amqp.Dial(t.Context(), s.Cluster(), s.vhost, "test"))(t)
	defer own.Close()
	rig.Must(rig.Must(own.Channel())(t).Consume("orders", "own", false, false, false, false, nil))(t)
	rig.Eventually(t, "the broker lists both", func() bool {
		var consumers, channels []struct{}
		rig.Check(t, s.Request(http.MethodGet, rig.Path("consumers", s.vhost), "", &consumers))
		rig.Check(t, s.Request(http.MethodGet, rig.Path("vhosts", s.vhost, "channels"), "", &channels))
		return len(consumers) == 2 && len(channels) == 2
	})
	c := newCollector(t, s.cluster)
	var clients *model.Clients
	rig.Eventually(t, "only the user's are left", func() bool {
		clients = topologyOf(t, c).Clients
		return len(clients.Consumers) == 1 && len(clients.Channels) == 1 && clients.Channels[0].Confirm.Is(true)
	})
	equal(t, "consumer", clients.Consumers[0], model.Consumer{
		Queue: s.id("orders"), Tag: "worker", Channel: clients.Channels[0].Name, AckRequired: model.Some(true),
		Prefetch: some(7),
	})
	equal(t, "blocked", clients.Blocked, some(0))
	equal(t, "all consumers are listed", clients.AllConsumers, true)

	s.loginAs("management")
	s.Permit(t, s.cluster.Username, s.vhost, "^$", "^$", "^$")
	clients = topologyOf(t, newCollector(t, s.cluster)).Clients
	equal(t, "consumers without the monitoring tag", len(clients.Consumers), 0)
	equal(t, "all are listed without the monitoring tag", clients.AllConsumers, false)
}

func TestConnectionHasItsClientsNameWithoutAPassword(t *testing.T) {
	s := newFixture(t)
	config := amqp091.Config{
		Vhost: s.vhost, Properties: amqp091.Table{"product": 7, "connection_name": "billing amqp://app:hunter2@rmq"},
	}
	connection := rig.Must(amqp091.DialConfig(s.AMQP, config))(t)
	defer connection.Close()
	c := newCollector(t, s.cluster)
	var got model.Connection
	rig.Eventually(t, "the connection is listed", func() bool {
		name := connection.LocalAddr().String() + " -> " + connection.RemoteAddr().String()
		got = topologyOf(t, c).Clients.Connections[name]
		return got.ClientName != ""
	})
	rig.WantText(t, got.ClientName, "billing")
	equal(t, "has the password", strings.Contains(got.ClientName, "hunter2"), false)
	equal(t, "user", got.User, "guest")
}

func TestLinkStatesOnARealBroker(t *testing.T) {
	s := newFixture(t)
	s.declare("out", nil)
	s.bind("out", "events", "")
	here := "amqp:///" + rig.Path(s.vhost)
	nowhere := "amqp://user:hunter2@" + rig.Loopback(rig.FreePort())
	for name, uri := range map[string]string{"good": here, "bad": nowhere} {
		s.Put(t, rig.Path("parameters", "shovel", s.vhost, name),
			fmt.Sprintf(`{"value":{"src-uri":%q,"src-queue":"out","dest-uri":%q,"dest-queue":"far"}}`, here, uri))
		s.Put(t, rig.Path("parameters", "federation-upstream", s.vhost, name),
			fmt.Sprintf(`{"value":{"uri":%q,"exchange":"amq.direct"}}`, uri))
	}
	s.Put(t, rig.Path("policies", s.vhost, "federate"),
		`{"pattern":"^events$","definition":{"federation-upstream-set":"all"}}`)
	want := []string{
		"federation bad to exchange events false", "federation good to exchange events true", "shovel bad false",
		"shovel good true",
	}
	links := run(t, s.cluster).await(model.TopologySource, fmt.Sprint(want), func(o model.Observation) bool {
		return o.Topology != nil && slices.EqualFunc(o.Topology.Links, want, func(l model.Link, want string) bool {
			return l.Running.Known && fmt.Sprint(l.Kind, " ", l.Name, " ", l.Running.Value) == want &&
				(l.Kind == "shovel" || l.State != "starting")
		})
	}).Topology.Links
	equal(t, "the shovel's queue", links[3].Queue, "out")
	equal(t, "federation says why: "+links[0].Reason, strings.Contains(links[0].Reason, "econnrefused"), true)
	equal(t, "password shown", strings.Contains(fmt.Sprint(links), "hunter2"), false)
}

func TestBrokerWithStatisticsOffAndNoPlugins(t *testing.T) {
	t.Parallel()
	broker := rig.NewBroker(t, rig.BrokerOptions{Config: "management_agent.disable_metrics_collector = true\n"})
	s := fixtureIn(t, broker, broker.Vhost(t))
	for _, kind := range []string{"classic", "quorum"} {
		s.declare(kind, amqp091.Table{"x-queue-type": kind})
		s.publish(kind, amqp091.Publishing{})
	}
	s.cluster.Vhosts = nil
	w := run(t, s.cluster)
	snapshot := w.await(model.SweepSource, "both depths", func(o model.Observation) bool {
		return o.Snapshot != nil && len(o.Snapshot.Queues) == 2 && o.Snapshot.Queues[0].Stats.Ready.Is(1) &&
			o.Snapshot.Queues[1].Stats.Ready.Is(1)
	}).Snapshot
	equal(t, "counters or consumers known",
		snapshot.Queues[0].Stats.Counters.Known || snapshot.Queues[0].Stats.Consumers.Known, false)
	equal(t, "node", snapshot.Broker.StatsOff && snapshot.Nodes[0].Running.Is(true), true)
	wantProblem(t, snapshot.Vhosts[0].Problem, `vhost "/"`)
	topology := w.await(model.TopologySource, "a topology", succeeded).Topology
	equal(t, "clients", topology.Clients, nil)
	equal(t, "links known", topology.LinksKnown, true)
	equal(t, "queues covered", len(topology.Seen), 2)

	rig.Must(broker.Ctl("set_vm_memory_high_watermark", "0.000001"))(t)
	alarms := w.await(model.AlarmsSource, "the alarm", func(o model.Observation) bool { return len(o.Alarms) > 0 }).Alarms
	equal(t, "alarm", alarms[0], model.Alarm{Node: broker.Node, Rule: model.MemoryAlarm})
}
