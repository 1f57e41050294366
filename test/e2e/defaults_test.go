//go:build long

package e2e

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// defaultTimersConfig is config with the default intervals and timers.
func (f *fixture) defaultTimersConfig(rest string) string {
	overrides := []string{"interval:", "topology_interval:", "defaults:"}
	return strings.Join(slices.DeleteFunc(strings.Split(f.config(rest), "\n"), func(line string) bool {
		return slices.ContainsFunc(overrides, func(key string) bool { return strings.HasPrefix(line, key) })
	}), "\n")
}

func TestErrorOfWaitOnDefaultSettings(t *testing.T) {
	t.Parallel()
	f := newFixtureOn(t, rig.NewBroker(t, rig.BrokerOptions{RealStats: true}))
	for _, q := range compareWait(f, f.defaultTimersConfig("notify: false"), 3*time.Second, 15*time.Second) {
		t.Logf("%-16s oldest %3.0f s; off by: median %4.1f s, 90%% %4.1f s; beyond the data's age: worst %4.1f s",
			q.name, slices.Max(q.ages), percentile(q.rawErrors, 0.5), percentile(q.rawErrors, 0.9), slices.Max(q.errors))
		// The true age jumps when the head passes from one burst to the next, and a sweep can see that early or late.
		if off := percentile(q.errors, 0.9); off > 10 {
			t.Errorf("%s: off by %.1f s a tenth of the time", q.name, off)
		}
	}
}

// repeat calls step, with a pause after each call, until the test ends.
func (f *fixture) repeat(pause time.Duration, step func(*amqp.Channel)) {
	ch := f.broker.Channel(f, f.vhost)
	go func() {
		for !ch.IsClosed() {
			step(ch)
			time.Sleep(pause)
		}
	}()
}

// send and the steps that call it ignore errors, which come only when the test closes their connections.
func send(ch *amqp.Channel, queue string, n int) {
	for range n {
		_ = ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
	}
}

func TestTenMinutesOfHealthyMixedTrafficOpenNoIncident(t *testing.T) {
	t.Parallel()
	f := newFixtureOn(t, rig.NewBroker(t, rig.BrokerOptions{RealStats: true}))
	for i, queue := range []string{"bursts", "rolling", "batch", "idle", "auto", "rpc", "unconsumed"} {
		f.declareWithDLQ(queue, []string{"quorum", "classic"}[i%2])
	}
	f.declare("events", amqp.Table{"x-queue-type": "stream"})
	const contracts = `contracts: [{queues: [bursts, rolling, idle, auto, rpc], owner: payments, tier: critical}]`
	f.thumper = rig.NewService(t, f.defaultTimersConfig(contracts))

	f.consume("idle", 10, ack)
	f.consume("bursts", 50, ack)
	f.repeat(17*time.Second, func(ch *amqp.Channel) { send(ch, "bursts", rand.IntN(3000)) })
	f.publish("batch", 20000)
	f.consume("batch", 100, func(d amqp.Delivery) {
		time.Sleep(20 * time.Millisecond)
		ack(d)
	})
	f.publishEvery("", "events", 50*time.Millisecond)
	f.publishEvery("", "auto", 20*time.Millisecond)
	go func(deliveries <-chan amqp.Delivery) {
		for range deliveries { // the broker has acked it already
		}
	}(rig.Must(f.broker.Channel(t, f.vhost).Consume("auto", "", true, false, false, false, nil))(t))
	f.consume("rpc", 10, func(d amqp.Delivery) {
		send(f.ch, d.ReplyTo, 1)
		ack(d)
	})
	f.repeat(time.Second, func(ch *amqp.Channel) {
		reply, _ := ch.QueueDeclare("", false, true, true, false, nil)
		_ = ch.Publish("", "rpc", false, false, amqp.Publishing{ReplyTo: reply.Name})
		time.Sleep(7 * time.Second)
		_, _ = ch.QueueDelete(reply.Name, false, false, false)
	})
	f.publishEvery("", "rolling", 100*time.Millisecond)

	// Its only consumer is disconnected for ten seconds in every minute.
	for range 10 {
		consumer := f.consume("rolling", 10, ack)
		time.Sleep(50 * time.Second)
		rig.Check(t, consumer.Close())
		time.Sleep(10 * time.Second)
	}
	f.expectAlerts(payments, 0)
	f.expectAlerts(platform, 0)
	m := f.thumper.Metrics(t)
	acked := m.Sum("thumper_queue_acknowledged_total", "queue", "batch")
	if acked != 20000 || m.Sum("thumper_sweeps_total") < 60 {
		t.Errorf("the batch should have drained while Thumper watched: %v acked", acked)
	}
	rig.Want(t, "lost messages", m.Sum(lostTotal), 0)
	t.Logf("%.0f sweeps, %.0f deliveries", m.Sum("thumper_sweeps_total"), m.Sum("thumper_queue_delivered_total"))
}
