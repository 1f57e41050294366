package topology

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// few is how many queues a guess may involve. A route that may reach more,
// depending on the key, says nothing about who feeds whom.
const few = 16

// routeKey is what a dead-letter route depends on.
type routeKey struct {
	exchange string
	first    key
	others   string
}

// traceDeadLetters gives each queue its dead-letter route, and returns the distinct ones.
func (v *vhost) traceDeadLetters() (routes []*route) {
	for _, q := range v.queues {
		if s := q.Effective; s.DeadLetterExchange.Is("") && s.DeadLetterRoutingKey.Known {
			if to := v.byName[s.DeadLetterRoutingKey.Value]; to != nil {
				to.reachedByName = true
			}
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
			id := identify(dlx.Value, keys)
			q.route = known[id]
			if q.route == nil {
				q.route = w.walk(dlx.Value, keys)
				v.awaitNewQueue(q.route)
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

// deadLetterKeys appends the keys that the queue's dead letters can have. With
// no key of its own they keep the one they came with. Any publisher could use
// the default exchange, so that way counts only where it is known to be used.
func (v *vhost) deadLetterKeys(keys []key, q *queue) []key {
	x := v.exchanges[q.Effective.DeadLetterExchange.Value]
	// Bindings to exchanges come last. Without one, a fanout's route is the same for all.
	if x == nil || x.Type == fanout && len(x.edges) > 0 && x.edges[len(x.edges)-1].queue != nil {
		return append(keys, anyKey)
	}
	if own := q.Effective.DeadLetterRoutingKey; own.Known {
		return append(keys, key{text: own.Value})
	}
	if len(q.Bindings) == 0 || q.reachedByName {
		keys = append(keys, key{text: q.ID.Name})
	}
	for _, b := range q.Bindings {
		keys = append(keys, v.exchanges[b.Source].admits(b.RoutingKey))
	}
	slices.SortStableFunc(keys, func(a, b key) int { return strings.Compare(a.text, b.text) })
	return slices.Compact(keys)
}

func identify(exchange string, keys []key) routeKey {
	var others strings.Builder
	for _, k := range keys[1:] {
		others.WriteString(k.String())
	}
	return routeKey{exchange: exchange, first: keys[0], others: others.String()}
}

func unknownRoute(from model.Maybe[string], doubt string) model.Route {
	r := model.Route{Reach: model.ReachUnknown}
	if from.Known {
		r.Hops = []model.Hop{{Name: from.Value, UnknownReason: doubt}}
	}
	return r
}

// awaitNewQueue withholds the verdict on a broken route while a new DLQ may have mended it.
func (v *vhost) awaitNewQueue(r *route) {
	if v.expecting && r.Reach == model.ReachNever && r.Hops[0].Name != "" {
		r.Route = unknownRoute(model.Some(r.Hops[0].Name), "the bindings of a new dead-letter queue have not been read yet")
	}
}

// link decides which of the route's queues its sources feed. One that only
// some keys reach belongs to the queue it is named after, if there is one.
func (r *route) link() {
	for _, q := range r.sure {
		q.reached = true
		if q.watched {
			r.links = append(r.links, q)
		}
	}
	for _, q := range r.maybe {
		q.reached = true
		switch {
		case !q.watched:
		case q.namesake == nil && len(r.maybe) <= few:
			r.links = append(r.links, q)
		case q.namesake != nil && q.namesake.route == r:
			q.namesake.likely = append(q.namesake.likely, q)
		case q.namesake != nil && len(r.Queues) == 1:
			r.links = append(r.links, q)
		}
	}
}
