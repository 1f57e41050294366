package dlq

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/display"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
	"github.com/thumper/thumper/topology"
)

// Site is one look at a cluster.
type Site struct {
	Cluster   model.Cluster
	Inventory *model.Inventory
	Snapshot  *model.Snapshot
	Topology  *model.Topology
	Alarms    []model.Alarm

	contracts model.Contracts
	// matched is the same look, with each queue's policy worked out from the
	// patterns. The broker goes on naming a former policy for some seconds.
	matched func() *Site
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
		case seen.Source == model.AlarmsSource:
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
	s.Inventory = s.resolve(s.Snapshot.Queues, contracts)
	s.matched = sync.OnceValue(s.withoutPolicyNames)
	return s, nil
}

func (s *Site) withoutPolicyNames() *Site {
	matched, snapshot := *s, *s.Snapshot
	snapshot.Queues = slices.Clone(snapshot.Queues)
	for i := range snapshot.Queues {
		snapshot.Queues[i].Policy, snapshot.Queues[i].OperatorPolicy = model.Maybe[string]{}, model.Maybe[string]{}
	}
	matched.Snapshot, matched.Inventory = &snapshot, s.resolve(snapshot.Queues, s.contracts)
	return &matched
}

// lookAgain reads one vhost afresh.
func (s *Site) lookAgain(ctx context.Context, vhost string) (*Site, error) {
	cluster := s.Cluster
	cluster.Vhosts = model.Globs{model.Literal(vhost)}
	return Look(ctx, cluster, s.contracts)
}

func (s *Site) resolve(queues []model.Queue, contracts model.Contracts) *model.Inventory {
	return topology.Resolve(topology.Input{
		Cluster: s.Cluster.Name, Version: s.Snapshot.Broker.Version,
		Queues: queues, Topology: s.Topology, Contracts: contracts,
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
		return nil, fmt.Errorf("queue %q is in several vhosts (%s); choose one with --vhost", name, display.SomeOf(vhosts, 10))
	}
	if len(vhosts) == 0 {
		if hidden := s.Hidden(); len(hidden) > 0 {
			return nil, fmt.Errorf("found no queue %q, but %w", name, hidden[0])
		}
		return nil, fmt.Errorf("found no queue %q in cluster %s; thumper dlq list shows the dead-letter queues", name, s.Cluster.Name)
	}
	profile := s.profile(model.QueueID{Vhost: vhosts[0], Name: name})
	if profile == nil {
		return nil, fmt.Errorf("queue %q is Thumper's own", name)
	}
	return &Queue{Site: s, Profile: profile}, nil
}

// profile also understands a queue that serve does not watch.
func (s *Site) profile(id model.QueueID) *model.Profile {
	if p := s.Inventory.Profile(id); p != nil {
		return p
	}
	if _, listed := s.index(id); !listed {
		return nil
	}
	return s.resolve(s.Snapshot.Queues, s.contractsNaming(id.Name)).Profile(id)
}

func (s *Site) index(id model.QueueID) (int, bool) {
	return slices.BinarySearchFunc(s.Snapshot.Queues, id, func(q model.Queue, id model.QueueID) int { return q.ID.Compare(id) })
}

// policyLag is the longest that the management API names a queue's former policy.
const policyLag = 15 * time.Second

// Find is Queue, but looks again while a policy has changed too recently for
// the broker to report it: a wrong delivery limit would make reading unsafe.
func (s *Site) Find(ctx context.Context, vhost, name string) (*Queue, error) {
	for deadline := time.Now().Add(policyLag); ; {
		q, err := s.Queue(vhost, name)
		if err != nil || q.policiesAreCurrent() || time.Now().After(deadline) {
			return q, err
		}
		if err := retry.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
		if s, err = Look(ctx, s.Cluster, s.contracts); err != nil {
			return nil, err
		}
	}
}

// policiesAreCurrent reports whether the broker names the policies that match, for the queue and those that feed it.
func (q *Queue) policiesAreCurrent() bool {
	lagging := func(id model.QueueID) bool {
		reported, matched := q.profile(id), q.matched().profile(id)
		return reported != nil && matched != nil && matched.Resolved && *matched.Effective != *reported.Effective
	}
	return q.Resolved && !lagging(q.ID) && !slices.ContainsFunc(q.SourceQueues, lagging)
}

// contractsNaming adds a contract for a queue, which is skipped without one if it is a framework's own.
func (s *Site) contractsNaming(name string) model.Contracts {
	named := *s.contracts.Defaults
	named.Queues = model.Globs{model.Literal(name)}
	return model.Contracts{List: append(slices.Clone(s.contracts.List), &named), Defaults: s.contracts.Defaults}
}

// Stats returns a queue's numbers as of the look.
func (s *Site) Stats(id model.QueueID) model.QueueStats {
	i, ok := s.index(id)
	if !ok {
		return model.QueueStats{}
	}
	return s.Snapshot.Queues[i].Stats
}

// queueInVhost finds a queue in the same vhost, or nil.
func (q *Queue) queueInVhost(name string) *model.Profile {
	return q.Inventory.Profile(model.QueueID{Vhost: q.ID.Vhost, Name: name})
}

// command writes the thumper dlq command that does verb to this queue.
func (q *Queue) command(verb string, flags ...string) string {
	words := []string{"thumper dlq", verb, display.ShellQuote(q.ID.Name), "--vhost", display.ShellQuote(q.ID.Vhost)}
	return strings.Join(append(words, flags...), " ")
}
