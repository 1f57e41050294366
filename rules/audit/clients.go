package audit

import (
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// clients are the consumers and publishers, by the queue that they touch.
type clients struct {
	// seen is false where the broker does not list them.
	seen      bool
	consumers map[model.QueueID][]*model.Consumer
	channels  map[string]*model.Channel
	// apps are the instrumented publishers that reach each queue.
	apps map[model.QueueID][]*Publisher
	// unconfirmed holds a channel that is known to reach the queue without confirms.
	unconfirmed map[model.QueueID]*model.Channel
	vhosts      map[string]*publishing
}

// publishing sums up a vhost's publishing channels.
type publishing struct {
	confirming, undecided int
	careless              []string
	// unexplained is how many more messages the careless channels published than
	// the queues that need no confirms received.
	unexplained int64
}

func readClients(facts Facts, queues []queue) clients {
	c := clients{
		consumers: map[model.QueueID][]*model.Consumer{}, channels: map[string]*model.Channel{},
		apps: map[model.QueueID][]*Publisher{}, unconfirmed: map[model.QueueID]*model.Channel{}, vhosts: map[string]*publishing{},
	}
	for i := range facts.Publishers {
		p := &facts.Publishers[i]
		for _, id := range reachedBy(facts, p) {
			c.apps[id] = append(c.apps[id], p)
		}
	}
	c.seen = facts.Topology != nil && facts.Topology.Clients != nil
	if !c.seen {
		return c
	}
	attached := facts.Topology.Clients
	for i := range attached.Consumers {
		consumer := &attached.Consumers[i]
		c.consumers[consumer.Queue] = append(c.consumers[consumer.Queue], consumer)
	}
	traced := map[model.ExchangeID]bool{}
	for i := range attached.Channels {
		c.addChannel(&attached.Channels[i], facts.Inventory.Router, traced)
	}
	for i := range queues {
		if q := &queues[i]; !q.promisesConfirms() && c.vhosts[q.ID.Vhost] != nil {
			c.vhosts[q.ID.Vhost].unexplained -= q.stats.Counters.Value.Published
		}
	}
	return c
}

func (c *clients) addChannel(ch *model.Channel, router model.Router, traced map[model.ExchangeID]bool) {
	c.channels[ch.Name] = ch
	if ch.Counters.Known && ch.Counters.Value.Published == 0 && !ch.Confirm.Is(true) && !ch.Tx {
		return
	}
	v := c.vhosts[ch.Vhost]
	if v == nil {
		v = &publishing{}
		c.vhosts[ch.Vhost] = v
	}
	switch {
	case ch.Confirm.Is(true) || ch.Tx:
		v.confirming++
		return
	case !ch.Confirm.Known || !ch.Counters.Known:
		v.undecided++
		return
	}
	v.careless = append(v.careless, ch.Name)
	v.unexplained += ch.Counters.Value.Published - ch.Unroutable
	for _, name := range ch.Exchanges {
		if from := (model.ExchangeID{Vhost: ch.Vhost, Name: name}); !traced[from] {
			traced[from] = true
			for _, id := range reachedByAnyKey(router, from) {
				c.unconfirmed[id] = ch
			}
		}
	}
}

// reachedBy returns the queues that a publisher's messages are known to reach.
func reachedBy(facts Facts, p *Publisher) (queues []model.QueueID) {
	if !p.Exchange.Known || p.Published == 0 {
		return nil
	}
	from := model.ExchangeID{Vhost: vhostOf(facts, p), Name: p.Exchange.Value}
	if p.RoutingKeys == nil {
		return reachedByAnyKey(facts.Inventory.Router, from)
	}
	for _, key := range p.RoutingKeys {
		if route := facts.Inventory.Router.Route(from, model.Some(key)); route.Reach == model.ReachAlways {
			queues = append(queues, route.Queues...)
		}
	}
	slices.SortFunc(queues, model.QueueID.Compare)
	return slices.Compact(queues)
}

// reachedByAnyKey returns the queues that get what is published to an exchange,
// where no key need be known to tell: there is just one, or it is a fanout.
func reachedByAnyKey(router model.Router, from model.ExchangeID) []model.QueueID {
	route := router.Route(from, model.Maybe[string]{})
	byKey := slices.ContainsFunc(route.Hops, func(hop model.Hop) bool { return !hop.IsQueue && hop.Type != "fanout" })
	if byKey && len(route.Queues) > 1 {
		return nil
	}
	return route.Queues
}

// vhostOf returns the vhost that the publisher names, or the only one with such an exchange.
func vhostOf(facts Facts, p *Publisher) (vhost string) {
	switch {
	case p.Vhost != "":
		return p.Vhost
	case p.App != nil && p.App.Vhost != "":
		return p.App.Vhost
	}
	for _, v := range facts.Snapshot.Vhosts {
		if x, _ := facts.Inventory.Router.Exchange(model.ExchangeID{Vhost: v.Name, Name: p.Exchange.Value}); x != nil {
			if vhost != "" {
				return ""
			}
			vhost = v.Name
		}
	}
	return vhost
}

// appsThat names the instrumented publishers to a queue of which something holds.
func (c *clients) appsThat(id model.QueueID, holds func(*Publisher) bool) (names []string) {
	for _, p := range c.apps[id] {
		if holds(p) && p.App != nil {
			names = append(names, p.App.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// judgeConsumers reports the queue's consumers that are at fault, as in "2 of 5 consumers have …".
func (a *auditor) judgeConsumers(q *queue, one, several, fix string, atFault func(*model.Consumer) model.Maybe[bool]) {
	if !a.clients.seen {
		a.cannotTell()
		return
	}
	var names []string
	consumers := a.clients.consumers[q.ID]
	for _, c := range consumers {
		switch verdict := atFault(c); {
		case !verdict.Known:
			a.cannotTell()
		case verdict.Value && c.Channel != "":
			names = append(names, c.Channel)
		case verdict.Value:
			names = append(names, c.Tag)
		}
	}
	if len(names) == 0 {
		// A consumer that the sweep counts may be newer than the list.
		if len(consumers) == 0 && q.stats.Consumers.Value > 0 {
			a.cannotTell()
		}
		return
	}
	n, what := int64(len(names)), several
	if n == 1 {
		what = one
	}
	slices.Sort(names)
	f := a.breach(q, display.Plural(n, "consumer")+" "+what+": "+display.SomeOf(slices.Compact(names), 2), fix)
	f.Value, f.Unit = float64(n), model.Consumers
}

// consumed reports whether consumers take messages off the queue to work on them.
// A stream keeps what is read, and what a DLQ's listener does has already failed.
func (q *queue) consumed() bool {
	return q.Type != model.Stream && (q.Role == model.WorkRole || q.Role == model.RetryRole)
}
