package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
)

// vetTaps refuses each tap that could do harm. A tap counts as a route: once
// the DLQ is gone, it would take what the broker would otherwise have held,
// sent to an alternate exchange, or returned to its publisher.
func (v *vhost) vetTaps(routes []*route) {
	if !slices.ContainsFunc(v.queues, func(q *queue) bool { return q.WantsTap }) {
		return
	}
	for _, r := range routes {
		if i := slices.IndexFunc(r.sources, (*queue).holdsDeadLetters); i >= 0 {
			refusal := heldBy(r.sources[i])
			for _, q := range slices.Concat(r.sure, r.maybe) {
				if q.WantsTap && q.NoTapReason == "" {
					q.NoTapReason = refusal
				}
			}
		}
	}
	unsafe := v.unsafeExchanges()
	for _, q := range v.queues {
		if q.WantsTap && q.NoTapReason == "" {
			q.NoTapReason = q.tapRefusal(unsafe)
		}
	}
}

func (q *queue) holdsDeadLetters() bool {
	return q.Effective.DeadLetterStrategy == atLeastOnce && q.Effective.DeadLetterExchange.Known
}

func heldBy(source *queue) string {
	return fmt.Sprintf("%s dead-letters at least once, and a tap could make it let go of messages that it would hold", source.ID.Name)
}

func (q *queue) tapRefusal(unsafe map[string]string) string {
	switch {
	case !q.Resolved:
		return "its bindings and policy are not known yet"
	case q.appFilled:
		return "the application fills it, and a tap could hide that a publish was not routed"
	case q.reachedByName || len(q.Bindings) == 0:
		return "it is filled through the default exchange, to which no tap can be bound"
	}
	for _, b := range q.Bindings {
		if reason := unsafe[b.Source]; reason != "" {
			return reason
		}
	}
	return ""
}

// unsafeExchanges says for each exchange why no tap may be bound to it. What
// holds for one also holds for every exchange that is bound to it.
func (v *vhost) unsafeExchanges() map[string]string {
	unsafe := map[string]string{}
	var spread func(x *exchange, reason string)
	spread = func(x *exchange, reason string) {
		if x == nil || reason == "" || unsafe[x.ID.Name] != "" {
			return
		}
		unsafe[x.ID.Name] = reason
		for _, e := range x.edges {
			spread(e.exchange, reason)
		}
	}
	holding := slices.DeleteFunc(slices.Clone(v.policies.all), func(p *policy) bool { return p.read().DeadLetterStrategy != atLeastOnce })
	for _, q := range v.queues {
		// Where the route is not known, anything behind the exchange may be on it.
		if q.holdsDeadLetters() && (q.route == nil || q.route.Reach == model.ReachUnknown) {
			spread(v.exchanges[q.Effective.DeadLetterExchange.Value], heldBy(q))
		}
		if q.UnresolvedReason != "" && q.Type == model.Quorum {
			for _, dlx := range q.mayHoldFor(holding) {
				spread(v.exchanges[dlx], "the policy of "+q.ID.Name+" cannot be told, so it may dead-letter at least once")
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.exchanges)) {
		if x := v.exchanges[name]; len(x.edges) > 0 && unsafe[name] == "" {
			spread(x, x.tapRefusal())
		}
	}
	return unsafe
}

// mayHoldFor returns the exchanges that the queue would dead-letter to under each of the policies.
func (q *queue) mayHoldFor(policies []*policy) (exchanges []string) {
	for _, p := range policies {
		if dlx := cmp.Or(q.Effective.DeadLetterExchange, p.read().DeadLetterExchange); dlx.Known {
			exchanges = append(exchanges, dlx.Value)
		}
	}
	return exchanges
}

func (x *exchange) tapRefusal() string {
	var why string
	switch {
	case x.alternate.Known || x.doubt != "":
		why = "has an alternate exchange, or may have, and a tap could take what that would get"
	case x.isAlternate:
		why = "is an alternate exchange, and a tap could hide that a publish was not routed"
	case x.plugin():
		why = "is of a type that may give a tap the only copy of a message"
	case x.publishedTo():
		why = "is one that applications publish to, and a tap could hide that a publish was not routed"
	default:
		return ""
	}
	return "exchange " + x.ID.Name + " " + why
}

// publishedTo reports whether clients publish to the exchange. The counter
// starts at zero after a restart, so the wiring is asked too: some queue is
// bound here that dead letters alone would never fill.
func (x *exchange) publishedTo() bool {
	if x.Internal {
		return false
	}
	return x.PublishedIn.Value > 0 || !x.carriesDead || slices.ContainsFunc(x.edges, func(e edge) bool {
		q := e.queue
		if q == nil || !q.watched {
			return false
		}
		onlyHere := q.Bindings[0].Source == q.Bindings[len(q.Bindings)-1].Source
		return q.appFilled || q.Role == model.RetryRole && !q.reached || q.Role == model.WorkRole && onlyHere
	})
}
