package window

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// alternates lists, for each alternate exchange, the exchanges that use it. It is built when it is first needed.
type alternates struct {
	inventory *model.Inventory
	usedBy    map[model.ExchangeID][]string
}

func (w *Window) exchangesWithAlternate(alternate model.ExchangeID) []string {
	if w.Inventory == nil || w.Topology == nil {
		return nil
	}
	if w.alternates.inventory != w.Inventory {
		w.alternates = alternates{w.Inventory, map[model.ExchangeID][]string{}}
		for _, x := range w.Topology.Exchanges {
			if _, name := w.Inventory.Router.Exchange(x.ID); name.Value != "" {
				id := model.ExchangeID{Vhost: x.ID.Vhost, Name: name.Value}
				w.alternates.usedBy[id] = append(w.alternates.usedBy[id], x.ID.Name)
			}
		}
	}
	return w.alternates.usedBy[alternate]
}

// UnroutableSources returns the exchanges whose alternate exchange the queue is bound to,
// and the routing keys that apps have recently used there and that led to this queue. Both are sorted.
func (q *Queue) UnroutableSources() (exchanges, keys []string) {
	w := q.Window
	for _, b := range q.Bindings {
		exchanges = append(exchanges, w.exchangesWithAlternate(model.ExchangeID{Vhost: q.ID.Vhost, Name: b.Source})...)
	}
	if len(exchanges) == 0 {
		return nil, nil
	}
	boundToQueue := func(exchange string) bool {
		return slices.ContainsFunc(q.Bindings, func(b model.Binding) bool { return b.Source == exchange })
	}
	for _, a := range w.Apps {
		for _, t := range a.Targets(AllRecent) {
			id := t.ID.Value
			if !t.ID.Known || id.Vhost != q.ID.Vhost || !slices.Contains(exchanges, id.Name) || boundToQueue(id.Name) {
				continue
			}
			for _, key := range t.RoutingKeys {
				route := w.Inventory.Router.Route(id, model.Some(key))
				if route.Reach == model.ReachAlways && slices.Contains(route.Queues, q.ID) {
					keys = append(keys, key)
				}
			}
		}
	}
	slices.Sort(exchanges)
	slices.Sort(keys)
	return slices.Compact(exchanges), slices.Compact(keys)
}
