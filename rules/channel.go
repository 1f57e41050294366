package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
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
	// unseen means that the latest look gave no numbers for it, so these are older.
	unseen bool
}

func (w *Window) observeClients(clients *model.Clients) {
	watched := w.clock.since(w.clientsAt)
	if w.clients == nil || watched > w.source(topologyID).staleAfter() {
		watched = 0
	}
	w.clients, w.clientsAt = clients, w.clock.now
	if clients == nil {
		return
	}
	before := w.channels
	w.channels, w.strays = make(map[string]*channel, len(before)), map[string][]*channel{}
	for _, consumer := range clients.Consumers {
		if consumer.Channel == "" || consumer.Waiting || consumer.AckRequired.Is(false) {
			continue
		}
		c := w.channels[consumer.Channel]
		if c == nil {
			c = &channel{name: consumer.Channel, unseen: true}
			if was := before[c.name]; was != nil {
				c.unacked, c.settled, c.holding = was.unacked, was.settled, was.holding
			}
			w.channels[c.name] = c
		}
		if len(c.queues) == 0 || c.queues[len(c.queues)-1] != consumer.Queue {
			c.queues = append(c.queues, consumer.Queue)
		}
	}
	for i := range clients.Channels {
		seen := &clients.Channels[i]
		if c := w.channels[seen.Name]; c != nil {
			c.observe(seen, watched)
		}
		if seen.Unroutable > 0 {
			w.strays[seen.Vhost] = append(w.strays[seen.Vhost], &channel{name: seen.Name, user: seen.User})
		}
	}
}

func (c *channel) observe(seen *model.Channel, watched time.Duration) {
	c.user = seen.User
	if !seen.Counters.Known || !seen.Unacked.Known {
		return
	}
	// Rejects have no counter, but what was delivered and is no longer held was settled.
	counters, before := seen.Counters.Value, *c
	c.unacked, c.holding, c.unseen = seen.Unacked.Value, 0, false
	c.settled = max(counters.Acked, counters.Delivered-counters.AutoAcked-c.unacked)
	if c.unacked > 0 && c.settled == before.settled && (before.unacked > 0 || before.holding > 0) {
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
		names[i] = c.name
		if c.user != "" {
			names[i] += " (user " + c.user + ")"
		}
	}
	slices.Sort(names)
	return display.SomeOf(slices.Compact(names), 3)
}
