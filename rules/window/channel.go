package window

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// Channel is the state of an AMQP channel.
type Channel struct {
	Name string
	// queues are those that it consumes with acknowledgements.
	queues  []model.QueueID
	Unacked int64
	// prefetch is the sum of its consumers' limits.
	prefetch int64
	// settled counts the messages that it has acked, rejected or requeued.
	settled int64
	// Holding is the time from heldSince to the latest poll, in which it has held messages and settled none.
	Holding   time.Duration
	heldSince time.Time
	// continued means that Holding is that of a channel that has closed, and this one was seen only once.
	continued bool
	// openedAt and closedAt are the first polls that did and did not list it.
	openedAt, closedAt time.Time
	// Stale means that the latest poll had no numbers for the channel, so these are older.
	Stale bool
}

func (w *Window) observeClients(clients *model.Clients) {
	w.Clients, w.ClientsAt = clients, w.Now
	if clients == nil {
		return
	}
	w.observeAMQP10Connections(clients)
	old := w.channels
	w.channels, w.channelsOf = make(map[string]*Channel, len(old)), make(map[model.QueueID][]*Channel, len(w.channelsOf))
	w.withoutChannel, w.amqp10Consumers = map[model.QueueID]bool{}, map[model.QueueID]bool{}
	for _, consumer := range clients.Consumers {
		if consumer.Channel == "" {
			w.withoutChannel[consumer.Queue] = true
			if consumer.Tag != "" && !consumer.UsesStreamProtocol() { // the plugin lists no tags
				w.amqp10Consumers[consumer.Queue] = true
			}
		}
		if consumer.Channel == "" || consumer.Waiting || consumer.AckRequired.Is(false) {
			continue
		}
		c := w.channels[consumer.Channel]
		if c == nil {
			c = &Channel{Name: consumer.Channel, Stale: true, openedAt: w.Now}
			if was := old[c.Name]; was != nil {
				c.openedAt = was.openedAt
				c.Unacked, c.settled, c.Holding, c.heldSince = was.Unacked, was.settled, was.Holding, was.heldSince
			}
		}
		c.prefetch += consumer.Prefetch.Value
		if len(c.queues) == 0 || c.queues[len(c.queues)-1] != consumer.Queue {
			w.attach(c, consumer.Queue)
		}
	}
	w.UnroutableChannels = map[string][]*Channel{}
	for i := range clients.Channels {
		seen := &clients.Channels[i]
		if c := w.channels[seen.Name]; c != nil {
			c.observe(seen, w.Now)
		}
		if seen.Unroutable > 0 {
			publisher := &Channel{Name: seen.Name}
			w.UnroutableChannels[seen.Vhost] = append(w.UnroutableChannels[seen.Vhost], publisher)
		}
	}
	maps.DeleteFunc(w.channelClosedAt, func(_ model.QueueID, at time.Time) bool { return w.Since(at) > Recent })
	for name, closed := range old {
		if w.channels[name] != nil {
			continue
		}
		for _, id := range closed.queues {
			w.channelClosedAt[id] = w.Now
		}
		if !closed.continued && w.wasHung(closed) {
			closed.closedAt, w.closedHung = w.Now, append(w.closedHung, closed)
		}
	}
	w.closedHung = slices.DeleteFunc(w.closedHung, w.continueHang)
}

func (w *Window) wasHung(c *Channel) bool {
	q := w.byID[c.queues[0]]
	return len(c.queues) == 1 && q != nil && q.Profile != nil && c.Holding > q.Contract.MaxProcessing
}

// continueHang gives the time of a hung channel that has closed to a new one that has not settled anything either.
// It reports whether the closed one can be forgotten.
func (w *Window) continueHang(closed *Channel) (done bool) {
	for _, c := range w.channelsOf[closed.queues[0]] {
		switch {
		case c.openedAt.Before(closed.closedAt):
		case c.settled > 0:
			done = true
		case c.Unacked > 0 && c.Holding == 0:
			c.Holding, c.heldSince, c.continued = closed.Holding, w.Now.Add(-closed.Holding), true
			return true
		}
	}
	// The time of a channel that only the last process saw includes the restart, in which it may have worked.
	onlyRestored := closed.Stale && closed.openedAt.IsZero()
	return done || onlyRestored || w.Since(closed.closedAt) > reconnectTime
}

// HungChannelMayReturn reports whether a hung channel of the queue has just closed, and no new one has worked yet.
func (q *Queue) HungChannelMayReturn() bool {
	return slices.ContainsFunc(q.Window.closedHung, func(c *Channel) bool { return c.queues[0] == q.ID })
}

func (w *Window) attach(c *Channel, queue model.QueueID) {
	c.queues = append(c.queues, queue)
	w.channels[c.Name], w.channelsOf[queue] = c, append(w.channelsOf[queue], c)
}

func (c *Channel) observe(seen *model.Channel, now time.Time) {
	if !seen.Counters.Known || !seen.Unacked.Known {
		return
	}
	// Rejects have no counter, but a message that was delivered and is no longer held was settled.
	counters, before := seen.Counters.Value, c.settled
	c.Unacked, c.Holding, c.Stale = seen.Unacked.Value, 0, false
	c.settled = max(counters.Acked, counters.Delivered-counters.AutoAcked-c.Unacked)
	switch {
	case c.Unacked == 0:
		c.heldSince = time.Time{}
	case c.settled != before || c.heldSince.IsZero():
		c.heldSince = now
	default:
		c.Holding = now.Sub(c.heldSince)
	}
}

// OtherProtocol reports whether the queue has a consumer that does not use AMQP 0-9-1. An AMQP 0-9-1 consumer is
// listed without its channel until that has reported, so another kind of client must also be possible.
func (q *Queue) OtherProtocol() bool {
	w := q.Window
	return w.withoutChannel[q.ID] && (q.Type == model.Stream || q.isMQTTQueue() || len(w.Links[q.ID]) > 0 ||
		q.mayHaveAMQP10Client(w.Since(w.ClientsAt)+w.Lag()))
}

// ArrivalsUnseen reports whether messages can pass through the queue without changing any number:
// no publish was ever counted, and a consumer uses a protocol that the broker does not count.
func (q *Queue) ArrivalsUnseen() bool {
	return q.counters.published.total == 0 && q.Role != model.StreamRole && q.OtherProtocol()
}

// Channels are those that consume the queue with acknowledgements.
func (q *Queue) Channels() []*Channel { return q.Window.channelsOf[q.ID] }

// HoldingChannels are the queue's channels that have settled nothing for longer than limit, longest first.
// It leaves out a channel that consumes several queues, because its messages may be from another queue.
func (q *Queue) HoldingChannels(limit time.Duration) (holding []*Channel) {
	for _, c := range q.Channels() {
		if c.Holding > limit && len(c.queues) == 1 {
			holding = append(holding, c)
		}
	}
	slices.SortFunc(holding, func(a, b *Channel) int {
		return cmp.Or(cmp.Compare(b.Holding, a.Holding), cmp.Compare(a.Name, b.Name))
	})
	return holding
}
