package hooks

import (
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Ack is [amqp.Channel.Ack], counted.
func (c *Channel) Ack(tag uint64, multiple bool) error {
	return c.direct().Ack(tag, multiple)
}

// Nack is [amqp.Channel.Nack], counted.
func (c *Channel) Nack(tag uint64, multiple, requeue bool) error {
	return c.direct().Nack(tag, multiple, requeue)
}

// Reject is [amqp.Channel.Reject], counted.
func (c *Channel) Reject(tag uint64, requeue bool) error {
	return c.direct().Reject(tag, requeue)
}

// Recover is [amqp.Channel.Recover]. Every unsettled delivery counts as requeued.
//
// Deprecated: as in amqp091-go, use Nack.
func (c *Channel) Recover(requeue bool) error {
	return c.deliveries.settle(0, true, consumeRequeue, func() error {
		return c.Channel.Recover(requeue)
	})
}

func (c *Channel) direct() *acknowledger {
	return &acknowledger{deliveries: &c.deliveries, next: c.Channel}
}

// acknowledger is an [amqp.Acknowledger] that counts, and knows its queue.
// All deliveries of a consumer share one, so that they need no allocation.
type acknowledger struct {
	deliveries *deliveries
	next       amqp.Acknowledger
	queue      *queueSeries
	queueName  string
	autoAck    bool
}

func (c *Channel) newAcknowledger(queue string, autoAck bool, next amqp.Acknowledger) *acknowledger {
	if next == nil {
		next = uninitialized{}
	}
	return &acknowledger{
		deliveries: &c.deliveries,
		next:       next,
		queue:      c.metrics.queue(c.vhost, queue),
		queueName:  queue,
		autoAck:    autoAck,
	}
}

func (a *acknowledger) Ack(tag uint64, multiple bool) error {
	return a.deliveries.settle(tag, multiple, consumeAck, func() error { return a.next.Ack(tag, multiple) })
}

func (a *acknowledger) Nack(tag uint64, multiple, requeue bool) error {
	send := func() error { return a.next.Nack(tag, multiple, requeue) }
	return a.deliveries.settle(tag, multiple, nackOutcome(requeue), send)
}

func (a *acknowledger) Reject(tag uint64, requeue bool) error {
	return a.deliveries.settle(tag, false, nackOutcome(requeue), func() error { return a.next.Reject(tag, requeue) })
}

func nackOutcome(requeue bool) consumeOutcome {
	if requeue {
		return consumeRequeue
	}
	return consumeReject
}

// uninitialized returns the same error as amqp091-go for the zero Delivery, which a closed Go channel yields.
type uninitialized struct{}

func (uninitialized) Ack(uint64, bool) error        { return amqp.Delivery{}.Ack(false) }
func (uninitialized) Nack(uint64, bool, bool) error { return amqp.Delivery{}.Ack(false) }
func (uninitialized) Reject(uint64, bool) error     { return amqp.Delivery{}.Ack(false) }

// settle sends an ack, nack or reject, and records it if it was sent. No lock is
// held while sending, because a connection that an alarm blocks must not block a scrape.
func (t *deliveries) settle(tag uint64, multiple bool, outcome consumeOutcome, send func() error) error {
	t.settling.Add(1)
	err := send()
	now := t.metrics.now()

	t.mu.Lock()
	defer t.mu.Unlock()
	i, found := t.search(tag)
	switch {
	case err != nil:
		if found {
			(*t.unsettled.at(i)).settleErr = err
		}
	case multiple:
		t.settleThrough(tag, outcome, now)
	case found:
		t.settleAt(i, outcome, now)
	}
	if t.settling.Add(-1) == 0 && t.closePending {
		t.abandonAll(now)
	}
	return err
}

// batch records that one call settled every tag up to through.
type batch struct {
	through uint64
	outcome consumeOutcome
}

const maxBatches = 64

func (t *deliveries) settleThrough(tag uint64, outcome consumeOutcome, now time.Duration) {
	through := tag
	if tag == 0 { // in AMQP, this means all outstanding deliveries
		through, tag = math.MaxUint64, t.highest
	}
	for t.unsettled.len() > 0 && (*t.unsettled.at(0)).tag <= through {
		t.settleAt(0, outcome, now)
	}

	// The call also settled deliveries that another consumer of the channel has not read yet.
	if n := t.batches.len(); n > 0 && t.batches.at(n-1).outcome == outcome {
		t.batches.remove(n - 1)
	} else if n == maxBatches {
		t.batches.remove(0)
	}
	t.batches.insert(t.batches.len(), batch{tag, outcome})
}

// settledByBatch reports how an earlier batch settled the tag, if one did.
func (t *deliveries) settledByBatch(tag uint64) consumeOutcome {
	outcome := undecided
	for i := t.batches.len() - 1; i >= 0 && t.batches.at(i).through >= tag; i-- {
		outcome = t.batches.at(i).outcome
	}
	return outcome
}
