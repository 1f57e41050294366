package window

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

type publishID struct {
	vhost    string
	exchange model.Maybe[string]
}

// publication is an app's recent work on one exchange.
type publication struct {
	series            Series[model.Publishing]
	oldestUnconfirmed float64
}

func (a *App) observePublishing(all []model.Publishing) {
	now := a.Window.Now
	for id, p := range a.publishing {
		p.series, p.oldestUnconfirmed = p.series.recent(now), 0
		if len(p.series) == 0 {
			delete(a.publishing, id)
		}
	}
	for _, seen := range all {
		seen.Vhost = cmp.Or(seen.Vhost, a.Vhost)
		if seen.Destination != "" {
			if a.Window.Inventory == nil || a.Window.Topology == nil {
				continue // Otherwise these publishes get a second finding, for an unknown exchange.
			}
			seen.Exchange, seen.RoutingKeys = a.Window.exchangeOfDestination(seen.Vhost, seen.Destination)
		}
		id := publishID{seen.Vhost, seen.Exchange}
		if a.publishing[id] == nil {
			a.publishing[id] = &publication{}
		}
		p := a.publishing[id]
		addPublishing(p.series.current(now, model.Publishing{}), seen)
		p.oldestUnconfirmed = max(p.oldestUnconfirmed, seen.OldestUnconfirmed)
	}
}

func addPublishing(sum *model.Publishing, p model.Publishing) {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	sum.Vhost, sum.Exchange = p.Vhost, p.Exchange
	sum.Published += p.Published
	sum.Nacked += p.Nacked
	sum.Returned += p.Returned
	sum.Lost += p.Lost
	sum.Failed += p.Failed
	sum.Unconfirmed += p.Unconfirmed
	sum.Transient += p.Transient
	sum.RoutingKeys = union(sum.RoutingKeys, p.RoutingKeys)
	sum.NackedKeys, sum.ReturnedKeys = union(sum.NackedKeys, p.NackedKeys), union(sum.ReturnedKeys, p.ReturnedKeys)
	sum.Confirms = sum.Confirms.Merge(p.Confirms)
}

// Target is an exchange that an app publishes to, with the sum of its publishes over Span.
type Target struct {
	App *App
	model.Publishing
	Span time.Duration
	// ID is known if the app names the exchange and the exchange can be found.
	ID model.Maybe[model.ExchangeID]
}

// AllRecent makes Targets add up the whole Recent period.
const AllRecent = math.MaxFloat64

// Targets are sorted by name. Each adds up the last minute, or more if that is needed to reach minPublishes.
func (a *App) Targets(minPublishes float64) (targets []Target) {
	enough := func(p model.Publishing) bool { return p.Published >= minPublishes }
	byName := func(x, y publishID) int {
		return cmp.Or(cmp.Compare(x.vhost, y.vhost), cmp.Compare(x.exchange.Value, y.exchange.Value))
	}
	for _, id := range slices.SortedFunc(maps.Keys(a.publishing), byName) {
		t := Target{App: a, ID: a.Window.findExchange(id)}
		t.Publishing, t.Span = sumEnough(a.publishing[id].series, a.Window.Now, addPublishing, enough)
		t.Vhost, t.OldestUnconfirmed = cmp.Or(t.Vhost, t.ID.Value.Vhost), a.publishing[id].oldestUnconfirmed
		targets = append(targets, t)
	}
	return targets
}

func (w *Window) findExchange(id publishID) (found model.Maybe[model.ExchangeID]) {
	if !id.exchange.Known || w.Inventory == nil || w.Topology == nil {
		return found
	}
	if id.vhost != "" {
		found.Value = model.ExchangeID{Vhost: id.vhost, Name: id.exchange.Value}
		found.Known = w.Vhosts[id.vhost] != nil && !w.Hidden(id.vhost)
		return found
	}
	for vhost := range w.Vhosts {
		candidate := model.ExchangeID{Vhost: vhost, Name: id.exchange.Value}
		if exchange, _ := w.Inventory.Router.Exchange(candidate); exchange != nil {
			if found.Known {
				return model.Maybe[model.ExchangeID]{}
			}
			found = model.Some(candidate)
		}
	}
	return found
}

// Name is the exchange's name for an alert.
func (t Target) Name() string {
	switch {
	case !t.Exchange.Known:
		return "the broker"
	case t.Exchange.Value == "":
		return "the default exchange"
	}
	return "exchange " + t.Exchange.Value
}

// Queues returns the queues that the keys reach. If there are none, it returns those that any key reaches.
func (t Target) Queues(keys []string) (queues []*Queue) {
	if !t.ID.Known {
		return nil
	}
	w := t.App.Window
	var ids []model.QueueID
	for _, key := range keys {
		ids = append(ids, w.Inventory.Router.Route(t.ID.Value, model.Some(key)).Queues...)
	}
	if len(ids) == 0 && t.ID.Value.Name != "" {
		ids = slices.Clone(w.Inventory.Router.Route(t.ID.Value, model.Maybe[string]{}).Queues)
	}
	slices.SortFunc(ids, model.QueueID.Compare)
	for _, id := range slices.Compact(ids) {
		if q := w.byID[id]; q != nil {
			queues = append(queues, q)
		}
	}
	return queues
}

// Contract is the app's contract, or a stricter one of a queue that its publishes reach.
// A contract with notify: false does not change what the app's owner is sent.
func (t Target) Contract() *model.Contract {
	strictest := &t.App.Contract
	for _, q := range t.Queues(t.RoutingKeys) {
		c := q.Contract
		lowerLimit := c.Tier == strictest.Tier && c.MaxConfirmP99 > 0 && c.MaxConfirmP99 < strictest.MaxConfirmP99
		applies := q.HasContract && q.Role != model.DeadLetterRole && (!c.NotifyOff || t.App.Contract.NotifyOff)
		if applies && (c.Tier.Stricter(strictest.Tier) || lowerLimit) {
			strictest = c
		}
	}
	return strictest
}

// Finding starts a finding under c. It goes to the app's owner, because only they can change the publisher.
func (t Target) Finding(c *model.Contract, rule model.Rule) model.Finding {
	f, own := c.Finding(rule, t.App.Subject()), &t.App.Contract
	f.Owner, f.Runbook, f.Vhost, f.Part = own.Owner, own.Runbook, t.Vhost, t.Vhost+" "+t.Name()
	f.For, f.ResolveAfter = min(c.For, own.For), min(c.ResolveAfter, own.ResolveAfter)
	f.Settings, f.NotifyOff = own.Rules[rule].Or(f.Settings), own.NotifyOff
	return f
}

// UnroutableKeys are the keys in use that lead to no queue, or only to an alternate exchange. The broker's numbers
// must confirm that, because the topology can be a minute old. Returned and best-effort publishes do not count.
func (t Target) UnroutableKeys() []string {
	w := t.App.Window
	if !t.ID.Known || t.Published == 0 || t.Returned > 0 || !w.TopologyCurrent() {
		return nil
	}
	ordinary := func(id model.QueueID) bool {
		q := w.byID[id]
		return q == nil || !q.CollectsUnroutable() || q.Stats.Depth().Value == 0
	}
	keys := slices.DeleteFunc(slices.Clone(t.RoutingKeys), func(key string) bool {
		route := w.Inventory.Router.Route(t.ID.Value, model.Some(key))
		if route.Reach == model.ReachNever {
			return w.Vhosts[t.Vhost].Dropped.Recent(w.Now) == 0
		}
		return route.Reach != model.ReachAlways || slices.ContainsFunc(route.Queues, ordinary)
	})
	if len(keys) == 0 || t.Contract().Tier == model.BestEffortTier {
		return nil
	}
	return keys
}

// explainUnroutable records which vhosts' unroutable publishes come from this app.
// The app's owner is notified of those, so the default owner does not need to be.
func (a *App) explainUnroutable() {
	for _, t := range a.Targets(AllRecent) {
		v := a.Window.Vhosts[t.Vhost]
		switch {
		case v == nil || a.Blind():
		case t.Returned > 0 && !a.Contract.Disable.Has(model.PublishFailures):
			v.Returned.lastExplained = a.Window.Now
		case len(t.UnroutableKeys()) > 0 && !a.Contract.Disable.Has(model.Unroutable):
			v.Dropped.lastExplained = a.Window.Now
		}
	}
}
