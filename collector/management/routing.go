package management

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

type exchangeEntry struct {
	Name       model.Maybe[string] `json:"name"`
	Vhost      string              `json:"vhost"`
	Type       string              `json:"type"`
	Durable    model.Maybe[bool]   `json:"durable"`
	AutoDelete bool                `json:"auto_delete"`
	Internal   bool                `json:"internal"`
	Arguments  model.Table         `json:"arguments"`
	Stats      messageStats        `json:"message_stats"`
}

func (c *Client) exchange(e exchangeEntry, overview Overview) (model.Exchange, error) {
	if !e.Name.Known || e.Vhost == "" || e.Type == "" || !e.Durable.Known {
		return model.Exchange{}, missing("an exchange", "name, vhost, type or durable")
	}
	if !c.watches(e.Vhost) {
		return model.Exchange{}, errSkip
	}
	exchange := model.Exchange{
		ID: model.ExchangeID{Vhost: e.Vhost, Name: e.Name.Value}, Type: e.Type,
		Durable: e.Durable.Value, AutoDelete: e.AutoDelete, Internal: e.Internal, Arguments: NilIfEmpty(e.Arguments),
	}
	if overview.hasCounters && !e.Stats.invalid {
		exchange.PublishedIn, exchange.PublishedOut = model.Some(e.Stats.publishIn), e.Stats.publishOut
	}
	return exchange, nil
}

type bindingEntry struct {
	Vhost       string              `json:"vhost"`
	Source      model.Maybe[string] `json:"source"`
	Destination string              `json:"destination"`
	Kind        string              `json:"destination_type"`
	RoutingKey  model.Maybe[string] `json:"routing_key"`
	Arguments   model.Table         `json:"arguments"`
}

// binding converts an entry. It fails for an incomplete one, which would show a route that does not exist,
// or hide one that does. It skips a tap's bindings, because a path that leads only to a tap is broken.
func (c *Client) binding(e bindingEntry) (model.Binding, error) {
	validKind := e.Kind == "queue" || e.Kind == "exchange"
	switch {
	case e.Vhost == "" || !e.Source.Known || e.Destination == "" || !e.RoutingKey.Known || !validKind:
		return model.Binding{}, missing("a binding", "vhost, source, destination, destination_type or routing_key")
	case !c.watches(e.Vhost) || e.Kind == "queue" && isTap(e.Destination):
		return model.Binding{}, errSkip
	}
	return model.Binding{
		Vhost: e.Vhost, Source: e.Source.Value, Destination: e.Destination, ToExchange: e.Kind == "exchange",
		RoutingKey: e.RoutingKey.Value, Arguments: NilIfEmpty(e.Arguments),
	}, nil
}

// isImplicit reports whether b is the binding from the default exchange that every queue has.
func isImplicit(b model.Binding) bool { return b.Source == "" }

// bindingsAt reads the bindings of one queue or exchange, the implicit ones included.
func (c *Client) bindingsAt(ctx context.Context, path ...string) ([]model.Binding, error) {
	return get(ctx, c, request{path: joinPath(path...), optional: true, bert: true}, listOf(c.binding))
}

// QueueBindings reads the bindings that lead to a queue. A queue that does not exist has none.
func (c *Client) QueueBindings(ctx context.Context, queue model.QueueID) ([]model.Binding, error) {
	bindings, err := c.bindingsAt(ctx, "queues", queue.Vhost, queue.Name, "bindings")
	switch {
	case IsForbidden(err):
		return nil, hiddenVhost(c.cluster, queue.Vhost)
	case isNotFound(err) && strings.Contains(queue.Vhost+queue.Name, "/"):
		return nil, slashDecoded(queue.Vhost)
	case isNotFound(err):
		return nil, nil
	}
	return bindings, err
}

// ReadRouting reads all policies, bindings and exchanges into t, in new slices and maps. Bindings
// come before exchanges, so that no binding leads from an exchange that is too new to be listed.
func (c *Client) ReadRouting(ctx context.Context, t *model.Topology, overview Overview) error {
	if err := c.readPolicies(ctx, t); err != nil {
		return err
	}
	if err := c.readBindings(ctx, t); err != nil {
		return err
	}
	exchanges := listOf(func(e exchangeEntry) (model.Exchange, error) { return c.exchange(e, overview) })
	var err error
	t.Exchanges, err = getWatched(ctx, c, request{path: "exchanges"}, exchanges)
	SortRouting(t)
	return err
}

// readBindings reads the bindings into t. The implicit ones are not kept, but show which queues the list covers.
// They are used only after the whole listing has been read, so a listing that fails halfway leaves nothing behind.
func (c *Client) readBindings(ctx context.Context, t *model.Topology) error {
	type listing struct {
		explicit []model.Binding
		covered  []model.QueueID
	}
	decode := func(body io.Reader) ([]listing, error) {
		covered := make([]model.QueueID, 0, len(t.Seen)/max(1, len(c.namedVhosts)))
		explicit, err := listOf(func(e bindingEntry) (model.Binding, error) {
			b, err := c.binding(e)
			if err != nil || !isImplicit(b) {
				return b, err
			}
			if !topology.IsDLQToolQueue(b.Destination) {
				covered = append(covered, model.QueueID{Vhost: b.Vhost, Name: b.Destination})
			}
			return b, errSkip
		})(body)
		return []listing{{explicit, covered}}, err
	}
	listings, err := getWatched(ctx, c, request{path: "bindings", bert: true}, decode)
	t.Bindings, t.Seen = nil, make(map[model.QueueID]struct{}, len(t.Seen))
	for _, l := range listings {
		t.Bindings = slices.Concat(t.Bindings, l.explicit) // The copy has no unused capacity.
		for _, id := range l.covered {
			t.Seen[id] = struct{}{}
		}
	}
	return err
}

// SortRouting gives policies, bindings and exchanges one order, however they were read.
func SortRouting(t *model.Topology) {
	byName := func(a, b model.Policy) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(t.Policies, byName)
	slices.SortFunc(t.OperatorPolicies, byName)
	slices.SortFunc(t.Bindings, topology.CompareBindings)
	slices.SortFunc(t.Exchanges, func(a, b model.Exchange) int { return model.QueueID(a.ID).Compare(model.QueueID(b.ID)) })
}

// SameRouting reports whether two sorted topologies route messages in the same way.
func SameRouting(a, b *model.Topology) bool {
	return slices.EqualFunc(a.Bindings, b.Bindings, sameBinding) &&
		slices.EqualFunc(a.Exchanges, b.Exchanges, sameExchange) &&
		slices.EqualFunc(a.Policies, b.Policies, samePolicy) &&
		slices.EqualFunc(a.OperatorPolicies, b.OperatorPolicies, samePolicy) && maps.Equal(a.Seen, b.Seen)
}

func sameBinding(a, b model.Binding) bool { return topology.CompareBindings(a, b) == 0 }

// sameExchange sees a change in the publish counter only when it first rises, or when it is reset.
func sameExchange(a, b model.Exchange) bool {
	return a.ID == b.ID && a.Type == b.Type && a.Durable == b.Durable && a.AutoDelete == b.AutoDelete &&
		a.Internal == b.Internal && topology.CompareTables(a.Arguments, b.Arguments) == 0 &&
		a.PublishedIn.Known == b.PublishedIn.Known && a.PublishedIn.Is(0) == b.PublishedIn.Is(0)
}
