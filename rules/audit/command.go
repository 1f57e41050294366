package audit

import (
	"cmp"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// setPolicy returns the command that changes some policy keys for this queue only.
func (a *auditor) setPolicy(q *queue, changes model.Table) string {
	if a.policyNames == nil {
		a.policyNames = rabbitmqctl.PolicyNamesIn(a.Topology)
	}
	return rabbitmqctl.SetPolicy(rabbitmqctl.QueuePolicy(q.Profile, changes, a.policyNames))
}

// canSuggestCommand reports whether findings on the queue get a command. Control characters in a name are shown
// escaped, so a command copied from the screen would name another queue.
func (a *auditor) canSuggestCommand(q *queue) bool {
	printable := display.Printable(q.ID.Name) == q.ID.Name && display.Printable(q.ID.Vhost) == q.ID.Vhost
	return printable && (q.HasContract || !a.omitCommands)
}

// addDeadLetterQueue returns the command that gives a DLQ to a queue with no dead-letter exchange. It uses the default
// exchange, so that other queues' dead letters cannot reach that DLQ by accident.
func (a *auditor) addDeadLetterQueue(q *queue) string {
	name, exists := a.deadLetterQueueFor(q)
	if !a.canSuggestCommand(q) || name == "" {
		return ""
	}
	command := a.setPolicy(q, model.Table{
		"dead-letter-exchange": rabbitmqctl.JSON(""), "dead-letter-routing-key": rabbitmqctl.JSON(name),
	})
	if exists {
		return command
	}
	arguments := model.Table{"x-queue-type": rabbitmqctl.JSON(model.Classic)}
	if q.Type == model.Quorum {
		arguments["x-queue-type"] = rabbitmqctl.JSON(model.Quorum)
		if a.acceptsNoLimit() {
			arguments["x-delivery-limit"] = rabbitmqctl.JSON(-1)
		}
	}
	return rabbitmqctl.DeclareQueue(model.QueueID{Vhost: q.ID.Vhost, Name: name}, arguments) + " && " + command
}

// maxNameBytes is the broker's limit on a queue's name.
const maxNameBytes = 255

// deadLetterQueueFor picks the queue's existing DLQ, or a name for a new one, or "".
func (a *auditor) deadLetterQueueFor(q *queue) (name string, exists bool) {
	work := q.Profile
	if len(q.SourceQueues) == 1 {
		work = a.Inventory.Profile(q.SourceQueues[0])
	}
	candidates := topology.AppDeadLetterQueues(work.Contract, work.ID.Name)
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
