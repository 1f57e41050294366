package cases

import (
	"maps"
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
	// nodes are the cluster's nodes. Clients use the first, which is broker.
	nodes []*rig.Broker
	vhost string
	scale func(time.Duration) time.Duration
	// failing is a client that Declare has started, and that Start closes.
	failing *amqp.Channel
}

// NewEnv returns the case's Env. Its vhost must exist.
func (c *Case) NewEnv(t testing.TB, timers Timers, nodes ...*rig.Broker) *Env {
	scale := func(d time.Duration) time.Duration { return timers.scale(c, d) }
	return &Env{TB: t, broker: nodes[0], nodes: nodes, vhost: c.Name, scale: scale}
}

// DeclareIn runs Declare or its default.
func (c *Case) DeclareIn(e *Env) {
	if c.Declare == nil {
		e.declare(work, nil)
	} else {
		c.Declare(e)
	}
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

// bind declares an exchange, and binds a queue to it.
func (e *Env) bind(exchange, kind, key, queue string) {
	ch := e.channel()
	rig.Check(e, ch.ExchangeDeclare(exchange, kind, true, false, false, false, nil))
	rig.Check(e, ch.QueueBind(queue, key, exchange, false, nil))
	rig.Check(e, ch.Close())
}

// workWith declares "work" with those arguments.
func workWith(arguments amqp.Table) func(*Env) { return func(e *Env) { e.declare(work, arguments) } }

var quorum = amqp.Table{"x-queue-type": "quorum"}

// with adds one argument.
func with(arguments amqp.Table, key string, value any) amqp.Table {
	arguments = maps.Clone(arguments)
	arguments[key] = value
	return arguments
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

func publishMany(ch *amqp.Channel, queue string, message amqp.Publishing, n int) error {
	for range n {
		if err := ch.Publish("", queue, false, false, message); err != nil {
			return err
		}
	}
	return nil
}

func (e *Env) publish(queue string, n int) {
	rig.Check(e, publishMany(e.channel(), queue, persistent, n))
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

// oneIn is a handler that gives every nth message to another, and acks the rest.
func oneIn(n int64, handle handler) handler {
	var count atomic.Int64
	return func(d amqp.Delivery) error {
		if count.Add(1)%n == 0 {
			return handle(d)
		}
		return ack(d)
	}
}

// poison is a message that onPoison recognises.
var poison = amqp.Publishing{DeliveryMode: amqp.Persistent, Type: "poison"}

// onPoison is a handler that gives poison to another, and acks the rest.
func onPoison(handle handler) handler {
	return func(d amqp.Delivery) error {
		if d.Type == poison.Type {
			return handle(d)
		}
		return ack(d)
	}
}

func (e *Env) publishPoison() { rig.Check(e, e.channel().Publish("", work, false, false, poison)) }

// healthyTime is how long a queue works before a fault that needs a healthy past.
const healthyTime = 45 * time.Second

// healthyThen is a handler that acks for healthyTime, and then gives every message to another.
func (e *Env) healthyThen(handle handler) handler {
	change := time.Now().Add(e.scale(healthyTime))
	return func(d amqp.Delivery) error {
		if time.Now().Before(change) {
			return ack(d)
		}
		return handle(d)
	}
}

func subscribe(ch *amqp.Channel, queue string, prefetch int) (<-chan amqp.Delivery, error) {
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	return ch.Consume(queue, "", false, false, false, false, nil)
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

func (e *Env) consume(prefetch int, handle handler) { e.consumeFrom(work, prefetch, handle) }

func (e *Env) consumeFrom(queue string, prefetch int, handle handler) {
	deliveries := rig.Must(subscribe(e.channel(), queue, prefetch))(e)
	e.repeat(func() error { return e.handleUntil(nil, deliveries, handle) })
}

// consumeAutoAck is a consumer with automatic acknowledgement.
func (e *Env) consumeAutoAck(handle handler) {
	deliveries := rig.Must(e.channel().Consume(work, "", true, false, false, false, nil))(e)
	e.repeat(func() error { return e.handleUntil(nil, deliveries, handle) })
}

// consumeFor connects, handles messages for that time, and disconnects.
func (e *Env) consumeFor(up time.Duration, prefetch int, handle handler) error {
	return e.broker.WithChannel(e.vhost, func(ch *amqp.Channel) error {
		deliveries, err := subscribe(ch, work, prefetch)
		if err != nil {
			return err
		}
		return e.handleUntil(time.After(e.scale(up)), deliveries, handle)
	})
}

// consumeInCycles is a consumer that is connected for up, and then away for down.
func (e *Env) consumeInCycles(up, down time.Duration, prefetch int, handle handler) {
	e.every(up+down, func() error { return e.consumeFor(up, prefetch, handle) })
}

// getAll fetches with basic.get until the queue is empty.
func (e *Env) getAll(ch *amqp.Channel, handle handler) error {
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
}

func (e *Env) poll(interval time.Duration, handle handler) {
	ch := e.channel()
	e.every(interval, func() error { return e.getAll(ch, handle) })
}
