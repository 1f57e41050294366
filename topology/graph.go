package topology

import (
	"slices"
	"strings"
	"sync"

	"github.com/thumper/thumper/model"
)

// graph is a cluster's wiring, indexed. It is the estate's Router.
type graph struct {
	vhosts  map[string]*vhost
	inOrder []*vhost
	// mu guards the indexes that walks build on first use.
	mu sync.Mutex
}

// vhost is one virtual host's part of the graph. No route leaves it.
type vhost struct {
	name string
	// topology is nil until it has been seen.
	topology  *model.Topology
	queues    []*queue
	byName    map[string]*queue
	exchanges map[string]*exchange
	bindings  int

	policies, operatorPolicies policySet
	// expecting means that a new queue looks like a DLQ, and its bindings are not listed yet.
	expecting bool
	// stamp numbers the passes that mark queues as visited.
	stamp int
}

// queue is a profile with what is needed to work it out. Skipped queues have
// one too, because messages are routed to them all the same.
type queue struct {
	model.Profile
	// order is the queue's place among the sorted queues.
	order   int
	mark    int
	watched bool
	// keepsContract means that its contract was meant for it, so it inherits none.
	keepsContract bool
	// entry means that it is bound to an exchange that only publishers use.
	entry bool
	// appFilled means that a contract names it as a dead_letter_queue.
	appFilled bool
	// relays marks a retry queue whose consumer, not a TTL, sends messages on.
	relays bool
	// reached means that some dead-letter route leads here, and reachedByName that one uses the default exchange.
	reached, reachedByName bool

	hint hint
	// namesake is the queue whose name is this one's without the hint: orders for orders.dlq.
	namesake *queue
	route    *route
	// likely are the queues on route that only some keys reach, but that are named after this one.
	likely []*queue
	feeds  []*feed
}

// exchange is an exchange with the bindings that lead from it.
type exchange struct {
	// Exchange has no type where a binding names an exchange that is not listed.
	*model.Exchange
	edges     []edge
	alternate model.Maybe[string]
	// doubt says why the alternate exchange cannot be told.
	doubt string
	// isAlternate marks another's alternate exchange, and carriesDead one on a dead-letter route.
	isAlternate, carriesDead bool

	byKey map[string][]edge
	words *wordTree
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
	g := &graph{vhosts: map[string]*vhost{}}
	if in.Topology == nil {
		g.addQueues(in)
		return g
	}
	// The graph outlives many topologies with this wiring, and must not keep the first one's clients.
	wiring := *in.Topology
	wiring.Clients, in.Topology = nil, &wiring
	g.addQueues(in)
	for i := range in.Topology.Exchanges {
		x := &in.Topology.Exchanges[i]
		g.vhost(x.ID.Vhost, in).exchanges[x.ID.Name] = &exchange{Exchange: x}
	}
	for i := range in.Topology.Policies {
		p := &in.Topology.Policies[i]
		g.vhost(p.Vhost, in).policies.add(p, VersionOrDefault(in.Version))
	}
	for i := range in.Topology.OperatorPolicies {
		p := &in.Topology.OperatorPolicies[i]
		g.vhost(p.Vhost, in).operatorPolicies.add(p, VersionOrDefault(in.Version))
	}
	g.addBindings(in)
	for _, v := range g.inOrder {
		v.findAlternates()
	}
	return g
}

func (g *graph) vhost(name string, in Input) *vhost {
	v := g.vhosts[name]
	if v == nil {
		v = &vhost{name: name, topology: in.Topology, exchanges: map[string]*exchange{}}
		for x, kind := range BuiltinExchanges {
			v.exchanges[x] = &exchange{Exchange: &model.Exchange{ID: model.ExchangeID{Vhost: name, Name: x}, Type: kind, Durable: true}}
		}
		g.vhosts[name] = v
		g.inOrder = append(g.inOrder, v)
	}
	return v
}

func (g *graph) addQueues(in Input) {
	slab := make([]queue, len(in.Queues))
	queues := make([]*queue, 0, len(slab))
	for i := range in.Queues {
		if d := &in.Queues[i].Declaration; !ours(d) {
			slab[i].Declaration = *d
			queues = append(queues, &slab[i])
		}
	}
	slices.SortFunc(queues, func(a, b *queue) int { return a.ID.Compare(b.ID) })
	for start, end := 0, 0; start < len(queues); start = end {
		v := g.vhost(queues[start].ID.Vhost, in)
		for end < len(queues) && queues[end].ID.Vhost == v.name {
			end++
		}
		v.queues, v.byName = queues[start:end], make(map[string]*queue, end-start)
		for i, q := range v.queues {
			q.order, v.byName[q.ID.Name] = i, q
		}
	}
}

// addBindings hands each exchange its bindings in the order of their
// destinations, so that a route does not depend on how the broker listed them.
func (g *graph) addBindings(in Input) {
	var others []*model.Binding
	for i := range in.Topology.Bindings {
		b := &in.Topology.Bindings[i]
		v := g.vhost(b.Vhost, in)
		if b.Source == "" || v.replays(b.Source) {
			continue
		}
		v.bindings++
		if q := v.byName[b.Destination]; q != nil && !b.ToExchange {
			q.Bindings = append(q.Bindings, *b)
		} else if b.ToExchange || !strings.HasPrefix(b.Destination, model.OwnPrefix) {
			others = append(others, b)
		}
	}
	for _, v := range g.inOrder {
		for _, q := range v.queues {
			slices.SortFunc(q.Bindings, CompareBindings)
			for i := range q.Bindings {
				x := v.boundExchange(q.Bindings[i].Source)
				x.edges = append(x.edges, edge{Binding: &q.Bindings[i], queue: q})
			}
		}
	}
	slices.SortFunc(others, func(a, b *model.Binding) int { return CompareBindings(*a, *b) })
	for _, b := range others {
		v, e := g.vhosts[b.Vhost], edge{Binding: b}
		if b.ToExchange {
			e.exchange = v.boundExchange(b.Destination)
		}
		x := v.boundExchange(b.Source)
		x.edges = append(x.edges, e)
	}
}

// boundExchange returns an exchange that a binding names, and which therefore exists.
func (v *vhost) boundExchange(name string) *exchange {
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
			p, x.doubt = v.policies.match(name, anExchange)
			if p != nil {
				x.alternate = p.Definition.Text(key)
			}
		}
		if to := v.exchanges[x.alternate.Value]; to != nil && x.alternate.Value != "" {
			to.isAlternate = true
		}
	}
}

// release lets go of what only Resolve needed, because the estate is kept for
// long. A later walk builds again the few indexes that it uses.
func (v *vhost) release() {
	for _, q := range v.queues {
		q.route, q.feeds, q.likely = nil, nil, nil
	}
	for _, x := range v.exchanges {
		x.byKey, x.words = nil, nil
	}
	v.policies, v.operatorPolicies = policySet{}, policySet{}
}
