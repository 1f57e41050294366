package hooks_test

import (
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/hooks"
	"github.com/thumper/thumper/test/rig"
)

// compare runs bare and hooked rounds in turn, swapping the order each time, and
// reports the median of each pair's ratio, so that drift affects both equally.
func compare(b *testing.B, perRound int, bare, hooked func() time.Duration) {
	bare()
	hooked()
	var ratios []float64
	var bareTotal, hookedTotal time.Duration
	for b.Loop() {
		for pair := range 20 {
			var without, with time.Duration
			if pair%2 == 0 {
				without, with = bare(), hooked()
			} else {
				with, without = hooked(), bare()
			}
			bareTotal, hookedTotal = bareTotal+without, hookedTotal+with
			ratios = append(ratios, float64(without)/float64(with))
		}
	}
	slices.Sort(ratios)
	sent := float64(len(ratios) * perRound)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(sent/bareTotal.Seconds(), "bare-msg/s")
	b.ReportMetric(sent/hookedTotal.Seconds(), "hooks-msg/s")
	b.ReportMetric(100*ratios[len(ratios)/2], "%-of-bare")
}

func channels(b *testing.B) (bare *amqp.Channel, hooked *hooks.Channel) {
	broker := rig.SharedBroker(b)
	vhost := broker.Vhost(b)
	bare = broker.Channel(b, vhost)
	rig.Must(bare.QueueDeclare("work", true, false, false, false, nil))(b)
	conn := rig.Must(broker.Connect(vhost))(b)
	b.Cleanup(func() { conn.Close() })
	hooked = rig.Must(hooks.New(prometheus.NewRegistry()).Channel(conn))(b)
	for _, ch := range []*amqp.Channel{bare, hooked.Channel} {
		rig.Check(b, ch.Confirm(false))
		rig.Check(b, ch.Qos(300, 0, false))
	}
	return bare, hooked
}

type publishFunc func(
	exchange, key string, mandatory, immediate bool, msg amqp.Publishing,
) (*amqp.DeferredConfirmation, error)

// fill publishes n messages with at most window unconfirmed. They are small and
// transient, so that no disk hides what the hooks cost.
func fill(b *testing.B, publish publishFunc, n, window int) time.Duration {
	msg, confirms := amqp.Publishing{Body: make([]byte, 256)}, make([]*amqp.DeferredConfirmation, n)
	start := time.Now()
	for i := range n + window - 1 {
		if i < n {
			var err error
			if confirms[i], err = publish("", "work", true, false, msg); err != nil {
				b.Fatal(err)
			}
		}
		if oldest := i - window + 1; oldest >= 0 && !confirms[oldest].Wait() {
			b.Fatal("a publish was not confirmed")
		}
	}
	return time.Since(start)
}

func BenchmarkConfirmedPublishing(b *testing.B) {
	for _, mode := range []struct {
		name             string
		perRound, window int
	}{{"one at a time", 1000, 1}, {"pipelined", 5000, 500}} {
		b.Run(mode.name, func(b *testing.B) {
			bare, hooked := channels(b)
			round := func(publish publishFunc) func() time.Duration {
				return func() time.Duration {
					rig.Must(bare.QueuePurge("work", false))(b)
					return fill(b, publish, mode.perRound, mode.window)
				}
			}
			compare(b, mode.perRound, round(bare.PublishWithDeferredConfirm), round(hooked.PublishWithDeferredConfirm))
		})
	}
}

func BenchmarkConsuming(b *testing.B) {
	const perRound = 5000
	bare, hooked := channels(b)
	ack := func(d amqp.Delivery) error { return d.Ack(false) }
	type subscriber interface {
		Consume(
			queue, consumer string, autoAck, exclusive, noLocal, noWait bool, args amqp.Table,
		) (<-chan amqp.Delivery, error)
		Cancel(consumer string, noWait bool) error
	}
	round := func(ch subscriber, handle func(amqp.Delivery) error) func() time.Duration {
		return func() time.Duration {
			fill(b, bare.PublishWithDeferredConfirm, perRound, 500)
			start := time.Now()
			deliveries := rig.Must(ch.Consume("work", "bench", false, false, false, false, nil))(b)
			for range perRound {
				if err := handle(<-deliveries); err != nil {
					b.Fatal(err)
				}
			}
			rig.Check(b, ch.Cancel("bench", false))
			return time.Since(start)
		}
	}
	handle := func(d amqp.Delivery) error { return hooked.Handle(&d, ack) }
	compare(b, perRound, round(bare, ack), round(hooked, handle))
}
