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

// commands reports whether findings on the queue get a command. A name with
// control characters is shown spelt out, and a command copied from that would miss.
func (a *auditor) commands(q *queue) bool {
	return (q.HasContract || !a.terse) && display.Printable(q.ID.Name) == q.ID.Name && display.Printable(q.ID.Vhost) == q.ID.Vhost
}

// addDeadLetterQueue returns the command that gives a queue with no dead-letter
// exchange a DLQ. It goes by the default exchange, which no other queue's dead letters can stray into.
func (a *auditor) addDeadLetterQueue(q *queue) string {
	name, exists := a.deadLetterQueueFor(q)
	if !a.commands(q) || name == "" {
		return ""
	}
	command := a.setPolicy(q, model.Table{"dead-letter-exchange": rabbitmqctl.JSON(""), "dead-letter-routing-key": rabbitmqctl.JSON(name)})
	if exists {
		return command
	}
	arguments := model.Table{"x-queue-type": rabbitmqctl.JSON(model.Classic)}
	if q.Type == model.Quorum {
		arguments["x-queue-type"] = rabbitmqctl.JSON(model.Quorum)
		if a.liftsLimits() {
			arguments["x-delivery-limit"] = rabbitmqctl.JSON(-1)
		}
	}
	return rabbitmqctl.DeclareQueue(model.QueueID{Vhost: q.ID.Vhost, Name: name}, arguments) + " && " + command
}

// longestName is the most bytes in a queue's name.
const longestName = 255

// deadLetterQueueFor picks the queue's existing DLQ, or a name for a new one, or "".
func (a *auditor) deadLetterQueueFor(q *queue) (name string, exists bool) {
	work := q.Profile
	if len(q.SourceQueues) == 1 {
		work = a.Inventory.Profile(q.SourceQueues[0])
	}
	candidates := topology.AppDeadLetterQueues(work.Contract, work.ID.Name)
	for _, id := range work.DeadLetterQueues[:min(len(work.DeadLetterQueues), 1)] {
		candidates = append(candidates, id.Name)
	}
	fresh := q.ID.Name + ".dlq"
	for _, name := range append(candidates, fresh) {
		if p := a.profile(q, name); p != nil && p.Role == model.DeadLetterRole {
			return name, true
		}
	}
	if len(fresh) > longestName || a.profile(q, fresh) != nil {
		return "", false
	}
	return fresh, false
}

// liftsLimits reports whether the broker that a command will run on takes -1
// for no delivery limit. On 3.x it deletes a message at its first return.
func (a *auditor) liftsLimits() bool {
	return topology.VersionOrDefault(cmp.Or(a.Snapshot.Broker.Version, a.Inventory.Version)).AtLeast(4, 0)
}
