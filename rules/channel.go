package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

// channel is a channel that consumes with acknowledgements.
type channel struct {
	name, user string
	queues     []model.QueueID
	unacked    int64
	// settled counts what it has acked, rejected or requeued, and holding is the
	// watched time for which it has held messages and settled none.
	settled int64
	holding time.Duration
}

func (w *Window) observeClients(clients *model.Clients) {
	gap := w.clock.since(w.clientsAt)
	if w.clients == nil || gap > w.source(topologyID).staleAfter() {
		gap = 0
	}
	if w.clients, w.clientsAt = clients, w.clock.now; clients == nil {
		return
	}
	before := w.channels
	w.channels = make(map[string]*channel, len(before))
	for _, consumer := range clients.Consumers {
		if consumer.Channel == "" || consumer.Waiting || consumer.AckRequired.Is(false) {
			continue
		}
		c := w.channels[consumer.Channel]
		if c == nil {
			c = &channel{name: consumer.Channel}
			w.channels[c.name] = c
		}
		if len(c.queues) == 0 || c.queues[len(c.queues)-1] != consumer.Queue {
			c.queues = append(c.queues, consumer.Queue)
		}
	}
	for i := range clients.Channels {
		if c := w.channels[clients.Channels[i].Name]; c != nil {
			c.observe(&clients.Channels[i], before[c.name], gap)
		}
	}
}

func (c *channel) observe(seen *model.Channel, before *channel, watched time.Duration) {
	c.user = seen.User
	if !seen.Counters.Known || !seen.Unacked.Known {
		return
	}
	// Rejects have no counter, but what was delivered and is no longer held was settled.
	counters := seen.Counters.Value
	c.unacked = seen.Unacked.Value
	c.settled = max(counters.Acked, counters.Delivered-counters.AutoAcked-c.unacked)
	if before != nil && c.unacked > 0 && c.settled == before.settled && (before.unacked > 0 || before.holding > 0) {
		c.holding = before.holding + watched
	}
}

// holdingChannels are the queue's channels that settle nothing, longest first.
// One that serves several queues cannot be blamed for this one.
func (q *queue) holdingChannels() (holding []*channel) {
	if q.attached == nil {
		return nil
	}
	for _, c := range q.attached.channels {
		if c.holding > 0 && len(c.queues) == 1 {
			holding = append(holding, c)
		}
	}
	slices.SortFunc(holding, func(a, b *channel) int {
		if a.holding != b.holding {
			return int(b.holding - a.holding)
		}
		return strings.Compare(a.name, b.name)
	})
	return holding
}

func channelNames(channels []*channel) string {
	names := make([]string, len(channels))
	for i, c := range channels {
		if names[i] = c.name; c.user != "" {
			names[i] += " (user " + c.user + ")"
		}
	}
	slices.Sort(names)
	return model.SomeOf(slices.Compact(names), 3)
}
