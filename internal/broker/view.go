// Package broker gives the dlq and drill commands their access to a cluster: one
// reading of its queues and topology, and AMQP calls that survive a refusal.
package broker

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector"
	brokeramqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// View is one reading of a cluster.
type View struct {
	// Cluster has the login for AMQP, which is that of its Tools if it has them.
	Cluster   model.Cluster
	Inventory *model.Inventory
	Snapshot  *model.Snapshot
	Topology  *model.Topology
	Alarms    []model.Alarm

	// configured is the cluster with its own login, for the management API.
	configured model.Cluster
	contracts  model.Contracts
	// Matched is the same view, with each queue's policy worked out from the
	// patterns. The broker goes on naming a former policy for some seconds.
	Matched func() *View
}

// Read is for the commands that touch messages. It uses only the management API, whose
// numbers are current with statistics off, and which names each queue's policy.
func Read(ctx context.Context, cluster model.Cluster, contracts model.Contracts) (*View, error) {
	cluster.Plugin.Off = true
	return ReadAsServe(ctx, cluster, contracts)
}

// ReadAsServe reads a cluster's queues and topology from the sources that serve uses, and resolves them as it does.
func ReadAsServe(ctx context.Context, cluster model.Cluster, contracts model.Contracts) (*View, error) {
	source, err := collector.New(cluster, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	v := &View{Cluster: cluster, configured: cluster, contracts: contracts}
	if tools := cluster.Tools; tools.Username != "" {
		v.Cluster.Username, v.Cluster.Password, v.Cluster.Token = tools.Username, tools.Password, model.TokenLogin{}
	}
	for _, seen := range source.Once(ctx) {
		switch {
		case seen.Source == model.AlarmsSource:
			v.Alarms = seen.Alarms
		case seen.Problem != nil:
			return nil, fmt.Errorf("cluster %s: %w", cluster.Name, seen.Problem)
		case seen.Snapshot != nil:
			v.Snapshot = seen.Snapshot
		case seen.Topology != nil:
			v.Topology = seen.Topology
		}
	}
	if v.Snapshot == nil || v.Topology == nil {
		return nil, fmt.Errorf("cluster %s: no answer: %w", cluster.Name, context.Cause(ctx))
	}
	v.Inventory = v.resolve(v.Snapshot.Queues, contracts)
	v.Matched = sync.OnceValue(v.withoutPolicyNames)
	return v, nil
}

func (v *View) withoutPolicyNames() *View {
	matched, snapshot := *v, *v.Snapshot
	snapshot.Queues = slices.Clone(snapshot.Queues)
	for i := range snapshot.Queues {
		snapshot.Queues[i].Policy, snapshot.Queues[i].OperatorPolicy = model.Maybe[string]{}, model.Maybe[string]{}
	}
	matched.Snapshot, matched.Inventory = &snapshot, v.resolve(snapshot.Queues, v.contracts)
	return &matched
}

// ReadAgain returns a newer view.
func (v *View) ReadAgain(ctx context.Context) (*View, error) {
	return Read(ctx, v.configured, v.contracts)
}

// ReadVhost returns a newer view of one vhost.
func (v *View) ReadVhost(ctx context.Context, vhost string) (*View, error) {
	cluster := v.configured
	cluster.Vhosts = model.Globs{model.Literal(vhost)}
	return Read(ctx, cluster, v.contracts)
}

func (v *View) resolve(queues []model.Queue, contracts model.Contracts) *model.Inventory {
	return topology.Resolve(topology.Input{
		Cluster: v.Cluster.Name, Version: v.Snapshot.Broker.Version,
		Queues: queues, Topology: v.Topology, Contracts: contracts,
	})
}

// Dial connects to a vhost.
func (v *View) Dial(ctx context.Context, vhost, purpose string) (*amqp.Connection, error) {
	if err := NeedAMQP(v.Cluster); err != nil {
		return nil, err
	}
	return brokeramqp.Dial(ctx, v.Cluster, vhost, purpose)
}

// NeedAMQP fails for a cluster that has no AMQP address.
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
func (v *View) Hidden() (problems []*model.Problem) {
	for _, vhost := range v.Snapshot.Vhosts {
		if vhost.Problem != nil {
			problems = append(problems, vhost.Problem)
		}
	}
	return problems
}

// ProfileOf returns nil for a missing queue. It also resolves a queue that serve does not watch.
func (v *View) ProfileOf(id model.QueueID) *model.Profile {
	if p := v.Inventory.Profile(id); p != nil {
		return p
	}
	if management.FindQueue(v.Snapshot.Queues, id) == nil {
		return nil
	}
	return v.resolve(v.Snapshot.Queues, v.contractsNaming(id.Name)).Profile(id)
}

// OwnerByName is topology.OwnerByName for this cluster.
func (v *View) OwnerByName() func(model.QueueID) string {
	return topology.OwnerByName(v.Cluster.Name, v.contracts)
}

// contractsNaming adds a contract for a queue, which is skipped without one if it is a framework's own.
func (v *View) contractsNaming(name string) model.Contracts {
	named := *v.contracts.Defaults
	named.Queues = model.Globs{model.Literal(name)}
	return model.Contracts{List: append(slices.Clone(v.contracts.List), &named), Defaults: v.contracts.Defaults}
}

// Stats returns a queue's numbers as of this view.
func (v *View) Stats(id model.QueueID) model.QueueStats {
	if q := management.FindQueue(v.Snapshot.Queues, id); q != nil {
		return q.Stats
	}
	return model.QueueStats{}
}
