package dlq

import (
	"fmt"
	"math"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// Remedy is what the user can do about a problem.
type Remedy struct {
	Fix string `json:"fix"`
	// Command does it, where one can.
	Command string `json:"command,omitempty"`
}

func (r *Remedy) lines() []string {
	if r.Command == "" {
		return []string{r.Fix + "."}
	}
	return []string{r.Fix + ":", "  " + r.Command}
}

// RefusalKind says what made a run unsafe.
type RefusalKind int

// The kinds of refusal.
const (
	UnsafeRead RefusalKind = iota
	UnsafeTarget
	QueueLocked
	NoSpace
)

// Refusal means that no message was touched, because that would not have been safe.
type Refusal struct {
	Kind RefusalKind
	// Action is what was refused, such as: read "orders.dlq".
	Action string
	Reason string
	Remedy
	// Override names the flag that goes on anyway, if there is one, and says what can then be lost.
	Override string
}

func (r *Refusal) Error() string {
	effect := "touched"
	if r.Kind == NoSpace { // the messages were read, to measure them
		effect = "removed"
	}
	text := fmt.Sprintf("refusing to %s: %s. No message was %s.", r.Action, r.Reason, effect)
	for _, line := range r.lines() {
		text += "\n" + line
	}
	if r.Override != "" {
		text += "\n" + r.Override + "."
	}
	return text
}

func (q *Queue) refuse(reason, fix, command string) error {
	return &Refusal{Action: fmt.Sprintf("read %q", q.ID.Name), Reason: reason, Remedy: Remedy{fix, command}}
}

// refuseLimit refuses because of the delivery limit.
func (q *Queue) refuseLimit(reason, override string) error {
	return &Refusal{Action: fmt.Sprintf("read %q", q.ID.Name), Reason: reason, Remedy: *q.liftLimit(), Override: override}
}

// liftLimit says how to keep the delivery limit from deleting a message.
func (q *Queue) liftLimit() *Remedy {
	fixed := q.Arguments.DeliveryLimit.Known ||
		q.AppliedOperatorPolicy != nil && q.AppliedOperatorPolicy.Definition.Number("delivery-limit").Known
	if !fixed {
		unlimited := -1
		if !q.Inventory.Version.AtLeast(4, 0) {
			unlimited = math.MaxInt32 // 3.x has no value for "no limit"
		}
		changes := model.Table{"delivery-limit": rabbitmqctl.JSON(unlimited)}
		return &Remedy{"Lift the delivery limit", setPolicy(q.View, q.Profile, changes)}
	}
	if q.Arguments.DeadLetterExchange.Known || q.Arguments.DeadLetterRoutingKey.Known {
		return &Remedy{Fix: "No policy can lift the delivery limit. " +
			"Bind a queue without limits to its dead-letter exchange, to catch what passes it"}
	}
	spare := model.QueueID{Vhost: q.ID.Vhost, Name: q.ID.Name + ".spare"}
	declare := rabbitmqctl.DeclareQueue(spare, model.Table{"x-queue-type": rabbitmqctl.JSON(model.Classic)})
	return &Remedy{
		Fix:     "No policy can lift the delivery limit. Add a queue to catch what passes it",
		Command: declare + " && " + setPolicy(q.View, q.Profile, deadLetterTo(spare.Name)),
	}
}

func deadLetterTo(queue string) model.Table {
	return model.Table{"dead-letter-exchange": rabbitmqctl.JSON(""), "dead-letter-routing-key": rabbitmqctl.JSON(queue)}
}

func setPolicy(view *broker.View, q *model.Profile, changes model.Table) string {
	return rabbitmqctl.SetPolicy(rabbitmqctl.QueuePolicy(q, changes, rabbitmqctl.PolicyNamesIn(view.Topology)))
}
