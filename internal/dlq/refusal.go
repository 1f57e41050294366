package dlq

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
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

// Refusal means that no message was touched, because that would not have been safe.
type Refusal struct {
	// Action is what was refused, such as: read "orders.dlq".
	Action string
	Reason string
	Remedy
	// Override names the flag that goes on anyway, if there is one, and says what can then be lost.
	Override string
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("refusing to %s: %s. No message was touched.", r.Action, r.Reason)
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
			unlimited = math.MaxInt32 // 3.x has no word for it
		}
		return &Remedy{"Lift the delivery limit", setPolicy(q.Profile, model.Table{"delivery-limit": raw(unlimited)})}
	}
	if q.Arguments.DeadLetterExchange.Known || q.Arguments.DeadLetterRoutingKey.Known {
		return &Remedy{Fix: "No policy can lift the delivery limit. " +
			"Bind a queue without limits to its dead-letter exchange, to catch what passes it"}
	}
	type queue struct {
		Vhost      string      `json:"vhost"`
		Name       string      `json:"name"`
		Durable    bool        `json:"durable"`
		AutoDelete bool        `json:"auto_delete"`
		Arguments  model.Table `json:"arguments"`
	}
	spare := queue{Vhost: q.ID.Vhost, Name: q.ID.Name + ".spare", Durable: true, Arguments: model.Table{"x-queue-type": raw(model.Classic)}}
	definitions := model.Table{"queues": raw([]queue{spare}), "policies": raw([]policy{
		policyWith(q.Profile, model.Table{"dead-letter-exchange": raw(""), "dead-letter-routing-key": raw(spare.Name)}),
	})}
	// Through a file: on 3.13 rabbitmqctl hangs on a pipe, and packaged ones run as another user.
	return &Remedy{
		Fix: "No policy can lift the delivery limit. Add a queue to catch what passes it",
		Command: `f=$(mktemp) && printf %s ` + display.ShellQuote(string(raw(definitions))) +
			` >"$f" && chmod a+r "$f" && rabbitmqctl import_definitions "$f" && rm "$f"`,
	}
}

type policy struct {
	Vhost      string      `json:"vhost"`
	Name       string      `json:"name"`
	Pattern    string      `json:"pattern"`
	ApplyTo    string      `json:"apply-to"`
	Priority   int         `json:"priority"`
	Definition model.Table `json:"definition"`
}

// policyWith is a policy for this queue alone. Only one policy applies to a
// queue, so it repeats the one in force.
func policyWith(q *model.Profile, changes model.Table) policy {
	p := policy{
		Vhost: q.ID.Vhost, Name: "keep-" + q.ID.Name, Pattern: "^" + regexp.QuoteMeta(q.ID.Name) + "$",
		ApplyTo: "queues", Priority: 1, Definition: model.Table{},
	}
	if q.AppliedPolicy != nil {
		p.Priority = q.AppliedPolicy.Priority + 1
		maps.Copy(p.Definition, q.AppliedPolicy.Definition)
	}
	maps.Copy(p.Definition, changes)
	return p
}

func setPolicy(q *model.Profile, changes model.Table) string {
	p := policyWith(q, changes)
	return fmt.Sprintf("rabbitmqctl set_policy -p %s --apply-to queues --priority %d %s %s %s", display.ShellQuote(p.Vhost), p.Priority,
		display.ShellQuote(p.Name), display.ShellQuote(p.Pattern), display.ShellQuote(string(raw(p.Definition))))
}

func raw(value any) json.RawMessage {
	data, _ := json.Marshal(value) // only plain values come here
	return data
}
