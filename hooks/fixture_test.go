package hooks

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	amqp "github.com/rabbitmq/amqp091-go"
)

// fakeBroker counts the acks that would go to the broker. The tests with a real broker
// are in test/suites/hooks, so that this module needs no more dependencies.
type fakeBroker struct {
	sent int
	err  error
}

func (b *fakeBroker) send() error                   { b.sent++; return b.err }
func (b *fakeBroker) Ack(uint64, bool) error        { return b.send() }
func (b *fakeBroker) Nack(uint64, bool, bool) error { return b.send() }
func (b *fakeBroker) Reject(uint64, bool) error     { return b.send() }

type fixture struct {
	testing.TB
	*Channel
	registry *prometheus.Registry
	broker   *fakeBroker
	lastTag  uint64
}

// newFixture has consumers on "orders" and "emails", and an auto-ack one on "logs".
func newFixture(t testing.TB, options ...Option) *fixture {
	f := &fixture{TB: t, registry: prometheus.NewPedanticRegistry(), broker: &fakeBroker{}}
	f.Channel = New(f.registry, options...).newChannel(&amqp.Channel{}, "shop")
	for _, queue := range []string{"orders", "emails", "logs"} {
		f.consumers.add(&consumer{tag: queue, acknowledger: f.newAcknowledger(queue, queue == "logs", f.broker)})
	}
	return f
}

func (f *fixture) deliver(queue string) *amqp.Delivery {
	f.lastTag++
	return &amqp.Delivery{Acknowledger: f.broker, ConsumerTag: queue, DeliveryTag: f.lastTag}
}

func (f *fixture) advance(d time.Duration) { f.metrics.epoch = f.metrics.epoch.Add(-d) }

// read sums the series that have all the given name=value labels; for a histogram, its count.
func (f *fixture) read(name string, labels ...string) (sum float64, series int) {
	f.Helper()
	families, err := f.registry.Gather()
	if err != nil {
		f.Fatal(err)
	}
	for _, family := range families {
		if family.GetName() != prefix+name {
			continue
		}
	metrics:
		for _, m := range family.Metric {
			have := map[string]bool{}
			for _, l := range m.Label {
				have[l.GetName()+"="+l.GetValue()] = true
			}
			for _, l := range labels {
				if !have[l] {
					continue metrics
				}
			}
			sum += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			series++
		}
	}
	return sum, series
}

func (f *fixture) want(want float64, name string, labels ...string) {
	f.Helper()
	if got, _ := f.read(name, labels...); got != want {
		f.Errorf("%s{%s} = %v, want %v", name, strings.Join(labels, ","), got, want)
	}
}

func ack(d amqp.Delivery) error { return d.Ack(false) }
func leave(amqp.Delivery) error { return nil }
