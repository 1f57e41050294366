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

// traceDeadLetters gives each queue its dead-letter route, and returns the distinct ones.
func (v *vhost) traceDeadLetters() (routes []*route) {
	for _, q := range v.queues {
		name := q.Effective.DeadLetterRoutingKey
		if q.Effective.DeadLetterExchange.Is("") && name.Known && v.byName[name.Value] != nil {
			v.byName[name.Value].reachedByName = true
		}
	}
	w, known := v.newWalker(), map[routeKey]*route{}
	w.deadLetters = true
	var keys []key
	for _, q := range v.queues {
		dlx := q.Effective.DeadLetterExchange
		switch {
		case !q.Resolved && q.Type != model.Stream:
			q.DeadLetterRoute = unknownRoute(dlx, cmp.Or(q.UnresolvedReason, notRead))
		case !dlx.Known:
			q.DeadLetterRoute.Reach = model.ReachUnset
		case q.watched:
			keys = v.deadLetterKeys(keys[:0], q)
			id := newRouteKey(dlx.Value, keys)
			q.route = known[id]
			if q.route == nil {
				q.route = w.walk(dlx.Value, keys)
				v.markUnknownIfNewDLQ(q.route)
				known[id], routes = q.route, append(routes, q.route)
			}
			q.route.sources = append(q.route.sources, q)
			q.DeadLetterRoute = q.route.Route
		}
	}
	for _, r := range routes {
		r.link()
	}
	return routes
}

// deadLetterKeys appends the keys that the queue's dead letters can have. Without a dead-letter routing key, they keep
// the key that they were published with. Any publisher could use the default exchange, so the queue's name counts as a
// key only where the default exchange is known to be used.
func (v *vhost) deadLetterKeys(keys []key, q *queue) []key {
	x := v.exchanges[q.Effective.DeadLetterExchange.Value]
	// Bindings to exchanges come last. If a fanout has none, its route is the same for every key.
	if x == nil || x.Type == fanout && len(x.edges) > 0 && x.edges[len(x.edges)-1].queue != nil {
		return append(keys, anyKey)
	}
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
