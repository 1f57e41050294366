package dlq

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/thumper/thumper/model"
)

// Window is the most messages that are on their way at once, and so the most
// that one kill or cut connection can duplicate.
const Window = 500

// Method is what happens to a message that is read and is to stay.
type Method string

// The ways to read.
const (
	// Hold leaves it unacknowledged until the end, when the broker takes it back.
	Hold Method = "hold"
	// Rotate publishes a copy to the tail, and acknowledges the original after the
	// confirm. The copy has used up none of the delivery limit.
	Rotate Method = "rotate"
	// Browse reads a stream, which gives nothing up.
	Browse Method = "browse"
)

// Refusal means that no message was touched, because that would not have been safe.
type Refusal struct {
	Queue  string
	Reason string
	Fix    string
	// Command makes it safe, where one can.
	Command string
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("refusing to read %q: %s. No message was touched.\n%s", r.Queue, r.Reason, r.Fix)
	if r.Command == "" {
		return text + "."
	}
	return text + ":\n  " + r.Command
}

// standing is what the broker says of a queue just before it is read.
type standing struct {
	ready, consumers int
	// cuts counts the runs that were cut off holding messages, which may still bear the mark.
	cuts int
}

// approach is a safe way to read a queue.
type approach struct {
	method Method
	window int
	// limit is the count at which a message that is given back is lost.
	limit int64
}

// approach chooses how to read, or refuses. With risk it goes on where earlier
// cuts may have left messages on their last delivery.
func (q *Queue) approach(now standing, risk bool) (approach, error) {
	a := approach{method: Hold, window: Window, limit: math.MaxInt64}
	settings := q.Effective
	switch {
	case q.Type == model.Stream:
		a.method = Browse
		return a, nil
	case q.Type != model.Classic && q.Type != model.Quorum:
		return a, q.refuse(fmt.Sprintf("nothing is known about giving a message back to a queue of type %q", q.Type),
			"Move its messages to a classic queue with a shovel, and read that", "")
	case q.AutoDelete:
		return a, q.refuse("it is auto-delete, so the broker would delete it, messages and all, when the reading ends",
			"Declare the dead-letter queue without auto-delete", "")
	case settings.SingleActiveConsumer && now.consumers > 0:
		return a, q.refuse("it gives messages to a single active consumer, and has one", "Stop that consumer first. This finds it",
			"rabbitmqctl list_consumers -p "+model.ShellQuote(q.ID.Vhost))
	case q.Type == model.Classic:
		return a, nil
	case !q.Settled || q.Estate.Version == (model.Version{}):
		return a, q.refuse("its delivery limit is not known yet", "Try again in a few seconds", "")
	}

	// A quorum queue serves no second consumer while a single active one holds messages.
	must := settings.DeliveryLimit.Known || settings.SingleActiveConsumer
	room := q.room(now.ready)
	if !must && (now.cuts == 0 || room < 1) {
		return a, nil // after cuts, rotating lets a lifted limit be restored
	}
	a.method, a.window = Rotate, min(Window, room)
	if settings.DeliveryLimit.Known && !q.passesOn() {
		a.limit = settings.DeliveryLimit.Value
	}
	switch {
	case room < 1:
		return a, q.refuse("it is read by copying each message to its tail, and its length limit could drop a message to make room for a copy",
			"Make it refuse what does not fit, instead of dropping the oldest", q.setPolicy(model.Table{"overflow": raw("reject-publish")}))
	case a.limit < 1:
		return a, q.liftLimit(fmt.Sprintf("with a delivery limit of %d, a message would be deleted if this command were cut off while holding it", a.limit), "")
	case int64(now.cuts) >= a.limit && !risk:
		return a, q.liftLimit(fmt.Sprintf("its delivery limit is %d and %s ended abruptly, so one more could delete the messages at its head",
			a.limit, model.Plural(int64(now.cuts), "earlier run")), "Either pass --risk-last-delivery, to stake one message at a time on this run not being cut off, or do this. ")
	}
	return a, nil
}

// room is how many duplicates fit before a length limit deletes a message.
func (q *Queue) room(ready int) int {
	switch s := q.Effective; {
	case s.Overflow == "reject-publish" || q.passesOn():
		return Window
	case s.MaxLengthBytes.Known:
		return 0 // a message's size is known only once it is held
	case s.MaxLength.Known:
		return int(min(s.MaxLength.Value-int64(ready), Window))
	}
	return Window
}

// passesOn reports whether what the queue gives up on is kept by another. A
// way back to a work queue does not count: the broker may drop that as a cycle.
func (q *Queue) passesOn() bool {
	route := q.DeadLetterRoute
	return route.Reach == model.ReachAlways && slices.ContainsFunc(route.Queues, func(id model.QueueID) bool {
		next := q.Estate.Profile(id)
		return id != q.ID && next != nil && !next.Effective.DeadLetterExchange.Known &&
			!next.Effective.MaxLength.Known && !next.Effective.MaxLengthBytes.Known && !next.Effective.MessageTTL.Known
	})
}

func (q *Queue) refuse(reason, fix, command string) error {
	return &Refusal{Queue: q.ID.Name, Reason: reason, Fix: fix, Command: command}
}

// liftLimit refuses, with the command that takes the delivery limit's sting out.
func (q *Queue) liftLimit(reason, choice string) error {
	fixed := q.Arguments.DeliveryLimit.Known ||
		q.OperatorInForce != nil && q.OperatorInForce.Definition.Number("delivery-limit").Known
	if !fixed {
		unlimited := -1
		if !q.Estate.Version.AtLeast(4, 0) {
			unlimited = math.MaxInt32 // 3.x has no word for it
		}
		return q.refuse(reason, choice+"Lift the limit", q.setPolicy(model.Table{"delivery-limit": raw(unlimited)}))
	}
	if q.Arguments.DeadLetterExchange.Known || q.Arguments.DeadLetterRoutingKey.Known {
		return q.refuse(reason, choice+"No policy can lift this limit: bind a queue without limits to its dead-letter exchange, to catch what passes it", "")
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
		q.policyWith(model.Table{"dead-letter-exchange": raw(""), "dead-letter-routing-key": raw(spare.Name)}),
	})}
	// Through a file: on 3.13 rabbitmqctl hangs on a pipe, and packaged ones run as another user.
	return q.refuse(reason, choice+"No policy can lift this limit: add a queue to catch what passes it",
		`f=$(mktemp) && printf %s `+model.ShellQuote(string(raw(definitions)))+` >"$f" && chmod a+r "$f" && rabbitmqctl import_definitions "$f" && rm "$f"`)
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
func (q *Queue) policyWith(changes model.Table) policy {
	p := policy{
		Vhost: q.ID.Vhost, Name: "keep-" + q.ID.Name, Pattern: "^" + regexp.QuoteMeta(q.ID.Name) + "$",
		ApplyTo: "queues", Priority: 1, Definition: model.Table{},
	}
	if q.InForce != nil {
		p.Priority = q.InForce.Priority + 1
		maps.Copy(p.Definition, q.InForce.Definition)
	}
	maps.Copy(p.Definition, changes)
	return p
}

func (q *Queue) setPolicy(changes model.Table) string {
	p := q.policyWith(changes)
	return fmt.Sprintf("rabbitmqctl set_policy -p %s --apply-to queues --priority %d %s %s %s", model.ShellQuote(p.Vhost), p.Priority,
		model.ShellQuote(p.Name), model.ShellQuote(p.Pattern), model.ShellQuote(string(raw(p.Definition))))
}

func raw(value any) json.RawMessage {
	data, _ := json.Marshal(value) // only plain values come here
	return data
}
