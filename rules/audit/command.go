package audit

import (
	"cmp"
	"maps"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// policyFix collects what the rules want to change in the current queue's policy. Only one policy applies to a
// queue, so all its findings get the same command. Separate commands would undo each other, or tie.
type policyFix struct {
	changes  model.Table
	newQueue string
	// breaches are the indexes of the findings that get the command.
	breaches []int
}

// suggestPolicy gives the latest breach a command that changes some policy keys. A nil value removes a key.
func (a *auditor) suggestPolicy(q *queue, changes model.Table) {
	if len(changes) == 0 || !a.canSuggestCommand(q) {
		return
	}
	if a.fix.changes == nil {
		a.fix.changes = changes
	} else {
		maps.Copy(a.fix.changes, changes)
	}
	a.fix.breaches = append(a.fix.breaches, len(a.breaches)-1)
}

// writePolicyCommand runs after all rules have judged the queue.
func (a *auditor) writePolicyCommand(q *queue) {
	if len(a.fix.breaches) == 0 {
		return
	}
	if a.policyNames == nil {
		a.policyNames = rabbitmqctl.PolicyNamesIn(a.Topology)
	}
	policy, old := rabbitmqctl.QueuePolicy(q.Profile, a.fix.changes, a.policyNames), q.AppliedPolicy
	change := &model.Change{
		Policy: rabbitmqctl.PolicyChange(policy), Queue: a.fix.newQueue,
		Alone: len(a.fix.breaches) > 1 || old != nil && old.Name == policy.Name,
	}
	if old != nil && !change.Alone && change.Queue == "" {
		a.offerSharedPolicy(change, old, policy.Definition)
	}
	command := rabbitmqctl.Apply(change)
	for _, i := range a.fix.breaches {
		a.breaches[i].Change, a.breaches[i].Command = change, command
	}
	a.fix = policyFix{breaches: a.fix.breaches[:0]}
}

// canSuggestCommand reports whether findings on the queue get a command. Control characters in a name are shown
// escaped, so a command copied from the screen would name another queue.
func (a *auditor) canSuggestCommand(q *queue) bool {
	return (q.HasContract || !a.omitCommands) && isPrintable(q.ID.Name) && isPrintable(q.ID.Vhost)
}

func isPrintable(text string) bool { return display.Printable(text) == text }

// suggestDeadLetterQueue gives the latest breach a command that adds a DLQ to a queue with no dead-letter exchange.
// It uses the default exchange, so that other queues' dead letters cannot reach that DLQ by accident.
func (a *auditor) suggestDeadLetterQueue(q *queue) {
	if !a.canSuggestCommand(q) {
		return
	}
	name, exists := a.deadLetterQueueFor(q)
	if name == "" {
		return
	}
	a.suggestPolicy(q, model.Table{
		"dead-letter-exchange": rabbitmqctl.JSON(""), "dead-letter-routing-key": rabbitmqctl.JSON(name),
	})
	if exists {
		return
	}
	arguments := model.Table{"x-queue-type": rabbitmqctl.JSON(model.Classic)}
	if q.Type == model.Quorum {
		arguments["x-queue-type"] = rabbitmqctl.JSON(model.Quorum)
		if a.acceptsNoLimit() {
			arguments["x-delivery-limit"] = rabbitmqctl.JSON(-1)
		}
	}
	a.fix.newQueue = rabbitmqctl.Queue(model.QueueID{Vhost: q.ID.Vhost, Name: name}, arguments)
}

// maxNameBytes is the broker's limit on a queue's name.
const maxNameBytes = 255

// deadLetterQueueFor picks the queue's existing DLQ, or a name for a new one, or "".
func (a *auditor) deadLetterQueueFor(q *queue) (name string, exists bool) {
	work := q.Profile
	if len(q.SourceQueues) == 1 {
		work = a.Inventory.Profile(q.SourceQueues[0])
	}
	candidates := work.AppDeadLetterQueues()
	if len(work.DeadLetterQueues) > 0 {
		candidates = append(candidates, work.DeadLetterQueues[0].Name)
	}
	newName := q.ID.Name + ".dlq"
	for _, name := range append(candidates, newName) {
		p := a.profile(q, name)
		if p != nil && p.Role == model.DeadLetterRole {
			return name, true
		}
	}
	if len(newName) > maxNameBytes || a.profile(q, newName) != nil {
		return "", false
	}
	return newName, false
}

// acceptsNoLimit reports whether the broker that will run a command reads a delivery limit of -1 as no limit. On 3.x,
// -1 deletes a message at its first return.
func (a *auditor) acceptsNoLimit() bool {
	return topology.VersionOrDefault(cmp.Or(a.Snapshot.Broker.Version, a.Inventory.Version)).AtLeast(4, 0)
}
