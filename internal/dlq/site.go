package dlq

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/internal/topology"
	"github.com/thumper/thumper/model"
)

// Site is one look at a cluster.
type Site struct {
	Cluster  model.Cluster
	Estate   *model.Estate
	Snapshot *model.Snapshot
	Topology *model.Topology
	Alarms   []model.Alarm

	contracts model.Contracts
}

// Look reads a cluster's queues and topology, and understands them as serve does.
func Look(ctx context.Context, cluster model.Cluster, contracts model.Contracts) (*Site, error) {
	source, err := collector.New(cluster, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	s := &Site{Cluster: cluster, contracts: contracts}
	for _, seen := range source.Once(ctx) {
		switch {
		case seen.Lane == model.AlarmsLane:
			s.Alarms = seen.Alarms
		case seen.Problem != nil:
			return nil, fmt.Errorf("cluster %s: %w", cluster.Name, seen.Problem)
		case seen.Snapshot != nil:
			s.Snapshot = seen.Snapshot
		case seen.Topology != nil:
			s.Topology = seen.Topology
		}
	}
	if s.Snapshot == nil || s.Topology == nil {
		return nil, fmt.Errorf("cluster %s: no answer: %w", cluster.Name, context.Cause(ctx))
	}
	s.Estate = s.resolve(contracts)
	return s, nil
}

func (s *Site) resolve(contracts model.Contracts) *model.Estate {
	return topology.Resolve(topology.Input{
		Cluster: s.Cluster.Name, Version: s.Snapshot.Broker.Version,
		Queues: s.Snapshot.Queues, Topology: s.Topology, Contracts: contracts,
	})
}

// Dial connects to a vhost.
func (s *Site) Dial(ctx context.Context, vhost, purpose string) (*amqp.Connection, error) {
	if err := NeedAMQP(s.Cluster); err != nil {
		return nil, err
	}
	return collector.Dial(ctx, s.Cluster, vhost, purpose)
}

// NeedAMQP fails for a cluster whose messages are out of reach.
func NeedAMQP(cluster model.Cluster) error {
	if len(cluster.AMQP) > 0 {
		return nil
	}
	return &model.Problem{
		Reason: fmt.Sprintf("cluster %s has no AMQP address, which this command needs", cluster.Name),
		Fix:    "Pass --amqp amqp://HOST:5672, or add amqp: [amqp://HOST:5672] to the cluster in the config",
	}
}

// Hidden returns why vhosts cannot be seen.
func (s *Site) Hidden() (problems []*model.Problem) {
	for _, vhost := range s.Snapshot.Vhosts {
		if vhost.Problem != nil {
			problems = append(problems, vhost.Problem)
		}
	}
	return problems
}

// Queue is a queue to read, with all that is known around it.
type Queue struct {
	*Site
	*model.Profile
}

// Queue finds a queue. vhost may be "" if only one has a queue of that name.
func (s *Site) Queue(vhost, name string) (*Queue, error) {
	var vhosts []string
	for i := range s.Snapshot.Queues {
		if id := s.Snapshot.Queues[i].ID; id.Name == name && (vhost == "" || id.Vhost == vhost) {
			vhosts = append(vhosts, id.Vhost)
		}
	}
	if len(vhosts) > 1 {
		return nil, fmt.Errorf("queue %q is in several vhosts (%s); choose one with --vhost", name, model.SomeOf(vhosts, 10))
	}
	if len(vhosts) == 0 {
		if hidden := s.Hidden(); len(hidden) > 0 {
			return nil, fmt.Errorf("found no queue %q, but %w", name, hidden[0])
		}
		return nil, fmt.Errorf("found no queue %q in cluster %s; thumper dlq list shows the dead-letter queues", name, s.Cluster.Name)
	}
	id := model.QueueID{Vhost: vhosts[0], Name: name}
	profile := s.Estate.Profile(id)
	if profile == nil { // skipped, unless a contract names it
		named := *s.contracts.Defaults
		named.Queues = model.Globs{model.Literal(name)}
		list := append(slices.Clone(s.contracts.List), &named)
		profile = s.resolve(model.Contracts{List: list, Defaults: s.contracts.Defaults}).Profile(id)
	}
	if profile == nil {
		return nil, fmt.Errorf("queue %q is Thumper's own", name)
	}
	return &Queue{Site: s, Profile: profile}, nil
}

// Stats returns a queue's numbers as of the look.
func (s *Site) Stats(id model.QueueID) model.QueueStats {
	i, ok := slices.BinarySearchFunc(s.Snapshot.Queues, id, func(q model.Queue, id model.QueueID) int { return q.ID.Compare(id) })
	if !ok {
		return model.QueueStats{}
	}
	return s.Snapshot.Queues[i].Stats
}

// neighbour finds a queue in the same vhost, or nil.
func (q *Queue) neighbour(name string) *model.Profile {
	return q.Estate.Profile(model.QueueID{Vhost: q.ID.Vhost, Name: name})
}

// command writes the thumper dlq command that does verb to this queue.
func (q *Queue) command(verb string, flags ...string) string {
	words := []string{"thumper dlq", verb, model.ShellQuote(q.ID.Name), "--vhost", model.ShellQuote(q.ID.Vhost)}
	return strings.Join(append(words, flags...), " ")
}
