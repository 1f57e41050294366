package topology_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/topology"
)

func TestMain(m *testing.M) { rig.Main(m) }

var (
	firstSeed     = flag.Uint64("seed", 1, "the first random topology's seed")
	topologyCount = flag.Int("topologies", 240, "how many random topologies to build")
)

// batch is how many topologies share a vhost. Each new policy makes the broker go through all of it.
const batch = 20

// TestPredictionsMatchTheBroker builds random topologies, rejects a message in
// each, and compares where it arrives with the route that was predicted from the API's replies.
func TestPredictionsMatchTheBroker(t *testing.T) {
	b := rig.SharedBroker(t)
	reachCounts := map[string]int{}
	for first := 0; first < *topologyCount; first += batch {
		t.Run(fmt.Sprint("from seed ", *firstSeed+uint64(first)), func(t *testing.T) {
			var all []*randomTopology
			for i := first; i < min(first+batch, *topologyCount); i++ {
				all = append(all, newRandomTopology(*firstSeed+uint64(i), b.Version))
			}
			runBatch(t, b, all, reachCounts)
		})
	}
	t.Logf("RabbitMQ %s: %v", b.Version, reachCounts)
	always := reachCounts[string(model.ReachAlways)]
	never := reachCounts[string(model.ReachNever)] + reachCounts[string(model.ReachUnset)]
	if always+never < *topologyCount*3/4 || always < *topologyCount/4 || never < *topologyCount/8 {
		t.Errorf("too few predictions are definite, or too few of one kind: %v", reachCounts)
	}
}

func runBatch(t *testing.T, b *rig.Broker, all []*randomTopology, reachCounts map[string]int) {
	vhost := b.Vhost(t)
	ch := b.Channel(t, vhost)
	rig.Check(t, ch.Confirm(false))
	// Policies come first, so that no queue has a moment without its own.
	for _, tr := range all {
		tr.putPolicies(t, b, vhost)
	}
	for _, tr := range all {
		tr.declare(t, ch)
	}
	reported, in := readBack(t, b, vhost)
	// A definitions file names no policies, so the model must also pick the right ones by itself.
	for i := range in.Queues {
		in.Queues[i].Policy, in.Queues[i].OperatorPolicy = model.Maybe[string]{}, model.Maybe[string]{}
	}
	matched := topology.Resolve(in)
	for _, p := range reported.Profiles {
		own := matched.Profile(p.ID)
		if own.AppliedPolicy != p.AppliedPolicy || own.AppliedOperatorPolicy != p.AppliedOperatorPolicy {
			t.Errorf("%s: the broker applies %v and %v, the model %v and %v", p.ID.Name, p.AppliedPolicy,
				p.AppliedOperatorPolicy, own.AppliedPolicy, own.AppliedOperatorPolicy)
		}
	}
	for _, tr := range all {
		tr.reject(t, ch)
	}
	for _, tr := range all {
		route := reported.Profile(model.QueueID{Vhost: vhost, Name: tr.work}).DeadLetterRoute
		reachCounts[string(route.Reach)]++
		tr.compare(t, ch, route, tr.exactPrediction(reported, vhost))
	}
}

// readBack resolves the vhost once the broker reports on every queue in it.
func readBack(t *testing.T, b *rig.Broker, vhost string) (*model.Inventory, topology.Input) {
	c := rig.Must(collector.New(b.Cluster(vhost), slog.New(slog.DiscardHandler)))(t)
	var in topology.Input
	rig.Eventually(t, "the broker reports every queue's policy", func() bool {
		in = topology.Input{}
		for _, seen := range c.Once(t.Context()) {
			if seen.Topology != nil {
				in.Topology = seen.Topology
			}
			if seen.Snapshot != nil {
				in.Queues, in.Version = seen.Snapshot.Queues, seen.Snapshot.Broker.Version
			}
		}
		return in.Topology != nil && len(in.Queues) > 0 && !slices.ContainsFunc(in.Queues, func(q model.Queue) bool {
			return !q.Policy.Known
		})
	})
	return topology.Resolve(in), in
}

func (tr *randomTopology) putPolicies(t *testing.T, b *rig.Broker, vhost string) {
	for kind, policies := range map[string][]model.Policy{"policies": tr.Topology.Policies,
		"operator-policies": tr.Topology.OperatorPolicies} {
		for _, p := range policies {
			body := rig.Must(json.Marshal(map[string]any{"pattern": p.Pattern, "apply-to": p.ApplyTo, "priority": p.Priority,
				"definition": p.Definition}))(t)
			rig.Check(t, b.Request(http.MethodPut, rig.Path(kind, vhost, p.Name), string(body), nil))
		}
	}
}

func amqpTable(from model.Table) amqp.Table {
	table := amqp.Table{}
	for key := range from {
		table[key] = from.Number(key).Value
		if from.Text(key).Known {
			table[key] = from.Text(key).Value
		}
	}
	return table
}

func (tr *randomTopology) declare(t *testing.T, ch *amqp.Channel) {
	for _, x := range tr.Topology.Exchanges {
		rig.Check(t, ch.ExchangeDeclare(x.ID.Name, x.Type, true, false, false, false, amqpTable(x.Arguments)))
	}
	for _, q := range tr.Queues {
		rig.Must(ch.QueueDeclare(q.ID.Name, q.Durable, false, false, false, amqpTable(tr.Declared[q.ID.Name])))(t)
	}
	for _, b := range tr.Topology.Bindings {
		if b.ToExchange {
			rig.Check(t, ch.ExchangeBind(b.Destination, b.RoutingKey, b.Source, false, amqpTable(b.Arguments)))
		} else {
			rig.Check(t, ch.QueueBind(b.Destination, b.RoutingKey, b.Source, false, amqpTable(b.Arguments)))
		}
	}
	if tr.deleted != "" {
		rig.Must(ch.QueueDelete(tr.deleted, false, false, false))(t)
	}
}

func publish(t *testing.T, ch *amqp.Channel, exchange, key string, message amqp.Publishing) {
	if !rig.Must(ch.PublishWithDeferredConfirm(exchange, key, false, false, message))(t).Wait() {
		t.Fatalf("a publish to %q with key %q was not confirmed", exchange, key)
	}
}

func (tr *randomTopology) reject(t *testing.T, ch *amqp.Channel) {
	publish(t, ch, tr.entry, tr.key, amqp.Publishing{Headers: amqpTable(tr.headers)})
	message, ok, err := ch.Get(tr.work, false)
	if err != nil || !ok {
		t.Fatalf("%s did not get its message: %v", tr.work, err)
	}
	rig.Check(t, message.Reject(false))
}

// exactPrediction is the route for the one key that the dead letter has.
func (tr *randomTopology) exactPrediction(inventory *model.Inventory, vhost string) model.Route {
	s := inventory.Profile(model.QueueID{Vhost: vhost, Name: tr.work}).Effective
	if !s.DeadLetterExchange.Known {
		return model.Route{Reach: model.ReachUnset}
	}
	return inventory.Router.Route(model.ExchangeID{Vhost: vhost, Name: s.DeadLetterExchange.Value},
		model.Some(s.DeadLetterRoutingKey.Or(tr.key)))
}

// arrivedIn returns the queues that hold a message. The work queue is asked first: it answers
// only after it has dealt with the reject, and the others after what it sent them.
func (tr *randomTopology) arrivedIn(t *testing.T, ch *amqp.Channel) (names []string) {
	publish(t, ch, "", tr.work, amqp.Publishing{Type: "marker"})
	for _, q := range tr.Queues {
		for q.ID.Name != tr.deleted {
			message, ok, err := ch.Get(q.ID.Name, false)
			rig.Check(t, err)
			if !ok {
				break
			}
			rig.Check(t, message.Ack(false))
			if message.Type != "marker" {
				names = append(names, q.ID.Name)
			}
		}
	}
	return names
}

func (tr *randomTopology) compare(t *testing.T, ch *amqp.Channel, route, exact model.Route) {
	arrivedIn := map[string]bool{}
	var wrong error
	ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout/4)
	defer cancel()
	// A quorum queue takes a moment to commit a dead letter, so one that is missing is waited for.
	_ = rig.Poll(ctx, func() error {
		for _, name := range tr.arrivedIn(t, ch) {
			arrivedIn[name] = true
		}
		wrong = errors.Join(contradiction(route, arrivedIn, false), contradiction(exact, arrivedIn, true))
		return wrong
	})
	if wrong != nil {
		t.Errorf("%s, key %q: arrived in %v: %v\nfor its keys:\n%s\nfor this key:\n%s\n%s", tr.work, tr.key,
			slices.Sorted(maps.Keys(arrivedIn)), wrong,
			strings.Join(topology.Draw(route), "\n"), strings.Join(topology.Draw(exact), "\n"),
			rig.Must(json.Marshal([]any{tr.Declared, tr.Topology.Exchanges, tr.Topology.Bindings, tr.Topology.Policies}))(t))
	}
}

func contradiction(route model.Route, arrivedIn map[string]bool, oneKey bool) error {
	// With a key that is not known, the default exchange can reach any queue.
	anywhere := route.Reach == model.ReachUnknown && route.Hops[0].Name == ""
	for name := range arrivedIn {
		if !anywhere && !slices.Contains(namesOf(route.Queues), name) {
			return fmt.Errorf("%s is not on the route", name)
		}
	}
	byMessage := slices.ContainsFunc(route.Hops, func(hop model.Hop) bool {
		return hop.Type == "headers" || strings.HasPrefix(hop.Type, "x-")
	})
	switch {
	case route.Reach == model.ReachAlways && len(arrivedIn) == 0:
		return errors.New("it should always arrive")
	case oneKey && !byMessage && (len(arrivedIn) != len(route.Queues) || route.Reach == model.ReachSomeKeys ||
		route.Reach == model.ReachUnknown):
		return fmt.Errorf("one key should reach exactly %v, not %s", namesOf(route.Queues), route.Reach)
	}
	return nil
}

func namesOf(ids []model.QueueID) (names []string) {
	for _, id := range ids {
		names = append(names, id.Name)
	}
	return names
}
