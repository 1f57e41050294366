package hooks

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var errDeclined = errors.New("card declined")

func fail(amqp.Delivery) error { return errDeclined }

func TestEachDeliveryHasOneOutcome(t *testing.T) {
	for _, tc := range []struct {
		name, queue    string
		handler, after func(amqp.Delivery) error
		want           string
	}{
		{"acked in the handler", "orders", ack, leave, "ack"},
		{"acked by the loop", "orders", leave, ack, "ack"},
		{"acked twice", "orders", ack, ack, "ack"},
		{"requeued", "orders", func(d amqp.Delivery) error { return d.Nack(false, true) }, leave, "requeue"},
		{"rejected", "orders", leave, func(d amqp.Delivery) error { return d.Reject(false) }, "reject"},
		{"failed and then rejected", "orders", fail, func(d amqp.Delivery) error { return d.Nack(false, false) }, "error"},
		{"failed and never settled", "orders", fail, leave, "error"},
		{"never settled", "orders", leave, leave, "unsettled"},
		{"auto-acked", "logs", leave, leave, "ack"},
		{"auto-acked and failed", "logs", fail, leave, "error"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t)
			d := f.deliver(tc.queue)
			_ = f.Handle(d, tc.handler)
			_ = tc.after(*d)
			f.deliveries.channelClosed()

			f.want(1, "consumed_total", "vhost=shop", "queue="+tc.queue, "outcome="+tc.want)
			f.want(1, "consumed_total")
			f.want(1, "handler_seconds")
			f.want(0, "in_flight")
			f.want(0, "early_acks_total")
		})
	}
}

func TestPanicIsCountedAndNotRecovered(t *testing.T) {
	f := newFixture(t)
	defer func() {
		if got := recover(); got != "boom" {
			t.Errorf("recovered %v, want boom", got)
		}
		f.want(1, "consumed_total", "outcome=panic")
		f.want(1, "errors_total", "class=panic")
		if f.broker.sent != 0 {
			t.Error("the hooks settled the delivery")
		}
	}()
	_ = f.Handle(f.deliver("orders"), func(amqp.Delivery) error { panic("boom") })
}

func TestAckOnAClosedChannelIsNotAHandlerError(t *testing.T) {
	f := newFixture(t)
	f.broker.err = amqp.ErrClosed
	if err := f.Handle(f.deliver("orders"), ack); !errors.Is(err, amqp.ErrClosed) {
		t.Errorf("Handle returned %v, want the ack's error", err)
	}
	f.deliveries.channelClosed()
	f.want(1, "consumed_total", "outcome=unsettled")
	f.want(0, "errors_total")
}

func TestMultipleAckSpansTheChannelsConsumers(t *testing.T) {
	f := newFixture(t)
	first, email, unread := f.deliver("orders"), f.deliver("emails"), f.deliver("emails")
	last, later := f.deliver("orders"), f.deliver("orders")
	for _, d := range []*amqp.Delivery{later, last, first, email} {
		_ = f.Handle(d, leave)
	}
	f.want(4, "in_flight")

	_ = last.Ack(true)
	f.want(2, "consumed_total", "queue=orders", "outcome=ack")
	f.want(1, "consumed_total", "queue=emails", "outcome=ack")
	f.want(1, "in_flight")

	_ = later.Nack(true, true)
	_ = f.Handle(unread, leave)
	f.want(2, "consumed_total", "queue=emails", "outcome=ack")
	f.want(1, "consumed_total", "outcome=requeue")
	f.want(0, "in_flight")
}

func TestMultipleAckOfTagZeroSettlesEverything(t *testing.T) {
	f := newFixture(t)
	a, b, c := f.deliver("orders"), f.deliver("orders"), f.deliver("orders")
	f.Track(a)
	f.Track(b)
	_ = a.Acknowledger.Ack(0, true)
	f.Track(c)
	f.want(2, "consumed_total", "outcome=ack")
	f.want(2, "handler_seconds")
	f.want(1, "in_flight")
}

func TestHeldDeliveryShowsItsAge(t *testing.T) {
	f := newFixture(t)
	f.Track(f.deliver("orders"))
	f.advance(time.Hour)
	if got, _ := f.read("oldest_unsettled_seconds", "queue=orders"); got < 3600 {
		t.Errorf("oldest = %vs, want an hour", got)
	}
}

func TestRetryingInProcessIsStillOneDelivery(t *testing.T) {
	f := newFixture(t)
	d := f.deliver("orders")
	d.Redelivered = true
	f.Track(d)
	_ = f.Handle(d, fail)
	_ = f.Handle(d, fail)
	_ = f.Handle(d, ack)
	f.want(1, "consumed_total")
	f.want(1, "redelivered_total")
	f.want(2, "errors_total")
	f.want(0, "in_flight")
}

func TestAnotherWrappersAcknowledgerIsStillCalled(t *testing.T) {
	f, theirs := newFixture(t), &fakeBroker{}
	d := f.deliver("orders")
	d.Acknowledger = theirs
	_ = f.Handle(d, ack)
	if theirs.sent != 1 || f.broker.sent != 0 {
		t.Errorf("their acknowledger got %d acks and the channel %d, want 1 and 0", theirs.sent, f.broker.sent)
	}
	f.want(1, "consumed_total", "queue=orders", "outcome=ack")
}

func TestZeroDeliveryFailsAsItWouldWithoutHooks(t *testing.T) {
	got, want := newFixture(t).Handle(&amqp.Delivery{}, ack), ack(amqp.Delivery{})
	if got == nil || got.Error() != want.Error() {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestErrorClasses(t *testing.T) {
	f := newFixture(t, WithErrorClass(func(err error) string {
		if errors.Is(err, errDeclined) {
			return "declined"
		}
		return ""
	}))
	for class, err := range map[string]error{
		"declined": fmt.Errorf("charge: %w", errDeclined),
		"timeout":  fmt.Errorf("charge: %w", context.DeadlineExceeded),
		"canceled": context.Canceled,
		"error":    errors.New("a secret that must not become a label"),
	} {
		err := err
		_ = f.Handle(f.deliver("orders"), func(amqp.Delivery) error { return err })
		f.want(1, "errors_total", "class="+class)
	}
}

func TestEarlyAcks(t *testing.T) {
	const ms = time.Millisecond
	for _, tc := range []struct {
		name          string
		before        time.Duration
		afterAck      []time.Duration
		err           error
		republishes   bool
		wantEarlyAcks float64
	}{
		{name: "ack, then return", afterAck: make([]time.Duration, 50)},
		{name: "ack, then work", afterAck: []time.Duration{20 * ms, 20 * ms, 20 * ms, 20 * ms}, wantEarlyAcks: 4},
		{name: "ack, then one long job", afterAck: []time.Duration{time.Minute}, wantEarlyAcks: 1},
		{name: "sometimes descheduled", afterAck: []time.Duration{0, 20 * ms, 0, 0, 20 * ms, 0}},
		{name: "work, ack, then clean up", before: time.Minute, afterAck: []time.Duration{1000 * ms, 1000 * ms, 1000 * ms}},
		{name: "ack, then fail", afterAck: []time.Duration{0}, err: errDeclined, wantEarlyAcks: 1},
		{name: "fail, republish, ack", afterAck: []time.Duration{0}, err: errDeclined, republishes: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t)
			for _, delay := range tc.afterAck {
				_ = f.Handle(f.deliver("orders"), func(d amqp.Delivery) error {
					f.advance(tc.before)
					if tc.republishes {
						f.metrics.lastPublish.Store(int64(f.metrics.now()))
					}
					_ = d.Ack(false)
					f.advance(delay)
					return tc.err
				})
			}
			f.want(tc.wantEarlyAcks, "early_acks_total")
		})
	}
}

func TestEndedConsumersAreRemovedAfterADelay(t *testing.T) {
	f := newFixture(t)
	for i := 0; i < 10_000; i++ {
		f.consumers.add(&consumer{tag: fmt.Sprint(i), acknowledger: &acknowledger{}})
		f.consumers.end(fmt.Sprint(i))
		if i >= 100 && f.consumers.find(fmt.Sprint(i-100)) == nil {
			t.Fatalf("consumer %d was removed while its deliveries could be waiting", i-100)
		}
	}
	if n := len(f.consumers.byTag); n > 1000 || f.consumers.find("orders") == nil {
		t.Errorf("%d consumers kept; want few, the live ones among them", n)
	}
}

func TestHandlingAllocatesNothing(t *testing.T) {
	for name, shape := range deliveryShapes {
		f, shape := newFixture(t), shape
		if n := testing.AllocsPerRun(1000, func() { f.handleOne(&shape) }); n != 0 {
			t.Errorf("%s: %v allocations per delivery", name, n)
		}
	}
}

var deliveryShapes = map[string]amqp.Delivery{
	"plain":       {},
	"timestamped": {Timestamp: time.Now()},
	"traced":      {Headers: amqp.Table{"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}},
	"retried":     {Timestamp: time.Now(), Headers: amqp.Table{"x-death": []any{death("orders", "rejected", 2)}}},
}

func (f *fixture) handleOne(d *amqp.Delivery) {
	f.lastTag++
	d.Acknowledger, d.ConsumerTag, d.DeliveryTag = f.broker, "orders", f.lastTag
	_ = f.Handle(d, ack)
}

// BenchmarkHandle is all that the hooks add to a consumed message, its ack included.
func BenchmarkHandle(b *testing.B) {
	for _, name := range []string{"plain", "timestamped", "traced", "retried"} {
		b.Run(name, func(b *testing.B) {
			f, d := newFixture(b), deliveryShapes[name]
			b.ReportAllocs()
			b.ResetTimer()
			for i := 0; i < b.N; i++ {
				f.handleOne(&d)
			}
		})
	}
}
