package hooks

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Handle calls handler with the delivery and returns its error. It counts the
// time taken, an error or a panic, and how the delivery is settled, whether
// inside the handler or afterwards. It settles nothing itself, and does not recover a panic.
//
// It takes a pointer because it replaces d.Acknowledger, so that the caller's own
// d.Ack is seen too.
func (c *Channel) Handle(d *amqp.Delivery, handler func(amqp.Delivery) error) error {
	record := c.receive(d, true)
	if record == nil {
		return handler(*d)
	}
	returned := false
	defer func() {
		if !returned {
			record.queue.countError("panic")
			c.deliveries.finish(record, consumePanic)
		}
	}()
	err := handler(*d)
	returned = true

	if err == nil || c.deliveries.failedToSettle(record, err) {
		c.deliveries.finish(record, undecided)
		return err
	}
	queue := record.queue
	c.deliveries.finish(record, consumeError)
	queue.countError(c.errorClass(err))
	return err
}

// Track counts a delivery in code that has no handler function: call it at the
// start of the loop. Handler time then runs until the delivery is settled.
// Errors, panics and early acks need [Channel.Handle].
func (c *Channel) Track(d *amqp.Delivery) {
	c.receive(d, false)
}

// receive returns the delivery's record if the caller must finish it.
func (c *Channel) receive(d *amqp.Delivery, handled bool) *delivery {
	acker := c.acknowledgerOf(d)
	d.Acknowledger = acker

	var now time.Duration
	sent := sentAt(d)
	age := time.Duration(-1)
	if sent.IsZero() {
		now = c.metrics.now()
	} else {
		wall := time.Now()
		now, age = wall.Sub(c.metrics.epoch), nonNegative(wall.Sub(sent))
	}

	record, first := c.deliveries.begin(acker, d.DeliveryTag, now, handled)
	if !first {
		return record
	}
	if age >= 0 {
		acker.queue.ageSeconds.Observe(age.Seconds())
	}
	if d.Redelivered {
		acker.queue.redelivered.Inc()
	}
	if n := attempt(d.Headers, acker.queueName); n > 1 {
		acker.queue.countRetry(n)
	}
	return record
}

func (c *Channel) acknowledgerOf(d *amqp.Delivery) *acknowledger {
	if acker, ok := d.Acknowledger.(*acknowledger); ok && acker.deliveries == &c.deliveries {
		return acker
	}
	acker := c.consumers.find(d.ConsumerTag)
	switch {
	case acker == nil:
		return c.newAcknowledger(other, false, d.Acknowledger)
	case acker.next != d.Acknowledger:
		// Someone else has wrapped the acknowledger, and must still be called.
		return c.newAcknowledger(acker.queueName, acker.autoAck, d.Acknowledger)
	}
	return acker
}

func (c *Channel) errorClass(err error) string {
	if c.classify != nil {
		if class := c.classify(err); class != "" {
			return class
		}
	}
	var network interface{ Timeout() bool }
	switch {
	case errors.As(err, &network) && network.Timeout():
		return "timeout"
	case errors.Is(err, context.Canceled):
		return "canceled"
	}
	return "error"
}
