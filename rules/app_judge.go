package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

func (w *Window) indexApps() {
	w.consumedBy, w.unheardApp = map[model.QueueID][]*app{}, false
	for _, a := range w.apps {
		w.unheardApp = w.unheardApp || !a.heard
		for id := range a.consuming {
			w.consumedBy[id] = append(w.consumedBy[id], a)
		}
	}
}

// eachConsumer judges what each app does with the queue.
func (q *queue) eachConsumer(judge func(*app, *consumption) verdict) (v verdict) {
	apps := q.w.consumedBy[q.ID]
	for _, a := range apps {
		if a.blind() {
			v.unknown = true
		} else {
			v = v.and(judge(a, a.consuming[q.ID]))
		}
	}
	// An app that we have never heard from may be the one that consumes it.
	v.unknown = v.unknown || len(apps) == 0 && q.w.unheardApp && q.stats.Consumers.Or(1) > 0
	return v
}

// overRatio holds some of an app's deliveries against a limit on their share; explain adds the words.
func (q *queue) overRatio(rule model.Rule, limit model.Maybe[float64], some func(model.Consuming) float64,
	explain func(f *model.Finding, share string, c model.Consuming),
) verdict {
	if !limit.Known || len(q.w.apps) == 0 {
		return ok
	}
	return q.eachConsumer(func(a *app, c *consumption) verdict {
		total, span := c.sum(q.w.clock.now, addConsuming, func(c model.Consuming) bool { return c.Handled >= enoughTraffic })
		n := some(total)
		if n <= limit.Value*total.Handled || total.Handled == 0 {
			return ok
		}
		if total.Handled < enoughTraffic || n < enoughFailures {
			return verdict{unknown: a.watched < recently} // just after a restart or a gap, too few is not yet few
		}
		f := q.finding(rule)
		f.Part, f.Value, f.Limit, f.Unit = a.Name, min(n/total.Handled, 1), limit, model.Ratio
		explain(&f, fmt.Sprintf("%.0f of %s in %s (%s, limit %s)", n, display.Plural(int64(total.Handled), "message"),
			display.Duration(span), display.Value(model.Ratio, f.Value), display.Value(model.Ratio, limit.Value)), total)
		return breach(f)
	})
}

// target is an exchange that an app publishes to, with its recent activity.
type target struct {
	app *app
	model.Publishing
	span time.Duration
	// id is the exchange's, if the app names it and it can be found.
	id model.Maybe[model.ExchangeID]
}

// eachTarget judges each exchange that the app publishes to, in order of name.
func (a *app) eachTarget(enough func(model.Publishing) bool, judge func(target) verdict) verdict {
	if a.blind() {
		return unknown
	}
	v := ok
	for _, t := range a.targets(enough) {
		v = v.and(judge(t))
	}
	return v
}

func (a *app) targets(enough func(model.Publishing) bool) []target {
	ids := slices.SortedFunc(maps.Keys(a.publishing), func(x, y publishID) int {
		return cmp.Or(cmp.Compare(x.vhost, y.vhost), cmp.Compare(x.exchange.Value, y.exchange.Value))
	})
	targets := make([]target, len(ids))
	for i, id := range ids {
		t := target{app: a, id: a.findExchange(id)}
		t.Publishing, t.span = a.publishing[id].sum(a.w.clock.now, addPublishing, enough)
		t.OldestUnconfirmed = a.publishing[id].oldestUnconfirmed
		if t.id.Known {
			t.Vhost = t.id.Value.Vhost
		}
		targets[i] = t
	}
	return targets
}

func allRecent(model.Publishing) bool         { return false }
func enoughPublished(p model.Publishing) bool { return p.Published >= enoughTraffic }

func (a *app) findExchange(id publishID) (found model.Maybe[model.ExchangeID]) {
	if !id.exchange.Known || a.w.estate == nil || a.w.topology == nil {
		return found
	}
	if id.vhost != "" {
		return model.Maybe[model.ExchangeID]{Value: model.ExchangeID{Vhost: id.vhost, Name: id.exchange.Value},
			Known: a.w.vhosts[id.vhost] != nil && !a.w.hidden(id.vhost)}
	}
	for vhost := range a.w.vhosts {
		candidate := model.ExchangeID{Vhost: vhost, Name: id.exchange.Value}
		if exchange, _ := a.w.estate.Router.Exchange(candidate); exchange != nil {
			if found.Known {
				return model.Maybe[model.ExchangeID]{}
			}
			found = model.Some(candidate)
		}
	}
	return found
}

func (t target) name() string {
	switch {
	case !t.Exchange.Known:
		return "the broker"
	case t.Exchange.Value == "":
		return "the default exchange"
	}
	return "exchange " + t.Exchange.Value
}

// behind returns the queues that the keys reach, or that any key reaches if there are none.
func (t target) behind(keys []string) (queues []*queue) {
	if !t.id.Known {
		return nil
	}
	router := t.app.w.estate.Router
	var ids []model.QueueID
	for _, key := range keys {
		ids = append(ids, router.Route(t.id.Value, model.Some(key)).Queues...)
	}
	if len(ids) == 0 && t.id.Value.Name != "" {
		ids = slices.Clone(router.Route(t.id.Value, model.Maybe[string]{}).Queues)
	}
	slices.SortFunc(ids, model.QueueID.Compare)
	for _, id := range slices.Compact(ids) {
		if q := t.app.w.queues[id]; q != nil {
			queues = append(queues, q)
		}
	}
	return queues
}

// contract is the app's, or that of a stricter queue behind the exchange.
func (t target) contract() *model.Contract {
	strictest := &t.app.Contract
	for _, q := range t.behind(t.RoutingKeys) {
		tighter := q.Contract.Tier == strictest.Tier && q.Contract.MaxConfirmP99 > 0 && q.Contract.MaxConfirmP99 < strictest.MaxConfirmP99
		if q.HasContract && q.Role != model.DeadLetterRole && (q.Contract.Tier.Stricter(strictest.Tier) || tighter) {
			strictest = q.Contract
		}
	}
	return strictest
}

// finding starts a finding for the app's owner, who is the one that can change the publisher.
func (t target) finding(c *model.Contract, rule model.Rule) model.Finding {
	f := c.Finding(rule, t.app.subject())
	f.Owner, f.Runbook, f.Vhost, f.Part = t.app.Contract.Owner, t.app.Contract.Runbook, t.Vhost, t.Vhost+" "+t.name()
	f.For, f.ResolveAfter = min(c.For, t.app.Contract.For), min(c.ResolveAfter, t.app.Contract.ResolveAfter)
	return f
}

// naming ends a summary with the queues behind the exchange.
func naming(queues []*queue) string {
	if len(queues) == 0 {
		return ""
	}
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.ID.Name
	}
	return "; behind it: " + display.SomeOf(names, 5)
}
