// Package topologytest builds topologies in a few lines, for tests and benchmarks.
package topologytest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// Fixture is a cluster and its contracts. Its methods add durable objects to its Vhost.
type Fixture struct {
	Vhost     string
	Version   model.Version
	Queues    []model.Queue
	Topology  *model.Topology
	Contracts model.Contracts
	// Declared holds each queue's arguments by its name, for declaring it on a real broker.
	Declared map[string]model.Table
}

// New starts an empty RabbitMQ 4.2 with no clients, whose default owner is "platform".
func New() *Fixture {
	defaults := model.TierContract(model.StandardTier)
	defaults.Owner = "platform"
	return &Fixture{
		Vhost: "/", Declared: map[string]model.Table{}, Version: model.Version{Major: 4, Minor: 2, Patch: 5},
		Topology: &model.Topology{Clients: &model.Clients{}}, Contracts: model.Contracts{Defaults: &defaults},
	}
}

// Table reads "key=value key=value". A value that is not JSON is text.
func Table(pairs ...string) model.Table {
	table := model.Table{}
	for pair := range strings.FieldsSeq(strings.Join(pairs, " ")) {
		key, value, _ := strings.Cut(pair, "=")
		table[key] = json.RawMessage(value)
		if !json.Valid(table[key]) {
			table[key], _ = json.Marshal(value) // text can always be encoded
		}
	}
	return table
}

// Exchange adds an exchange. The result may be changed until the next is added.
func (s *Fixture) Exchange(name, kind string, arguments ...string) *model.Exchange {
	s.Topology.Exchanges = append(s.Topology.Exchanges, model.Exchange{
		ID: model.ExchangeID{Vhost: s.Vhost, Name: name}, Type: kind, Durable: true, Arguments: Table(arguments...),
	})
	return &s.Topology.Exchanges[len(s.Topology.Exchanges)-1]
}

// Queue adds an empty queue that nothing was published to. The result may be changed until the next is added.
func (s *Fixture) Queue(name string, arguments ...string) *model.Queue {
	table, zero := Table(arguments...), model.Some[int64](0)
	q := model.Queue{
		Declaration: model.Declaration{
			ID: s.ID(name), Type: model.QueueType(table.Text("x-queue-type").Or("classic")), Durable: true,
			Arguments: new(topology.ParseSettings(table, "x-")),
		},
		Stats: model.QueueStats{
			Ready: zero, Unacked: zero, Consumers: zero, ReadyBytes: zero, Persistent: zero,
			Counters: model.Some(model.Counters{}), State: "running", Node: "rabbit@a",
		},
	}
	if q.Type != model.Classic {
		q.Stats.Members, q.Stats.Online = 3, 3
	}
	s.Queues, s.Declared[name] = append(s.Queues, q), table
	return &s.Queues[len(s.Queues)-1]
}

// BoundQueue adds a queue with one binding.
func (s *Fixture) BoundQueue(exchange, key, name string, arguments ...string) *model.Queue {
	s.Bind(exchange, key, name)
	return s.Queue(name, arguments...)
}

// Bind binds a queue to an exchange. The result may be changed until the next is added.
func (s *Fixture) Bind(exchange, key, queue string, arguments ...string) *model.Binding {
	s.Topology.Bindings = append(s.Topology.Bindings, model.Binding{
		Vhost: s.Vhost, Source: exchange, Destination: queue, RoutingKey: key, Arguments: Table(arguments...),
	})
	return &s.Topology.Bindings[len(s.Topology.Bindings)-1]
}

// BindExchange binds one exchange to another.
func (s *Fixture) BindExchange(from, key, to string) { s.Bind(from, key, to).ToExchange = true }

// Policy adds a policy for everything that matches. The result may be changed until the next is added.
func (s *Fixture) Policy(name, pattern string, priority int, definition string) *model.Policy {
	return s.policy(&s.Topology.Policies, name, pattern, priority, definition)
}

// OperatorPolicy adds an operator policy.
func (s *Fixture) OperatorPolicy(name, pattern, definition string) *model.Policy {
	return s.policy(&s.Topology.OperatorPolicies, name, pattern, 0, definition)
}

func (s *Fixture) policy(list *[]model.Policy, name, pattern string, priority int, definition string) *model.Policy {
	*list = append(*list, model.Policy{Vhost: s.Vhost, Name: name, Pattern: pattern, ApplyTo: "all", Priority: priority,
		Definition: Table(definition)})
	return &(*list)[len(*list)-1]
}

// Contract adds a contract.
func (s *Fixture) Contract(owner string, tier model.Tier, queues ...model.Glob) *model.Contract {
	c := model.TierContract(tier)
	c.Owner, c.Queues, c.Source = owner, queues, fmt.Sprintf("thumper.yml:%d", len(s.Contracts.List)+1)
	s.Contracts.List = append(s.Contracts.List, &c)
	return &c
}

// ID names a queue.
func (s *Fixture) ID(name string) model.QueueID { return model.QueueID{Vhost: s.Vhost, Name: name} }

// Input returns the fixture as cluster "prod".
func (s *Fixture) Input() topology.Input {
	return topology.Input{Cluster: "prod", Version: s.Version, Queues: s.Snapshot().Queues, Topology: s.Topology,
		Contracts: s.Contracts}
}

// Resolve resolves the fixture.
func (s *Fixture) Resolve() *model.Inventory { return topology.Resolve(s.Input()) }

// Profile resolves the fixture and returns one queue's profile.
func (s *Fixture) Profile(name string) *model.Profile { return s.Resolve().Profile(s.ID(name)) }

// Snapshot returns a sweep of the fixture.
func (s *Fixture) Snapshot() *model.Snapshot {
	queues := slices.Clone(s.Queues)
	slices.SortFunc(queues, func(a, b model.Queue) int { return a.ID.Compare(b.ID) })
	return &model.Snapshot{Broker: model.Broker{Version: s.Version}, Queues: queues,
		Vhosts: []model.Vhost{{Name: s.Vhost}}}
}
