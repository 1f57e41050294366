package collector

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

type exchangeEntry struct {
	Name       *string             `json:"name"`
	Vhost      string              `json:"vhost"`
	Type       string              `json:"type"`
	Durable    field[bool]         `json:"durable"`
	AutoDelete field[bool]         `json:"auto_delete"`
	Internal   field[bool]         `json:"internal"`
	Arguments  field[model.Table]  `json:"arguments"`
	Stats      field[messageStats] `json:"message_stats"`
}

// exchange converts the entry. counted says that a missing counter has not moved yet.
func (e exchangeEntry) exchange(counted bool) (model.Exchange, error) {
	if e.Name == nil || e.Vhost == "" || e.Type == "" || !e.Durable.known {
		return model.Exchange{}, lacks("an exchange", "name, vhost, type or durable")
	}
	exchange := model.Exchange{
		ID:   model.ExchangeID{Vhost: e.Vhost, Name: *e.Name},
		Type: e.Type, Durable: e.Durable.value, AutoDelete: e.AutoDelete.value, Internal: e.Internal.value,
		Arguments: table(e.Arguments),
	}
	if counted && !e.Stats.odd {
		exchange.PublishedIn = e.Stats.value.PublishIn.orZero()
	}
	return exchange, nil
}

type bindingEntry struct {
	Vhost       string             `json:"vhost"`
	Source      *string            `json:"source"`
	Destination string             `json:"destination"`
	Kind        string             `json:"destination_type"`
	RoutingKey  *string            `json:"routing_key"`
	Arguments   field[model.Table] `json:"arguments"`
}

// binding converts the entry. A binding read in part would show a route that is not there, or hide one that is.
func (e bindingEntry) binding() (model.Binding, error) {
	if e.Vhost == "" || e.Source == nil || e.Destination == "" || e.RoutingKey == nil || e.Kind != "queue" && e.Kind != "exchange" {
		return model.Binding{}, lacks("a binding", "vhost, source, destination, destination_type or routing_key")
	}
	return model.Binding{
		Vhost: e.Vhost, Source: *e.Source, Destination: e.Destination, ToExchange: e.Kind == "exchange",
		RoutingKey: *e.RoutingKey, Arguments: table(e.Arguments),
	}, nil
}

// bindings reads a list of them, the default exchange's included.
func (a *api) bindings(ctx context.Context, req request) ([]model.Binding, error) {
	return a.someBindings(ctx, req, func(model.Binding) bool { return true })
}

// someBindings leaves out a tap's too: a path that leads only to a tap is a broken one.
func (a *api) someBindings(ctx context.Context, req request, keep func(model.Binding) bool) ([]model.Binding, error) {
	req.bert = true
	return getList(ctx, a, req, func(e bindingEntry) (model.Binding, error) {
		binding, err := e.binding()
		if err == nil && (!a.watches(binding.Vhost) || !binding.ToExchange && isTap(binding.Destination) || !keep(binding)) {
			err = errSkip
		}
		return binding, err
	})
}

func implicit(b model.Binding) bool { return b.Source == "" }

// inScope calls list for the whole broker, or for each of the few vhosts that
// are watched. A vhost that is hidden or missing is the sweep's to report.
func inScope[T any](a *api, kind string, list func(request) ([]T, error)) ([]T, error) {
	vhosts, scoped := a.namedVhosts()
	if !scoped {
		return list(request{path: kind, heavy: true})
	}
	var all []T
	for _, vhost := range slices.Compact(slices.Sorted(slices.Values(vhosts))) {
		some, err := list(request{path: route(kind, vhost), heavy: true, optional: true})
		if err != nil && !forbidden(err) && !absent(err) {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

// readWiring reads all policies, bindings and exchanges into the topology. Bindings
// come before exchanges, so that none leads from an exchange too new to be listed.
func (a *api) readWiring(ctx context.Context, into *model.Topology, counted bool) error {
	if err := a.readPolicies(ctx, into); err != nil {
		return err
	}
	// Every queue has a binding from the default exchange, so these say which queues the list covers.
	into.Seen = make(map[model.QueueID]struct{}, len(into.Seen))
	bindings, err := inScope(a, "bindings", func(req request) ([]model.Binding, error) {
		return a.someBindings(ctx, req, func(b model.Binding) bool {
			if implicit(b) && !topology.IsDLQToolQueue(b.Destination) {
				into.Seen[model.QueueID{Vhost: b.Vhost, Name: b.Destination}] = struct{}{}
			}
			return !implicit(b)
		})
	})
	if err != nil {
		return err
	}
	into.Bindings = slices.Clone(bindings) // without the room that it grew into
	into.Exchanges, err = inScope(a, "exchanges", func(req request) ([]model.Exchange, error) {
		return getList(ctx, a, req, func(e exchangeEntry) (model.Exchange, error) {
			exchange, err := e.exchange(counted)
			if err == nil && !a.watches(e.Vhost) {
				err = errSkip
			}
			return exchange, err
		})
	})
	sortWiring(into)
	return err
}

// sortWiring gives bindings and exchanges one order, however they were read.
func sortWiring(topology *model.Topology) {
	slices.SortFunc(topology.Bindings, compareBindings)
	slices.SortFunc(topology.Exchanges, func(a, b model.Exchange) int { return compareExchanges(a.ID, b.ID) })
}

func compareExchanges(a, b model.ExchangeID) int { return model.QueueID(a).Compare(model.QueueID(b)) }

func compareBindings(a, b model.Binding) int {
	order := cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Source, b.Source),
		strings.Compare(a.Destination, b.Destination), strings.Compare(a.RoutingKey, b.RoutingKey))
	switch {
	case order != 0:
		return order
	case a.ToExchange == b.ToExchange:
		return compareTables(a.Arguments, b.Arguments)
	case a.ToExchange:
		return 1
	}
	return -1
}

func sameBinding(a, b model.Binding) bool { return compareBindings(a, b) == 0 }

func compareTables(a, b model.Table) int {
	if len(a) == 0 || len(b) == 0 {
		return cmp.Compare(len(a), len(b))
	}
	flat := func(t model.Table) (pairs []string) {
		for _, key := range slices.Sorted(maps.Keys(t)) {
			pairs = append(pairs, key, string(t[key]))
		}
		return pairs
	}
	return slices.Compare(flat(a), flat(b))
}

// sameWiring reports whether two sorted topologies route messages alike. A
// publish counter is news only when it first moves, or when it is reset.
func sameWiring(a, b *model.Topology) bool {
	sameExchange := func(a, b model.Exchange) bool {
		return a.ID == b.ID && a.Type == b.Type && a.Durable == b.Durable && a.AutoDelete == b.AutoDelete && a.Internal == b.Internal &&
			compareTables(a.Arguments, b.Arguments) == 0 && a.PublishedIn.Known == b.PublishedIn.Known && a.PublishedIn.Is(0) == b.PublishedIn.Is(0)
	}
	return slices.EqualFunc(a.Bindings, b.Bindings, sameBinding) && slices.EqualFunc(a.Exchanges, b.Exchanges, sameExchange) &&
		samePolicies(a, b) && maps.Equal(a.Seen, b.Seen)
}
