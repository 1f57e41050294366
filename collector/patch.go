package collector

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/thumper/thumper/model"
)

// errReadWhole stops a patch that is better replaced by reading all the wiring.
var errReadWhole = errors.New("not worth reading singly")

// patch brings parts of a topology up to date with a request for each, and
// follows what they mention until nothing new turns up.
type patch struct {
	api      *api
	topology *model.Topology
	counted  bool
	// requests are those made, and most those that it may make.
	requests, most int

	// known are the exchanges that the topology had. todo are still to be read, and queued have been in todo.
	known, queued set[model.ExchangeID]
	todo          []model.ExchangeID

	// queues and sources have had their bindings read; bindings and exchanges are what was found.
	queues    set[model.QueueID]
	sources   set[model.ExchangeID]
	bindings  []model.Binding
	exchanges []model.Exchange
}

// newPatch patches topology, but changes none of the slices and maps that it holds.
func newPatch(api *api, topology *model.Topology, counted bool, most int) *patch {
	p := &patch{api: api, topology: topology, counted: counted, most: most}
	for _, exchange := range topology.Exchanges {
		p.known.add(exchange.ID)
	}
	return p
}

// apply reports false if it gave up, and the wiring must be read whole.
func (p *patch) apply(ctx context.Context, w wanted) (bool, error) {
	err := p.read(ctx, w)
	switch {
	case err == nil:
		p.merge()
		return true, nil
	// A 404 is not taken for a deletion: a proxy that decodes %2F gives one too.
	case errors.Is(err, errReadWhole), absent(err):
		return false, nil
	}
	return false, err
}

func (p *patch) read(ctx context.Context, w wanted) error {
	if err := p.readPolicies(ctx, w.policies); err != nil {
		return err
	}
	for id := range w.exchanges {
		p.want(id)
	}
	for id := range w.queues {
		// A vhost that is hidden is the sweep's to report.
		switch err := p.readBindings(ctx, "queues", id.Vhost, id.Name, "bindings"); {
		case err == nil:
			p.queues.add(id)
		case !forbidden(err):
			return err
		}
	}
	for len(p.todo) > 0 {
		id := p.todo[0]
		p.todo = p.todo[1:]
		if err := p.readExchange(ctx, id); err != nil && !forbidden(err) {
			return err
		}
	}
	return nil
}

func (p *patch) readPolicies(ctx context.Context, wanted set[named]) error {
	before := map[named]model.Policy{}
	for _, policy := range p.topology.Policies {
		before[named{Vhost: policy.Vhost, Name: policy.Name}] = policy
	}
	p.requests += 2
	if err := p.api.readPolicies(ctx, p.topology); err != nil {
		return err
	}
	for _, policy := range p.topology.Policies {
		if id := (named{Vhost: policy.Vhost, Name: policy.Name}); wanted.has(id) || !samePolicy(policy, before[id]) {
			p.want(model.ExchangeID{Vhost: policy.Vhost, Name: policy.Definition.Text("dead-letter-exchange").Value})
			p.want(model.ExchangeID{Vhost: policy.Vhost, Name: policy.Definition.Text("alternate-exchange").Value})
		}
	}
	return nil
}

func (p *patch) want(id model.ExchangeID) {
	if id.Name != "" && !p.queued.has(id) {
		p.queued.add(id)
		p.todo = append(p.todo, id)
	}
}

// mention wants an exchange unless the topology has it.
func (p *patch) mention(vhost, name string) {
	if id := (model.ExchangeID{Vhost: vhost, Name: name}); !p.known.has(id) {
		p.want(id)
	}
}

// spend counts a request. The broker takes a name of "." or ".." for a step in the path, however it is escaped.
func (p *patch) spend(parts []string) (request, error) {
	p.requests++
	if p.requests > p.most || slices.Contains(parts, ".") || slices.Contains(parts, "..") {
		return request{}, errReadWhole
	}
	return request{path: route(parts...), optional: true}, nil
}

func (p *patch) readBindings(ctx context.Context, parts ...string) error {
	req, err := p.spend(parts)
	if err != nil {
		return err
	}
	bindings, err := p.api.bindings(ctx, req)
	if err != nil {
		return err
	}
	for _, b := range slices.DeleteFunc(bindings, implicit) {
		p.bindings = append(p.bindings, b)
		p.mention(b.Vhost, b.Source)
		if b.ToExchange {
			p.mention(b.Vhost, b.Destination)
		}
	}
	return nil
}

func (p *patch) readExchange(ctx context.Context, id model.ExchangeID) error {
	req, err := p.spend([]string{"exchanges", id.Vhost, id.Name})
	if err != nil {
		return err
	}
	req.query = "columns=name,vhost,type,durable,auto_delete,internal,arguments,message_stats"
	entry, err := getObject[exchangeEntry](ctx, p.api, req)
	if absent(err) && !p.known.has(id) {
		return nil
	}
	if err != nil {
		return err
	}
	exchange, err := entry.exchange(p.counted)
	if err != nil {
		return err
	}
	if err := p.readBindings(ctx, "exchanges", id.Vhost, id.Name, "bindings", "source"); err != nil {
		return err
	}
	p.sources.add(id)
	p.exchanges = append(p.exchanges, exchange)
	p.mention(id.Vhost, exchange.Arguments.Text("alternate-exchange").Value)
	if p.known.has(id) {
		return nil
	}
	return p.readBindings(ctx, "exchanges", id.Vhost, id.Name, "bindings", "destination")
}

// merge puts what was read in the place of what the topology had about it.
func (p *patch) merge() {
	t := p.topology
	t.Bindings = slices.DeleteFunc(slices.Clone(t.Bindings), func(b model.Binding) bool {
		return p.sources.has(model.ExchangeID{Vhost: b.Vhost, Name: b.Source}) ||
			!b.ToExchange && p.queues.has(model.QueueID{Vhost: b.Vhost, Name: b.Destination})
	})
	t.Exchanges = slices.DeleteFunc(slices.Clone(t.Exchanges), func(e model.Exchange) bool { return p.sources.has(e.ID) })
	t.Bindings, t.Exchanges = append(t.Bindings, p.bindings...), append(t.Exchanges, p.exchanges...)
	sortWiring(t)
	t.Bindings = slices.CompactFunc(t.Bindings, sameBinding)
	t.Seen = maps.Clone(t.Seen)
	maps.Copy(t.Seen, p.queues)
}
