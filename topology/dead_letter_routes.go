package topology

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// maxRelated limits how many queues are examined when a relation between queues is guessed. A route that may reach
// more queues, depending on the key, says nothing about which queues belong together.
const maxRelated = 16

// routeKey is what a dead-letter route depends on.
type routeKey struct {
	exchange string
	first    key
	others   string
}

// tracer finds the dead-letter routes of a vhost.
type tracer struct {
	*walker
	known map[routeKey]*route
	// routes are the distinct routes that queues have.
	routes []*route
}

// traceDeadLetters gives each queue its dead-letter route.
func (v *vhost) traceDeadLetters() *tracer {
	for _, q := range v.queues {
		name := q.Effective.DeadLetterRoutingKey
		if q.Effective.DeadLetterExchange.Is("") && name.Known && v.byName[name.Value] != nil {
			v.byName[name.Value].reachedByName = true
		}
	}
	t := &tracer{walker: v.newWalker(), known: map[routeKey]*route{}}
	t.deadLetters = true
	var keys []key
	var later []*queue
	for _, q := range v.queues {
		dlx := q.Effective.DeadLetterExchange
		switch {
		case !q.Resolved && q.Type != model.Stream:
			q.DeadLetterRoute = unknownRoute(dlx, cmp.Or(q.UnresolvedReason, notRead))
		case !dlx.Known:
			q.DeadLetterRoute.Reach = model.ReachUnset
		case !q.watched:
		case v.ignoresKey(dlx.Value):
			t.setRoute(q, []key{anyKey})
		default:
			if keys = v.deadLetterKeys(keys[:0], q); q.needsCarriedKeys(keys) {
				later = append(later, q)
			} else {
				t.setRoute(q, keys)
			}
		}
	}
	if later != nil {
		carrier := t.newKeyCarrier()
		for _, q := range later {
			t.setRoute(q, carrier.keys(q, 0))
		}
	}
	for _, r := range t.routes {
		r.link()
	}
	return t
}

func (t *tracer) setRoute(q *queue, keys []key) {
	q.route = t.routeFrom(q.Effective.DeadLetterExchange.Value, keys)
	if q.route.sources == nil {
		t.routes = append(t.routes, q.route)
	}
	q.route.sources, q.DeadLetterRoute = append(q.route.sources, q), q.route.Route
}

// routeFrom returns the route of messages with any of the keys. It walks each route only once.
func (t *tracer) routeFrom(exchange string, keys []key) *route {
	if t.ignoresKey(exchange) {
		keys = []key{anyKey}
	}
	id := newRouteKey(exchange, keys)
	r := t.known[id]
	if r == nil {
		r = t.walk(exchange, keys)
		t.markUnknownIfNewDLQ(r)
		t.known[id] = r
	}
	return r
}

// ignoresKey reports whether the route from an exchange is the same for every key.
func (v *vhost) ignoresKey(exchange string) bool {
	x := v.exchanges[exchange]
	// Bindings to exchanges come last.
	return x == nil || x.Type == fanout && len(x.edges) > 0 && x.edges[len(x.edges)-1].queue != nil
}

// deadLetterKeys appends the keys that the queue's dead letters can have. Without a dead-letter routing key, they keep
// the key that they were published with. Any publisher could use the default exchange, so the queue's name counts as a
// key only where the default exchange is known to be used.
func (v *vhost) deadLetterKeys(keys []key, q *queue) []key {
	if own := q.Effective.DeadLetterRoutingKey; own.Known {
		return append(keys, key{text: own.Value})
	}
	if q.routedByCC {
		return append(keys, anyKey)
	}
	if len(q.Bindings) == 0 || q.reachedByName {
		keys = append(keys, key{text: q.ID.Name})
	}
	for _, b := range q.Bindings {
		keys = append(keys, v.exchanges[b.Source].keysThrough(b.RoutingKey))
	}
	return sortKeys(keys)
}

func sortKeys(keys []key) []key {
	slices.SortStableFunc(keys, func(a, b key) int { return strings.Compare(a.text, b.text) })
	return slices.Compact(keys)
}

func newRouteKey(exchange string, keys []key) routeKey {
	var others strings.Builder
	for _, k := range keys[1:] {
		others.WriteString(k.String())
	}
	return routeKey{exchange: exchange, first: keys[0], others: others.String()}
}

func unknownRoute(from model.Maybe[string], reason string) model.Route {
	r := model.Route{Reach: model.ReachUnknown}
	if from.Known {
		r.Hops = []model.Hop{{Name: from.Value, UnknownReason: reason}}
	}
	return r
}

// markUnknownIfNewDLQ makes a broken route unknown while a new DLQ may have fixed it.
func (v *vhost) markUnknownIfNewDLQ(r *route) {
	if v.hasUnreadDLQ && r.Reach == model.ReachNever && r.Hops[0].Name != "" {
		r.Route = unknownRoute(model.Some(r.Hops[0].Name), newDLQNotRead)
	}
}

// link decides which of the route's queues belong to its sources. A queue that only some keys reach belongs to the
// queue that it is named after, if there is one.
func (r *route) link() {
	for _, q := range r.certain {
		q.reached = true
		if q.watched {
			r.targets = append(r.targets, q)
		}
	}
	for _, q := range r.possible {
		q.reached = true
		switch {
		case !q.watched:
		case q.base != nil && q.base.route == r:
			q.base.likelyTargets = append(q.base.likelyTargets, q)
		case len(r.Queues) == 1, q.base == nil && len(r.possible) <= maxRelated:
			r.targets = append(r.targets, q)
		}
	}
}
