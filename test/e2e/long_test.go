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

// onDefaults is a config that changes no period and no timer.
func (s *scene) onDefaults(rest string) string {
	quick := []string{"interval:", "topology_interval:", "defaults:"}
	return strings.Join(slices.DeleteFunc(strings.Split(s.config(rest), "\n"), func(line string) bool {
		return slices.ContainsFunc(quick, func(key string) bool { return strings.HasPrefix(line, key) })
	}), "\n")
}

func TestErrorOfWaitOnDefaultSettings(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, rig.NewBroker(t, rig.BrokerOptions{RealStats: true}))
	for _, q := range compareWait(s, s.onDefaults("notify: false"), 3*time.Second, 15*time.Second) {
		t.Logf("%-16s oldest %3.0f s; off by: median %4.1f s, 90%% %4.1f s; beyond the data's age: worst %4.1f s",
			q.name, slices.Max(q.ages), percentile(q.plain, 0.5), percentile(q.plain, 0.9), slices.Max(q.errors))
		// The true age jumps when the head passes from one burst to the next, and a sweep can see that early or late.
		if off := percentile(q.errors, 0.9); off > 10 {
			t.Errorf("%s: off by %.1f s a tenth of the time", q.name, off)
		}
	}
}

// every runs step, then pauses, until the test ends.
func (s *scene) every(pause time.Duration, step func(*amqp.Channel)) {
	ch := s.broker.Channel(s, s.vhost)
	go func() {
		for !ch.IsClosed() {
			step(ch)
			time.Sleep(pause)
		}
	}()
}

// send and the steps below ignore errors, which come only when the test closes their connections.
func send(ch *amqp.Channel, queue string, n int) {
	for range n {
		_ = ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
	}
}

func TestTenMinutesOfHealthyMixedTrafficOpenNoIncident(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, rig.NewBroker(t, rig.BrokerOptions{RealStats: true}))
	for i, queue := range []string{"bursts", "rolling", "batch", "idle", "auto", "rpc", "unconsumed"} {
		s.declareWithDLQ(queue, []string{"quorum", "classic"}[i%2])
	}
	s.declare("events", amqp.Table{"x-queue-type": "stream"})
	s.thumper = rig.NewService(t, s.onDefaults(`contracts: [{queues: [bursts, rolling, idle, auto, rpc], owner: payments, tier: critical}]`))

	s.consume("idle", 10, ack)
	s.consume("bursts", 50, ack)
	s.every(17*time.Second, func(ch *amqp.Channel) { send(ch, "bursts", rand.IntN(3000)) })
	s.publish("batch", 20000)
	s.consume("batch", 100, func(d amqp.Delivery) {
		time.Sleep(20 * time.Millisecond)
		ack(d)
	})
	s.flow("", "events", 50*time.Millisecond)
	s.flow("", "auto", 20*time.Millisecond)
	go func(deliveries <-chan amqp.Delivery) {
		for range deliveries { // the broker has acked it already
		}
	}(rig.Must(s.broker.Channel(t, s.vhost).Consume("auto", "", true, false, false, false, nil))(t))
	s.consume("rpc", 10, func(d amqp.Delivery) {
		send(s.ch, d.ReplyTo, 1)
		ack(d)
	})
	s.every(time.Second, func(ch *amqp.Channel) {
		reply, _ := ch.QueueDeclare("", false, true, true, false, nil)
		_ = ch.Publish("", "rpc", false, false, amqp.Publishing{ReplyTo: reply.Name})
		time.Sleep(7 * time.Second)
		_, _ = ch.QueueDelete(reply.Name, false, false, false)
	})
	s.flow("", "rolling", 100*time.Millisecond)

	// Its only consumer is away for ten seconds in every minute.
	for range 10 {
		consumer := s.consume("rolling", 10, ack)
		time.Sleep(50 * time.Second)
		rig.Check(t, consumer.Close())
		time.Sleep(10 * time.Second)
	}
	s.expectAlerts(payments, 0)
	s.expectAlerts(platform, 0)
	m := s.thumper.Metrics(t)
	if acked := m.Sum("thumper_queue_acknowledged_total", "queue", "batch"); acked != 20000 || m.Sum("thumper_sweeps_total") < 60 {
		t.Errorf("the batch should have drained while Thumper watched: %v acked", acked)
	}
	t.Logf("%.0f sweeps, %.0f deliveries", m.Sum("thumper_sweeps_total"), m.Sum("thumper_queue_delivered_total"))
}
