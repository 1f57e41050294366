package cases

import (
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/retry"
	"github.com/thumper/thumper/test/rig"
)

// work is the queue that a case's contract covers.
const work = "work"

// Env is a case's vhost and its AMQP 0-9-1 clients, which stop when the test ends.
// Its methods take times for the default timers.
type Env struct {
	testing.TB
	broker *rig.Broker
	vhost  string
	scale  func(time.Duration) time.Duration
}

// sleep reports whether the test is still running.
func (e *Env) sleep(d time.Duration) bool {
	return retry.Sleep(e.Context(), e.scale(d)) == nil
}

// repeat runs step again and again. An error fails the test, because a client that has stopped would make
// the case show something else.
func (e *Env) repeat(step func() error) {
	done := make(chan struct{})
	e.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for e.Context().Err() == nil {
			if err := step(); err != nil && e.Context().Err() == nil {
				e.Errorf("a client failed: %v", err)
				return
			}
		}
	}()
}

// every runs step now, and then at each interval.
func (e *Env) every(interval time.Duration, step func() error) {
	ticker := time.NewTicker(e.scale(interval))
	e.repeat(func() error {
		err := step()
		select {
		case <-ticker.C:
		case <-e.Context().Done():
		}
		return err
	})
}

func (e *Env) channel() *amqp.Channel { return e.broker.Channel(e, e.vhost) }

func (e *Env) declare(name string, arguments amqp.Table) {
	ch := e.channel()
	rig.Must(ch.QueueDeclare(name, true, false, false, false, arguments))(e)
	rig.Check(e, ch.Close())
}

// deadLetterTo gives the arguments of a queue that dead-letters to another. A ttl of 0 means none.
func (e *Env) deadLetterTo(queue string, ttl time.Duration) amqp.Table {
	arguments := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
	if ttl > 0 {
		arguments["x-message-ttl"] = e.scale(ttl).Milliseconds()
	}
	return arguments
}

var persistent = amqp.Publishing{DeliveryMode: amqp.Persistent}

func (e *Env) publish(queue string, n int) {
	ch := e.channel()
	for range n {
		rig.Check(e, ch.Publish("", queue, false, false, persistent))
	}
}

func (e *Env) publishEvery(queue string, interval time.Duration) {
	ch := e.channel()
	e.every(interval, func() error { return ch.Publish("", queue, false, false, persistent) })
}

// handler is what a consumer does with a delivery.
type handler func(amqp.Delivery) error

func ack(d amqp.Delivery) error     { return d.Ack(false) }
func reject(d amqp.Delivery) error  { return d.Reject(false) }
func requeue(d amqp.Delivery) error { return d.Reject(true) }
func hold(amqp.Delivery) error      { return nil }

// after is a handler that works for some time first.
func (e *Env) after(d time.Duration, then handler) handler {
	return func(delivery amqp.Delivery) error {
		if !e.sleep(d) {
			return nil
		}
		return then(delivery)
	}
}

// holdOneIn is a handler that never acks every nth message.
func holdOneIn(n int64) handler {
	var count atomic.Int64
	return func(d amqp.Delivery) error {
		if count.Add(1)%n == 0 {
			return nil
		}
		return ack(d)
	}
}

func subscribe(ch *amqp.Channel, prefetch int) (<-chan amqp.Delivery, error) {
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	return ch.Consume(work, "", false, false, false, false, nil)
}

// handleUntil handles deliveries until stop delivers or the test ends.
func (e *Env) handleUntil(stop <-chan time.Time, deliveries <-chan amqp.Delivery, handle handler) error {
	for {
		select {
		case <-stop:
			return nil
		case <-e.Context().Done():
			return nil
		case d, open := <-deliveries:
			if !open {
				return amqp.ErrClosed
			}
			if err := handle(d); err != nil {
				return err
			}
		}
	}
}

func (e *Env) consume(prefetch int, handle handler) {
	deliveries := rig.Must(subscribe(e.channel(), prefetch))(e)
	e.repeat(func() error { return e.handleUntil(nil, deliveries, handle) })
}

// consumeInCycles is a consumer that is connected for up, and then away for down.
func (e *Env) consumeInCycles(up, down time.Duration, prefetch int, handle handler) {
	visit := func(ch *amqp.Channel) error {
		deliveries, err := subscribe(ch, prefetch)
		if err != nil {
			return err
		}
		return e.handleUntil(time.After(e.scale(up)), deliveries, handle)
	}
	e.every(up+down, func() error { return e.broker.WithChannel(e.vhost, visit) })
}

// poll fetches with basic.get at each interval, until the queue is empty.
func (e *Env) poll(interval time.Duration, handle handler) {
	ch := e.channel()
	e.every(interval, func() error {
		for e.Context().Err() == nil {
			d, found, err := ch.Get(work, false)
			if err != nil || !found {
				return err
			}
			if err := handle(d); err != nil {
				return err
			}
		}
		return nil
	})
}
