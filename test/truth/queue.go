package truth

import (
	"math"
	"slices"

	"github.com/thumper/thumper/model"
)

// seconds is a duration, or a time since the start of the scenario.
type seconds int

// never is a time that has not come.
const never seconds = math.MaxInt32

// batch is some messages that were published in the same second.
type batch struct {
	published seconds
	// delivered is set while the messages are unacknowledged.
	delivered seconds
	count     int64
	poison    bool
}

// messages is a list of batches, oldest first.
type messages struct {
	batches []batch
	count   int64
}

func (m *messages) add(b batch) { m.batches, m.count = append(m.batches, b), m.count+b.count }

// take removes up to n messages from the head, and returns how many. They are added to `to`, unless that is nil.
func (m *messages) take(n int64, to *messages) int64 {
	n = max(min(n, m.count), 0)
	for left := n; left > 0; {
		part := m.batches[0]
		part.count = min(part.count, left)
		if to != nil {
			to.add(part)
		}
		left -= part.count
		m.batches[0].count -= part.count
		if m.batches[0].count == 0 {
			m.batches = m.batches[1:]
		}
	}
	m.count -= n
	return n
}

// age is how long ago the message at the head was published. It is 0 if there is none.
func (m *messages) age(now seconds) seconds {
	if m.count == 0 {
		return 0
	}
	return now - m.batches[0].published
}

// channel is the consumer's channel.
type channel struct {
	// id is different for each connection.
	id         int
	subscribed bool
	prefetch   int64
	autoAck    bool
	counters   model.Counters
}

// queue is a queue as the broker has it, with at most one consumer.
type queue struct {
	// requeued are ready, and are delivered before fresh, which have never been delivered.
	requeued, fresh, unacked messages
	channel                  channel

	// The broker has no counters for AMQP 1.0 clients.
	uncountedPublisher, uncountedConsumer bool
	counters                              model.Counters
	// completed counts all acks and auto-acks. These two are never reset.
	completed, rejected int64
	now                 seconds
	// changes counts all that its process has done since it started.
	changes int64
	removals
	// onClose is called when its channel has closed.
	onClose func()
}

func (q *queue) ready() int64 { return q.requeued.count + q.fresh.count }

func (q *queue) depth() int64 { return q.ready() + q.unacked.count }

// heldFor is how long the consumer has held its oldest delivery.
func (q *queue) heldFor() seconds {
	if q.unacked.count == 0 {
		return 0
	}
	return q.now - q.unacked.batches[0].delivered
}

func (q *queue) consumers() int64 {
	if q.channel.subscribed {
		return 1
	}
	return 0
}

func (q *queue) publish(b batch) {
	if !q.uncountedPublisher {
		q.counters.Published += b.count
	}
	q.changes++
	q.fresh.add(b)
	q.dispatch()
	q.enforceLength(b.count)
}

// subscribe attaches the consumer, unless it is attached already.
func (q *queue) subscribe(prefetch int64, autoAck bool) {
	if !q.channel.subscribed {
		q.channel.subscribed, q.channel.prefetch, q.channel.autoAck = true, prefetch, autoAck
		q.dispatch()
	}
}

// disconnect closes the consumer's channel, which requeues all that it holds.
func (q *queue) disconnect() {
	if q.channel.subscribed || q.unacked.count > 0 {
		q.channel = channel{id: q.channel.id + 1}
		if q.onClose != nil {
			q.onClose()
		}
		q.requeue(q.unacked.count)
	}
}

// dispatch delivers as many messages as the consumer's prefetch allows.
func (q *queue) dispatch() {
	switch {
	case !q.channel.subscribed || q.ready() == 0:
	case q.channel.autoAck:
		q.deliver(q.ready(), true)
	default:
		q.deliver(q.channel.prefetch-q.unacked.count, false)
	}
}

// get is basic.get. It reports whether there was a message.
func (q *queue) get(autoAck bool) bool {
	q.counters.Gets++
	return q.deliver(1, autoAck) > 0
}

func (q *queue) deliver(limit int64, autoAck bool) int64 {
	to := &q.unacked
	if autoAck {
		to = nil
	}
	held := len(q.unacked.batches)
	again := q.requeued.take(limit, to)
	n := again + q.fresh.take(limit-again, to)
	for i := held; i < len(q.unacked.batches); i++ {
		q.unacked.batches[i].delivered = q.now
	}
	change := model.Counters{Delivered: n, Redelivered: again}
	if autoAck {
		change.AutoAcked = n
	}
	q.count(change)
	return n
}

// ack acknowledges up to n of the oldest deliveries, and returns how many.
func (q *queue) ack(n int64) int64 {
	n = q.unacked.take(n, nil)
	q.count(model.Counters{Acked: n})
	q.dispatch()
	return n
}

// reject removes up to n of the oldest deliveries. No counter shows it.
func (q *queue) reject(n int64) {
	n = q.unacked.take(n, nil)
	q.rejected += n
	q.remove(n, model.LostByReject)
	q.dispatch()
}

// requeue puts up to n of the oldest deliveries back at the head of the queue.
func (q *queue) requeue(n int64) {
	var back messages
	q.changes += q.unacked.take(n, &back)
	q.requeued = messages{slices.Concat(back.batches, q.requeued.batches), back.count + q.requeued.count}
	q.dispatch()
}

// holdsPoison reports whether the consumer's next message is one that it cannot handle.
func (q *queue) holdsPoison() bool { return q.unacked.count > 0 && q.unacked.batches[0].poison }

func (q *queue) count(change model.Counters) {
	q.completed += change.Acked + change.AutoAcked
	q.changes += change.Delivered + change.Acked
	if q.uncountedConsumer {
		q.totals[model.NodeCounter{Type: model.Classic, Protocol: model.AMQP10}] += change.Delivered
		return
	}
	for _, c := range [...]*model.Counters{&q.counters, &q.channel.counters} {
		c.Delivered += change.Delivered
		c.Redelivered += change.Redelivered
		c.Acked += change.Acked
		c.AutoAcked += change.AutoAcked
	}
}

// restart is what a restart of the broker does to a durable queue.
func (q *queue) restart() {
	q.disconnect()
	if q.transient {
		q.remove(q.takeReady(q.ready()), model.LostByRestart)
	}
	q.counters, q.changes = model.Counters{}, 0
	clear(q.totals)
}
