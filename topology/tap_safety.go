package topology

import (
	"cmp"
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
)

// refuseUnsafeTaps sets NoTapReason for each tap that could do harm. The broker counts a tap as a route. If the DLQ is
// deleted, the tap would take messages that the broker would otherwise keep, send to an alternate exchange, or return
// to their publisher.
func (v *vhost) refuseUnsafeTaps(routes []*route) {
	if !slices.ContainsFunc(v.queues, func(q *queue) bool { return q.WantsTap }) {
		return
	}
	for _, r := range routes {
		if i := slices.IndexFunc(r.sources, (*queue).deadLettersAtLeastOnce); i >= 0 {
			refusal := atLeastOnceRefusal(r.sources[i])
			for _, q := range slices.Concat(r.certain, r.possible) {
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

func (q *queue) deadLettersAtLeastOnce() bool {
	return q.Effective.DeadLetterStrategy == AtLeastOnce && q.Effective.DeadLetterExchange.Known
}

func atLeastOnceRefusal(source *queue) string {
	return source.ID.Name + " dead-letters at least once, and a tap could make it release messages that it would keep"
}

func (q *queue) tapRefusal(unsafe map[string]string) string {
	switch {
	case !q.Resolved:
		return "its bindings and policy are not known yet"
	case q.filledByApp:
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

// unsafeExchanges returns, by exchange, why no tap may be bound to it. A reason also applies to every exchange that is
// bound to that exchange.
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
	atLeastOnce := slices.DeleteFunc(slices.Clone(v.policies.all), func(p *policy) bool {
		return p.settings.DeadLetterStrategy != AtLeastOnce
	})
	for _, q := range v.queues {
		// If the route is unknown, anything behind the exchange may be on it.
		if q.deadLettersAtLeastOnce() && (q.route == nil || q.route.Reach == model.ReachUnknown) {
			spread(v.exchanges[q.Effective.DeadLetterExchange.Value], atLeastOnceRefusal(q))
		}
		if q.UnresolvedReason == "" || q.Type != model.Quorum {
			continue
		}
		reason := "the policy of " + q.ID.Name + " is unknown, so it may dead-letter at least once"
		for _, p := range atLeastOnce {
			if dlx := cmp.Or(q.Effective.DeadLetterExchange, p.settings.DeadLetterExchange); dlx.Known {
				spread(v.exchanges[dlx.Value], reason)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.exchanges)) {
		x := v.exchanges[name]
		if len(x.edges) > 0 && unsafe[name] == "" {
			spread(x, x.tapRefusal())
		}
	}
	return unsafe
}

func (x *exchange) tapRefusal() string {
	var why string
	switch {
	case x.alternate.Known || x.unknownReason != "":
		why = "has or may have an alternate exchange, and a tap could take the messages meant for it"
	case x.isAlternate:
		why = "is an alternate exchange, and a tap could hide that a publish was not routed"
	case x.isPluginType():
		why = "is of a type that may give a tap the only copy of a message"
	case x.publishedTo():
		why = "is one that applications publish to, and a tap could hide that a publish was not routed"
	default:
		return ""
	}
	return "exchange " + x.ID.Name + " " + why
}

// publishedTo reports whether clients publish to the exchange. The counter starts at zero after a restart, so the
// bindings count as evidence too: a queue is bound here that dead letters alone would never fill.
func (x *exchange) publishedTo() bool {
	if x.Internal {
		return false
	}
	return x.PublishedIn.Value > 0 || !x.onDeadLetterRoute || slices.ContainsFunc(x.edges, func(e edge) bool {
		q := e.queue
		if q == nil || !q.watched {
			return false
		}
		onlyHere := q.Bindings[0].Source == q.Bindings[len(q.Bindings)-1].Source
		return q.filledByApp || q.Role == model.RetryRole && !q.reached || q.Role == model.WorkRole && onlyHere
	})
}
