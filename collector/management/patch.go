package management

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
)

const exchangeColumns = "columns=name,vhost,type,durable,auto_delete,internal,arguments,message_stats"

// errReadAll stops a patch, because it is better to read all routing.
var errReadAll = errors.New("single requests are not suitable")

// Parts are the parts of a topology that Patch reads. The lists may hold duplicates.
type Parts struct {
	// Queues are read for the bindings that lead to them, and Exchanges for those that lead from them.
	Queues    []model.QueueID
	Exchanges []model.ExchangeID
	// Every patch reads all policies. For these, it also reads the exchanges that they name.
	policies []objectID
}

// AddQueue adds a queue's bindings, and the path of its dead letters.
func (p *Parts) AddQueue(q *model.Queue) {
	p.Queues = append(p.Queues, q.ID)
	if dlx := q.Arguments.DeadLetterExchange.Value; dlx != "" {
		p.Exchanges = append(p.Exchanges, model.ExchangeID{Vhost: q.ID.Vhost, Name: dlx})
	}
	p.policies = append(p.policies, objectID{Vhost: q.ID.Vhost, Name: q.Policy.Value})
}

// MinRequests is the least that Patch needs: an exchange takes one request for itself and one for its bindings.
func (p *Parts) MinRequests() int {
	return policyRequests + len(setOf(p.Queues)) + 2*len(setOf(p.Exchanges))
}

func setOf[T comparable](list []T) map[T]bool {
	set := map[T]bool{}
	for _, item := range list {
		set[item] = true
	}
	return set
}

// patch is a call of Patch in progress.
type patch struct {
	*Client
	overview              Overview
	requests, maxRequests int
	// known are the exchanges that the topology had. pending are still to be read, and may hold duplicates.
	known   map[model.ExchangeID]bool
	pending []model.ExchangeID
	// found is what has been read. Its Seen holds the queues whose bindings were read.
	found model.Topology
}

// Patch updates parts of t with a request for each, and also reads every new exchange that they lead to.
// It replaces t's slices and maps, and does not change the old ones. If the patch is not
// complete, the caller must use ReadRouting.
func (c *Client) Patch(
	ctx context.Context, t *model.Topology, overview Overview, parts Parts, maxRequests int,
) (requests int, complete bool, _ error) {
	p := &patch{Client: c, overview: overview, maxRequests: maxRequests, known: map[model.ExchangeID]bool{}}
	for _, exchange := range t.Exchanges {
		p.known[exchange.ID] = true
	}
	err := p.read(ctx, t, parts)
	// A 404 is not taken for a deletion: a proxy that decodes %2F gives one too.
	if errors.Is(err, errReadAll) || isNotFound(err) {
		return p.requests, false, nil
	}
	if err == nil {
		p.mergeInto(t)
	}
	return p.requests, err == nil, err
}

func (p *patch) read(ctx context.Context, t *model.Topology, parts Parts) error {
	p.pending, p.found.Seen = slices.Clone(parts.Exchanges), map[model.QueueID]struct{}{}
	if err := p.readChangedPolicies(ctx, t, setOf(parts.policies)); err != nil {
		return err
	}
	// A refusal means a hidden vhost, which the sweep reports.
	for id := range setOf(parts.Queues) {
		if err := p.readBindings(ctx, "queues", id.Vhost, id.Name, "bindings"); err == nil {
			p.found.Seen[id] = struct{}{}
		} else if !IsForbidden(err) {
			return err
		}
	}
	done := map[model.ExchangeID]bool{}
	for i := 0; i < len(p.pending); i++ { // The list grows in this loop.
		if id := p.pending[i]; id.Name != "" && !done[id] {
			done[id] = true
			if err := p.readExchange(ctx, id); err != nil && !IsForbidden(err) {
				return err
			}
		}
	}
	return nil
}

// readChangedPolicies reads all policies, and adds the exchanges of those that are wanted or have changed.
func (p *patch) readChangedPolicies(ctx context.Context, t *model.Topology, wanted map[objectID]bool) error {
	before := map[objectID]model.Policy{}
	for _, policy := range t.Policies {
		before[objectID{policy.Vhost, policy.Name}] = policy
	}
	p.requests += policyRequests
	err := p.readPolicies(ctx, t)
	for _, policy := range t.Policies {
		if id := (objectID{policy.Vhost, policy.Name}); wanted[id] || !samePolicy(policy, before[id]) {
			for _, key := range []string{"dead-letter-exchange", "alternate-exchange"} {
				p.pending = append(p.pending, model.ExchangeID{Vhost: id.Vhost, Name: policy.Definition.Text(key).Value})
			}
		}
	}
	return err
}

// addIfNew adds an exchange to the pending ones, unless the topology has it.
func (p *patch) addIfNew(vhost, name string) {
	if id := (model.ExchangeID{Vhost: vhost, Name: name}); !p.known[id] {
		p.pending = append(p.pending, id)
	}
}

// countRequest fails if there have been too many requests, or if the path cannot be requested.
func (p *patch) countRequest(path ...string) error {
	p.requests++
	if p.requests > p.maxRequests || hasDotSegment(path) {
		return errReadAll
	}
	return nil
}

func (p *patch) readBindings(ctx context.Context, path ...string) error {
	if err := p.countRequest(path...); err != nil {
		return err
	}
	bindings, err := p.bindingsAt(ctx, path...)
	for _, b := range slices.DeleteFunc(bindings, isImplicit) {
		p.found.Bindings = append(p.found.Bindings, b)
		p.addIfNew(b.Vhost, b.Source)
		if b.ToExchange {
			p.addIfNew(b.Vhost, b.Destination)
		}
	}
	return err
}

func (p *patch) readExchange(ctx context.Context, id model.ExchangeID) error {
	if err := p.countRequest(id.Vhost, id.Name); err != nil {
		return err
	}
	req := request{path: joinPath("exchanges", id.Vhost, id.Name), query: exchangeColumns, optional: true}
	entry, err := get(ctx, p.Client, req, decodeObject[exchangeEntry])
	if isNotFound(err) && !p.known[id] {
		return nil
	}
	exchange, invalid := p.exchange(entry, p.overview)
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	if err := p.readBindings(ctx, "exchanges", id.Vhost, id.Name, "bindings", "source"); err != nil {
		return err
	}
	p.found.Exchanges = append(p.found.Exchanges, exchange)
	p.addIfNew(id.Vhost, exchange.Arguments.Text("alternate-exchange").Value)
	if p.known[id] {
		return nil
	}
	return p.readBindings(ctx, "exchanges", id.Vhost, id.Name, "bindings", "destination")
}

// mergeInto replaces what t had about the queues and exchanges that were read.
func (p *patch) mergeInto(t *model.Topology) {
	read := map[model.ExchangeID]bool{}
	for _, exchange := range p.found.Exchanges {
		read[exchange.ID] = true
	}
	t.Bindings = slices.DeleteFunc(slices.Clone(t.Bindings), func(b model.Binding) bool {
		return read[model.ExchangeID{Vhost: b.Vhost, Name: b.Source}] ||
			!b.ToExchange && p.found.Covers(model.QueueID{Vhost: b.Vhost, Name: b.Destination})
	})
	t.Exchanges = slices.DeleteFunc(slices.Clone(t.Exchanges), func(e model.Exchange) bool { return read[e.ID] })
	t.Bindings, t.Exchanges = append(t.Bindings, p.found.Bindings...), append(t.Exchanges, p.found.Exchanges...)
	SortRouting(t)
	t.Bindings, t.Seen = slices.CompactFunc(t.Bindings, sameBinding), maps.Clone(t.Seen)
	maps.Copy(t.Seen, p.found.Seen)
}
