package hooks

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

type deferred struct {
	done  chan struct{}
	acked bool
}

func (d *deferred) Done() <-chan struct{} { return d.done }
func (d *deferred) Acked() bool           { return isDone(d.done) && d.acked }
func (d *deferred) resolve(acked bool)    { d.acked = acked; close(d.done) }

func (f *fixture) publish(key string, mandatory bool) *deferred {
	f.lastTag++
	d := &deferred{done: make(chan struct{})}
	route := f.metrics.route("shop", "events", key)
	f.confirms.add(publish{route: route, confirmation: d, tag: f.lastTag, started: f.metrics.now(), mandatory: mandatory})
	return d
}

func TestMissingConfirmIsOutstanding(t *testing.T) {
	f := newFixture(t)
	f.publish("slow", false)
	f.publish("fast", false).resolve(true)
	f.publish("full", false).resolve(false)
	f.advance(time.Minute)
	f.confirms.poll()

	f.want(1, "confirms_outstanding", "exchange=events")
	if got, _ := f.read("oldest_unconfirmed_seconds"); got < 60 {
		t.Errorf("oldest = %vs, want a minute", got)
	}
	f.want(1, "publishes_total", "routing_key=fast", "outcome=acked")
	f.want(1, "publishes_total", "routing_key=full", "outcome=nacked")
	f.want(2, "confirm_seconds")
}

func TestNackJustBeforeACloseIsNotLost(t *testing.T) {
	f := newFixture(t)
	nacked, lost := f.publish("full", false), f.publish("slow", false)
	nacked.resolve(false)
	f.confirms.confirmed <- amqp.Confirmation{DeliveryTag: 1}
	f.confirms.closed = func() bool { return true }
	lost.resolve(false)
	f.confirms.finish()

	f.want(1, "publishes_total", "routing_key=full", "outcome=nacked")
	f.want(1, "publishes_total", "routing_key=slow", "outcome=lost")
	f.want(1, "confirm_seconds")
}

func TestPublishFailedByRecoveryIsLostNotNacked(t *testing.T) {
	f := newFixture(t)
	waiting := f.publish("slow", false)
	f.confirms.channelClosed()
	waiting.resolve(false) // by then the channel reads as open again
	f.confirms.poll()
	f.want(1, "publishes_total", "outcome=lost")
}

func TestReturnedPublishIsNotAlsoAcked(t *testing.T) {
	f := newFixture(t)
	all := []*deferred{f.publish("k", false), f.publish("other", true), f.publish("k", true), f.publish("k", true)}
	f.confirms.returned <- amqp.Return{Exchange: "events", RoutingKey: "k"}
	for _, d := range all {
		d.resolve(true)
	}
	f.confirms.resolveOldest()
	f.want(1, "publishes_total", "routing_key=k", "outcome=returned")
	f.want(3, "publishes_total", "outcome=acked")
	f.want(4, "publishes_total")
}

func TestMandatoryPublishWithoutConfirmsWaitsForItsReturn(t *testing.T) {
	f := newFixture(t)
	for i := 0; i < 2; i++ {
		f.confirms.add(publish{route: f.metrics.route("shop", "events", "k"), started: f.metrics.now(), mandatory: true})
	}
	f.want(0, "confirms_outstanding")
	f.confirms.returned <- amqp.Return{Exchange: "events", RoutingKey: "k"}
	f.advance(returnTimeout)
	f.confirms.poll()
	f.want(1, "publishes_total", "outcome=returned")
	f.want(1, "publishes_total", "outcome=unconfirmed")
}
