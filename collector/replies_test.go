package collector

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

func some(n int64) model.Count { return model.Some(n) }

func TestRealRepliesOfEveryVersion(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			seen := realReplies(t, version).collector(t).Once(t.Context())
			for _, o := range seen {
				if o.Problem != nil {
					t.Fatalf("%s: %v", o.Source, o.Problem)
				}
			}
			loaded, snapshot := seen[0].Topology, seen[1].Snapshot
			equal(t, "version", snapshot.Broker.Version.String(), version)
			equal(t, "queues", len(snapshot.Queues), 5)

			orders := queueIn(snapshot, "shop", "orders")
			equal(t, "type", orders.Type, model.Quorum)
			equal(t, "policy", orders.Policy, model.Some("orders-dlx"))
			equal(t, "operator policy", orders.OperatorPolicy, model.Some(""))
			equal(t, "orders", orders.Stats, model.QueueStats{
				Ready: some(4), Unacked: some(3), Consumers: some(1), HeldDeadLetters: some(0), ReadyBytes: some(32),
				Persistent: some(7), PersistentBytes: some(56),
				Counters: model.Some(model.Counters{Published: 20, Delivered: 17, Acked: 10, Redelivered: 1}),
				State:    "running", Node: "rabbit@localhost", Members: 1, Online: 1,
			})
			emails := queueIn(snapshot, "shop", "emails")
			equal(t, "arguments", *emails.Arguments, model.Settings{
				DeadLetterExchange: model.Some("dlx"), DeadLetterRoutingKey: model.Some("emails"), MaxLength: some(5),
			})
			equal(t, "a counter that has not moved", emails.Stats.Counters, model.Some(model.Counters{Published: 8}))
			equal(t, "a queue with no counters yet", queueIn(snapshot, "shop", "emails.dlq").Stats.Counters,
				model.Some(model.Counters{}))

			shop, _ := vhostIn(snapshot, "shop")
			equal(t, "vhost", [3]model.Count{shop.Dropped, shop.Returned, shop.Delivered},
				[3]model.Count{some(1), some(0), some(17)})
			equal(t, "its problem", shop.Problem, nil)
			node := snapshot.Nodes[0]
			equal(t, "node",
				node.Running.Is(true) && node.MemoryAlarm.Is(false) && node.PartitionsKnown && node.DiskLimit.Is(50_000_000), true)

			equal(t, "bindings", len(loaded.Bindings), 5)
			equal(t, "seen", len(loaded.Seen), 5)
			equal(t, "policy", topology.ParseSettings(loaded.Policies[0].Definition, "").DeliveryLimit, some(5))
			consumer := loaded.Clients.Consumers[0]
			equal(t, "consumer", consumer, model.Consumer{
				Queue: orders.ID, Tag: "orders-worker", Channel: loaded.Clients.Channels[0].Name, AckRequired: model.Some(true),
				Prefetch: some(3),
			})
			equal(t, "unroutable", loaded.Clients.Channels[1].Unroutable, 1)
			equal(t, "links are known to be none", loaded.LinksKnown && loaded.Links == nil, true)

			alarms := []model.Alarm{
				{Node: "rabbit@localhost", Rule: model.DiskAlarm}, {Node: "rabbit@localhost", Rule: model.MemoryAlarm},
			}
			equal(t, "alarms", cmp.Diff(alarms, seen[2].Alarms), "")
		})
	}
}

func TestStatisticsOffGivesDepthsAndNothingElse(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			r := realReplies(t, version)
			for _, name := range []string{"overview", "nodes", "queues"} {
				r[name] = realReply(t, version, name+"-collector-off")
			}
			r["queues totals"] = realReply(t, version, "queues-totals-only")
			c := r.collector(t)
			snapshot := sweepOf(t, c)
			orders := queueIn(snapshot, "shop", "orders").Stats
			equal(t, "statistics off", snapshot.Broker.StatsOff, true)
			equal(t, "depth", orders.Depth(), some(7))
			equal(t, "state", orders.State, "running")
			equal(t, "anything else known",
				orders.Consumers.Known || orders.Counters.Known || snapshot.Nodes[0].MemoryAlarm.Known, false)
			equal(t, "a stream's depth", queueIn(snapshot, "shop", "audit").Stats.Ready, model.Count{})
			equal(t, "clients", topologyOf(t, c).Clients, nil)

			r["queues totals"] = "[]"
			silent := queueIn(sweepOf(t, c), "shop", "orders")
			equal(t, "a queue that gives no totals is listed, and unknown", silent.Durable && !silent.Stats.Ready.Known, true)
		})
	}
}

// withQueue sweeps a broker whose one queue has these fields.
func withQueue(t *testing.T, fields string) *model.Queue {
	r := realReplies(t, "4.2.5")
	r["queues"] = `[{"name":"q","vhost":"shop",` + fields + `}]`
	return queueIn(sweepOf(t, r.collector(t)), "shop", "q")
}

func TestQueueWithoutCountsIsUnknown(t *testing.T) {
	q := withQueue(t, `"durable":true,"message_stats":{"publish":3}`)
	equal(t, "stats", q.Stats, model.QueueStats{})
	equal(t, "policy", q.Policy.Known, false)
}

func TestInvalidNumberIsUnknownAndTheRestCounts(t *testing.T) {
	for _, unusual := range []string{
		"null", `"7"`, "7.5", "7e2", "-1", "[]", "{}", "true", "18446744073709551615", strings.Repeat("9", 400),
	} {
		q := withQueue(t, fmt.Sprintf(`"messages_ready":5,"consumers":%s,"message_stats":{"ack":%[1]s,"publish":2}`, unusual))
		equal(t, unusual, q.Stats, model.QueueStats{Ready: some(5)})
	}
}

func TestQueueThatIsDownHasNoNumbers(t *testing.T) {
	q := withQueue(t, `"state":"down","messages_ready":0,"consumers":1,"members":["a","b","c"],"online":["a"]`)
	equal(t, "stats", q.Stats, model.QueueStats{State: "down", Members: 3, Online: 1, MemberNodes: "a b c"})
}

func TestMirrorsCountWithTheirMaster(t *testing.T) {
	q := withQueue(t, `"slave_nodes":["b","c"],"synchronised_slave_nodes":["b"]`)
	equal(t, "stats", q.Stats, model.QueueStats{Members: 3, Online: 2})
}

func TestNodeAlarmsAreUnknownWhenMissingOrStopped(t *testing.T) {
	r := realReplies(t, "4.2.5")
	r["nodes"] = `[{"name":"c","running":true,"partitions":["a"],"disk_free":"unknown"},
		{"name":"a","running":false,"mem_alarm":false}]`
	want := []model.Node{
		{Name: "a", Running: model.Some(false)},
		{Name: "c", Running: model.Some(true), Partitions: []string{"a"}, PartitionsKnown: true},
	}
	equal(t, "nodes", cmp.Diff(want, sweepOf(t, r.collector(t)).Nodes), "")
}

func TestUnreadableListingFailsTheSweep(t *testing.T) {
	whole := realReply(t, "4.2.5", "queues")
	for name, body := range map[string]string{
		"cut in an entry": whole[:len(whole)/2], "cut after an entry": strings.TrimRight(whole, "]\n"), "empty": "",
		"null":      "null",
		"an object": `{"items":[]}`, "a page": "<html>", "text after it": "[]<html>", "not a queue": "[7]",
		"no name": `[{"vhost":"shop"}]`, "unusual vhost": `[{"name":"q","vhost":[]}]`,
	} {
		r := realReplies(t, "4.2.5")
		r["queues"] = body
		if seen := r.collector(t).sweeper.sweep(t.Context()); seen.Problem == nil || seen.Snapshot != nil {
			t.Errorf("%s: the sweep passed", name)
		}
	}
}

func TestVhostThatIsDownIsNotAnEmptyOne(t *testing.T) {
	r := realReplies(t, "4.2.5")
	r["vhosts"] = `[{"name":"shop","cluster_state":{"a":"stopped","b":"nodedown"}},
		{"name":"/","cluster_state":{"a":"stopped","b":"running"}}]`
	snapshot := sweepOf(t, r.collector(t))
	equal(t, "a vhost that runs somewhere", snapshot.Vhosts[0].Problem, nil)
	wantProblem(t, snapshot.Vhosts[1].Problem, "not running", "rabbitmqctl restart_vhost -p shop")
}

func TestVhostDeletedDuringTheListingIsLeftOut(t *testing.T) {
	r := realReplies(t, "4.2.5")
	r["vhosts"] = `[[],{},{"name":"shop","cluster_state":{"a":"running"}}]`
	equal(t, "vhosts", len(sweepOf(t, r.collector(t)).Vhosts), 1)
}

func TestVhostMissingFromTheListingIsAskedByName(t *testing.T) {
	r := realReplies(t, "4.2.5")
	r["queues"], r["queues/shop"] = "[]", r["queues"]
	equal(t, "queues", len(sweepOf(t, r.collector(t)).Queues), 5)
}

func TestLinksLoseTheirCredentialsAndKeepTheirQueue(t *testing.T) {
	r := realReplies(t, "4.2.5")
	r["shovels"] = `[{"name":"out","vhost":"shop","state":"running",
		"src_uri":"amqp:///shop","src_queue":"orders","dest_uri":"amqp://far"}]`
	r["federation-links"] = `[{"upstream":"up","vhost":"shop","queue":"emails","status":"error",
		"error":"{bad,<<\"amqp://u:hun@ter2@far/v?password=hunter2\">>,\n {amqp_params_network,<<\"u\">>,<<\"hunter2\">>}}"}]`
	c := r.collector(t)
	federation := topologyOf(t, c).Links[0]
	equal(t, "reason", federation.Reason, `{bad,<<"amqp://far/v?password=">>, {amqp_params_network`)
	equal(t, "running", federation.Running, model.Some(false))

	r["shovels"] = `[{"name":"out","vhost":"shop","state":"terminated","reason":"needed a restart"}]`
	equal(t, "shovel", topologyOf(t, c).Links[1], model.Link{
		Kind: "shovel", Vhost: "shop", Name: "out", Queue: "orders", State: "terminated", Running: model.Some(false),
		Reason: "needed a restart",
	})
}

func TestUnreadablePolicyListIsNotAnEmptyOne(t *testing.T) {
	for _, body := range []string{"null", "[]<html>", "{}", `[{"name":"p","vhost":"/"}]`} {
		r := realReplies(t, "4.2.5")
		r["policies"] = body
		wantProblem(t, r.collector(t).topology.readAll(t.Context()).Problem, "/api/policies", "not RabbitMQ's")
	}
}
