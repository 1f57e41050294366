package truth

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const scriptQueue = "orders"

// realQueue does on a real broker what queue simulates.
type realQueue struct {
	t                   *testing.T
	broker              *rig.Broker
	vhost               string
	publisher, consumer *amqp.Channel
	deliveries          <-chan amqp.Delivery
}

func (q *realQueue) publish(n int) {
	for range n {
		rig.Check(q.t, q.publisher.PublishWithContext(q.t.Context(), "", scriptQueue, false, false, amqp.Publishing{}))
	}
}

func (q *realQueue) subscribe(prefetch int, autoAck bool) {
	q.consumer = q.broker.Channel(q.t, q.vhost)
	rig.Check(q.t, q.consumer.Qos(prefetch, 0, false))
	q.deliveries = rig.Must(q.consumer.Consume(scriptQueue, "", autoAck, false, false, false, nil))(q.t)
}

func (q *realQueue) disconnect() { rig.Check(q.t, q.consumer.Close()) }

func (q *realQueue) ack(n int) {
	for range n {
		rig.Check(q.t, (<-q.deliveries).Ack(false))
	}
}

func (q *realQueue) reject(requeue bool) { rig.Check(q.t, (<-q.deliveries).Reject(requeue)) }

func (q *realQueue) get(autoAck bool) {
	delivery, found, err := q.publisher.Get(scriptQueue, autoAck)
	rig.Check(q.t, err)
	if found && !autoAck {
		rig.Check(q.t, delivery.Ack(false))
	}
}

// script has each action twice: for the simulated queue and for the real one.
var script = []struct {
	name      string
	simulated func(*queue)
	real      func(*realQueue)
}{
	{"nothing has happened", func(*queue) {}, func(*realQueue) {}},
	{"an empty get", func(q *queue) { q.get(true) }, func(q *realQueue) { q.get(true) }},
	{"publish", func(q *queue) { q.publish(batch{count: 20}) }, func(q *realQueue) { q.publish(20) }},
	{"deliver", func(q *queue) { q.subscribe(5, false) }, func(q *realQueue) { q.subscribe(5, false) }},
	{"ack", func(q *queue) { q.ack(3) }, func(q *realQueue) { q.ack(3) }},
	{"crash", (*queue).disconnect, (*realQueue).disconnect},
	{"redeliver", func(q *queue) { q.subscribe(2, false) }, func(q *realQueue) { q.subscribe(2, false) }},
	{"requeue", func(q *queue) { q.requeue(1) }, func(q *realQueue) { q.reject(true) }},
	{"reject", func(q *queue) { q.reject(1) }, func(q *realQueue) { q.reject(false) }},
	{"crash again", (*queue).disconnect, (*realQueue).disconnect},
	{"get and ack", func(q *queue) { q.get(false); q.ack(1) }, func(q *realQueue) { q.get(false) }},
	{"get with auto-ack", func(q *queue) { q.get(true) }, func(q *realQueue) { q.get(true) }},
	{"consume with auto-ack", func(q *queue) { q.subscribe(0, true) }, func(q *realQueue) { q.subscribe(0, true) }},
}

// numbers are the part of a queue's statistics that the simulator has.
type numbers struct {
	Ready, Unacked, Consumers model.Count
	Counters                  model.Maybe[model.Counters]
}

func numbersOf(s model.QueueStats) numbers {
	return numbers{s.Ready, s.Unacked, s.Consumers, s.Counters}
}

// settledReport is what the simulator reports once its statistics have caught up.
func settledReport(q *queue) numbers {
	stats := newStatistics(newRandom(0), defaultStatsInterval)
	for now := range 2 * defaultStatsInterval {
		stats.step(q, now)
	}
	return numbersOf(stats.report(false))
}

func TestSimulatorReportsAsARealBrokerDoes(t *testing.T) {
	t.Parallel()
	broker := rig.SharedBroker(t)
	actual := &realQueue{t: t, broker: broker, vhost: broker.Vhost(t)}
	actual.publisher = broker.Channel(t, actual.vhost)
	classic := amqp.Table{"x-queue-type": "classic"}
	rig.Must(actual.publisher.QueueDeclare(scriptQueue, true, false, false, false, classic))(t)
	reader := rig.Must(collector.New(broker.Cluster(actual.vhost), nil))(t)

	simulated := queue{removals: removals{lost: map[model.LossCause]int64{}, totals: model.NodeTotals{}}}
	for _, step := range script {
		step.simulated(&simulated)
		step.real(actual)
		want := settledReport(&simulated)
		rig.EventuallyNoError(t, func() error {
			var got numbers
			for _, o := range reader.Once(t.Context()) {
				if o.Snapshot != nil && len(o.Snapshot.Queues) == 1 {
					got = numbersOf(o.Snapshot.Queues[0].Stats)
				}
			}
			if got != want {
				return fmt.Errorf("after %q, the broker reports %+v, and the simulator %+v", step.name, got, want)
			}
			return nil
		})
	}
}
