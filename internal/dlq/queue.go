package dlq

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// maxNamedVhosts is how many vhosts an error lists.
const maxNamedVhosts = 10

// Queue is a queue to read, with the view of its cluster.
type Queue struct {
	*broker.View
	*model.Profile
	// ConnectionFlags start the flags of each suggested command, such as "--server URL". They are quoted for a shell.
	ConnectionFlags string
}

// queueIn finds a queue. vhost may be "" if only one has a queue of that name.
func queueIn(view *broker.View, vhost, name string) (*Queue, error) {
	var vhosts []string
	for i := range view.Snapshot.Queues {
		if id := view.Snapshot.Queues[i].ID; id.Name == name && (vhost == "" || id.Vhost == vhost) {
			vhosts = append(vhosts, id.Vhost)
		}
	}
	if len(vhosts) > 1 {
		return nil, fmt.Errorf("queue %q is in several vhosts (%s); choose one with --vhost",
			name, display.SomeOf(vhosts, maxNamedVhosts))
	}
	if len(vhosts) == 0 {
		if hidden := view.Hidden(); len(hidden) > 0 {
			return nil, fmt.Errorf("found no queue %q, but %w", name, hidden[0])
		}
		return nil, fmt.Errorf("found no queue %q in cluster %s; thumper dlq list shows the dead-letter queues",
			name, view.Cluster.Name)
	}
	profile := view.ProfileOf(model.QueueID{Vhost: vhosts[0], Name: name})
	if profile == nil {
		return nil, fmt.Errorf("queue %q is Thumper's own", name)
	}
	return &Queue{View: view, Profile: profile}, nil
}

// policyLag is the longest that the management API names a queue's former policy.
const policyLag = 15 * time.Second

// FindQueue finds a queue. It reads the broker again while a policy has changed
// too recently to be reported: a wrong delivery limit would make reading unsafe.
func FindQueue(ctx context.Context, view *broker.View, vhost, name string) (*Queue, error) {
	for deadline := time.Now().Add(policyLag); ; {
		q, err := queueIn(view, vhost, name)
		if err != nil || q.policiesAreCurrent() || time.Now().After(deadline) {
			return q, err
		}
		if err := retry.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
		if view, err = view.ReadAgain(ctx); err != nil {
			return nil, err
		}
	}
}

// policiesAreCurrent reports whether the broker names the policies that match, for the queue and those that feed it.
func (q *Queue) policiesAreCurrent() bool {
	lagging := func(id model.QueueID) bool {
		reported, matched := q.ProfileOf(id), q.Matched().ProfileOf(id)
		return reported != nil && matched != nil && matched.Resolved && *matched.Effective != *reported.Effective
	}
	return q.Resolved && !lagging(q.ID) && !slices.ContainsFunc(q.SourceQueues, lagging)
}

// queueInVhost finds a queue in the same vhost, or nil.
func (q *Queue) queueInVhost(name string) *model.Profile {
	return q.Inventory.Profile(model.QueueID{Vhost: q.ID.Vhost, Name: name})
}

// command writes the thumper dlq command that does verb to this queue.
func (q *Queue) command(verb, flags string) string {
	o := Outcome{Cluster: q.Cluster.Name, Vhost: q.ID.Vhost, Queue: q.ID.Name}
	return o.Command(verb, q.ConnectionFlags, flags)
}

// configureHint adds to a list of permissions what only some versions need.
func (q *Queue) configureHint() string {
	if !q.Inventory.Version.PassiveDeclareNeedsConfigure() {
		return ""
	}
	return fmt.Sprintf(". On RabbitMQ %s it also needs configure on those queues; later patch releases do not",
		q.Inventory.Version)
}
