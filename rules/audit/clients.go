package audit

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/model"
)

// clients indexes consumers and publishers by queue.
type clients struct {
	// seen is false if the broker does not list its clients.
	seen      bool
	consumers map[model.QueueID][]*model.Consumer
	channels  map[string]*model.Channel
	// apps are the instrumented publishers that reach each queue.
	apps map[model.QueueID][]*Publisher
	// unconfirmed holds a channel that is known to reach the queue without confirms.
	unconfirmed map[model.QueueID]*model.Channel
	vhosts      map[string]*vhostPublishers
}

// vhostPublishers summarises a vhost's publishing channels.
type vhostPublishers struct {
	anyConfirms, anyUnknown bool
	// unconfirmed names the first channel that publishes without confirms.
	unconfirmed string
	// unexplained is how many more messages were published without confirms than the queues that need no
	// confirms received.
	unexplained int64
}

func indexClients(facts Facts, queues []queue) clients {
	c := clients{
		consumers: map[model.QueueID][]*model.Consumer{}, channels: map[string]*model.Channel{},
		apps: map[model.QueueID][]*Publisher{}, unconfirmed: map[model.QueueID]*model.Channel{},
		vhosts: map[string]*vhostPublishers{},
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
		q := &queues[i]
		if !q.promisesConfirms() && c.vhosts[q.ID.Vhost] != nil {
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
		v = &vhostPublishers{}
		c.vhosts[ch.Vhost] = v
	}
	switch {
	case ch.Confirm.Is(true) || ch.Tx:
		v.anyConfirms = true
		return
	case !ch.Confirm.Known || !ch.Counters.Known:
		v.anyUnknown = true
		return
	}
	v.unconfirmed = cmp.Or(v.unconfirmed, ch.Name)
	v.unexplained += ch.Counters.Value.Published - ch.Unroutable
	for _, name := range ch.Exchanges {
		from := model.ExchangeID{Vhost: ch.Vhost, Name: name}
		if !traced[from] {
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

// reachedByAnyKey returns the queues that get what is published to an exchange, if that can be known without the key:
// the route has only one queue, or only fanouts.
func reachedByAnyKey(router model.Router, from model.ExchangeID) []model.QueueID {
	route := router.Route(from, model.Maybe[string]{})
	dependsOnKey := func(hop model.Hop) bool { return !hop.IsQueue && hop.Type != "fanout" }
	if len(route.Queues) > 1 && slices.ContainsFunc(route.Hops, dependsOnKey) {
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
		x, _ := facts.Inventory.Router.Exchange(model.ExchangeID{Vhost: v.Name, Name: p.Exchange.Value})
		if x != nil && vhost != "" {
			return ""
		} else if x != nil {
			vhost = v.Name
		}
	}
	return vhost
}

// appsWhere names the instrumented apps that publish to a queue and that match.
func (c *clients) appsWhere(id model.QueueID, match func(*Publisher) bool) (names []string) {
	for _, p := range c.apps[id] {
		if match(p) && p.App != nil {
			names = append(names, p.App.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
