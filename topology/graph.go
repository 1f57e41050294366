package topology

import (
	"slices"
	"strings"
	"sync"

	"github.com/thumper/thumper/model"
)

// graph is an indexed form of a cluster's topology. It is the inventory's Router.
type graph struct {
	version model.Version
	// topology is nil until it has been read.
	topology *model.Topology
	vhosts   map[string]*vhost
	inOrder  []*vhost
	// mu guards the indexes that a walk builds on first use.
	mu sync.Mutex
}

// vhost is one virtual host's part of the graph. No route leaves it.
type vhost struct {
	name string
	// topology is nil until it has been read.
	topology  *model.Topology
	queues    []*queue
	byName    map[string]*queue
	exchanges map[string]*exchange
	bindings  int

	policies, operatorPolicies policySet
	// hasUnreadDLQ means that a new queue is named like a DLQ, and its bindings have not been read yet.
	hasUnreadDLQ bool
	// pass numbers the current traversal. A queue is visited if its visitedIn equals it.
	pass int
}

// queue is a profile with the state that is needed to resolve it. Skipped queues are included, because messages are
// still routed to them.
type queue struct {
	model.Profile
	// order is the queue's index among its vhost's sorted queues.
	order     int
	visitedIn int
	watched   bool
	// keepsContract means that its contract was written for this queue, so it does not inherit one.
	keepsContract bool
	// hasPublishers means that it is bound to an exchange that only publishers use.
	hasPublishers bool
	// filledByApp means that a contract names it as a dead_letter_queue.
	filledByApp bool
	// reached means that a dead-letter route leads here. reachedByName means that one does so through the default
	// exchange.
	reached, reachedByName bool

	// routedByCC means that its messages have more routing keys than its bindings show.
	routedByCC bool
	// frameworkRole is the role that its Framework gives it, if any.
	frameworkRole model.Role
	hint          hint
	// base is the queue whose name is this queue's name without the hint: orders for orders.dlq.
	base  *queue
	route *route
	// likelyTargets are the queues on route that only some keys reach, but that are named after this queue.
	likelyTargets []*queue
	sourceGroups  []*sourceGroup
}

// exchange is an exchange with the bindings that lead from it.
type exchange struct {
	// Exchange has no type if a binding names it but the topology does not list it.
	*model.Exchange
	edges     []edge
	alternate model.Maybe[string]
	// unknownReason is set if it is not known whether there is an alternate exchange.
	unknownReason string
	// isAlternate means that it is the alternate exchange of another exchange.
	isAlternate, onDeadLetterRoute bool

	byKey   map[string][]edge
	byTopic *topicIndex
}

// edge is a binding with its destination. Both are nil for a queue that the sweep does not list.
type edge struct {
	*model.Binding
	queue    *queue
	exchange *exchange
}

// BuiltinExchanges maps the name of each exchange that every vhost has to its type.
// A definitions file does not list them.
var BuiltinExchanges = map[string]string{
	"": direct, "amq.direct": direct, "amq.fanout": fanout, "amq.topic": topic,
	"amq.headers": headers, "amq.match": headers,
}

// The exchange types whose routing is known.
const (
	direct  = "direct"
	fanout  = "fanout"
	topic   = "topic"
	headers = "headers"
)

func newGraph(in Input) *graph {
	g := &graph{version: VersionOrDefault(in.Version), vhosts: map[string]*vhost{}}
	if in.Topology == nil {
		g.addQueues(in)
		return g
	}
	// The graph is kept while only the clients change, so it must not hold on to the old list of clients.
	g.topology = new(*in.Topology)
	g.topology.Clients = nil
	g.addQueues(in)
	for i, x := range g.topology.Exchanges {
		g.ensureVhost(x.ID.Vhost).exchanges[x.ID.Name] = &exchange{Exchange: &g.topology.Exchanges[i]}
	}
	for i, p := range g.topology.Policies {
		g.ensureVhost(p.Vhost).policies.add(&g.topology.Policies[i], g.version)
	}
	for i, p := range g.topology.OperatorPolicies {
		g.ensureVhost(p.Vhost).operatorPolicies.add(&g.topology.OperatorPolicies[i], g.version)
	}
	g.addBindings()
	for _, v := range g.inOrder {
		v.findAlternates()
	}
	return g
}

// ensureVhost returns the named vhost, and adds it if it is new.
func (g *graph) ensureVhost(name string) *vhost {
	v := g.vhosts[name]
	if v == nil {
		v = &vhost{name: name, topology: g.topology, exchanges: map[string]*exchange{}}
		for exchangeName, kind := range BuiltinExchanges {
			x := v.ensureExchange(exchangeName)
			x.Type, x.Durable = kind, true
		}
		g.vhosts[name] = v
		g.inOrder = append(g.inOrder, v)
	}
	return v
}

func (g *graph) addQueues(in Input) {
	listed, usage := in.Queues, in.Usage
	if usage == nil {
		usage = func(q *model.Queue) model.Usage { return q.Stats.Usage() }
	}
	storage := make([]queue, len(listed))
	queues := make([]*queue, 0, len(storage))
	for i := range listed {
		if !isOwnQueue(&listed[i].Declaration) {
			storage[i].Declaration, storage[i].Usage = listed[i].Declaration, usage(&listed[i])
			queues = append(queues, &storage[i])
		}
	}
	slices.SortFunc(queues, func(a, b *queue) int { return a.ID.Compare(b.ID) })
	for start, end := 0, 0; start < len(queues); start = end {
		v := g.ensureVhost(queues[start].ID.Vhost)
		for end < len(queues) && queues[end].ID.Vhost == v.name {
			end++
		}
		v.queues, v.byName = queues[start:end], make(map[string]*queue, end-start)
		for i, q := range v.queues {
			q.order, v.byName[q.ID.Name] = i, q
		}
	}
}

// addBindings gives each exchange its bindings, sorted by destination, so that a route does not depend on the order in
// which the broker listed them.
func (g *graph) addBindings() {
	var others []*model.Binding
	for i := range g.topology.Bindings {
		b := &g.topology.Bindings[i]
		v := g.ensureVhost(b.Vhost)
		if b.Source == "" || v.isReplayExchange(b.Source) {
			continue
		}
		v.bindings++
		q := v.byName[b.Destination]
		if q != nil && !b.ToExchange {
			q.Bindings = append(q.Bindings, *b)
		} else if b.ToExchange || !strings.HasPrefix(b.Destination, model.OwnPrefix) {
			others = append(others, b)
		}
	}
	for _, v := range g.inOrder {
		for _, q := range v.queues {
			slices.SortFunc(q.Bindings, CompareBindings)
			for i := range q.Bindings {
				x := v.ensureExchange(q.Bindings[i].Source)
				x.edges = append(x.edges, edge{Binding: &q.Bindings[i], queue: q})
			}
		}
	}
	slices.SortFunc(others, func(a, b *model.Binding) int { return CompareBindings(*a, *b) })
	for _, b := range others {
		v, e := g.vhosts[b.Vhost], edge{Binding: b}
		if b.ToExchange {
			e.exchange = v.ensureExchange(b.Destination)
		}
		x := v.ensureExchange(b.Source)
		x.edges = append(x.edges, e)
	}
}

// ensureExchange returns the named exchange, and adds it if it is new. An exchange that a binding names must exist.
func (v *vhost) ensureExchange(name string) *exchange {
	x := v.exchanges[name]
	if x == nil {
		x = &exchange{Exchange: &model.Exchange{ID: model.ExchangeID{Vhost: v.name, Name: name}}}
		v.exchanges[name] = x
	}
	return x
}

// findAlternates resolves each exchange's alternate exchange. The argument wins over a policy.
func (v *vhost) findAlternates() {
	const key = "alternate-exchange"
	byPolicy := slices.ContainsFunc(v.policies.all, func(p *policy) bool { return p.Definition.Text(key).Known })
	for name, x := range v.exchanges {
		x.alternate = x.Arguments.Text(key)
		if !x.alternate.Known && byPolicy && name != "" {
			var p *policy
			p, x.unknownReason = v.policies.match(name, exchangeKind)
			if p != nil {
				x.alternate = p.Definition.Text(key)
			}
		}
		to := v.exchanges[x.alternate.Value]
		if to != nil && x.alternate.Value != "" {
			to.isAlternate = true
		}
	}
}

// release frees what only Resolve needed, because the inventory is kept for a long time. A later walk rebuilds the few
// indexes that it uses.
func (v *vhost) release() {
	for _, q := range v.queues {
		q.route, q.sourceGroups, q.likelyTargets = nil, nil, nil
	}
	for _, x := range v.exchanges {
		x.byKey, x.byTopic = nil, nil
	}
	v.policies, v.operatorPolicies = policySet{}, policySet{}
}
