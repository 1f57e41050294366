package audit

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/frameworks"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

const routeBackToWork = "Set its dead-letter exchange and routing key to lead back to its work queue."

// noDeadLetterPath reports a queue that promises to keep its failures, but whose failures reach no queue.
func noDeadLetterPath(a *auditor, q *queue) {
	if !q.mustKeepFailures() {
		return
	}
	route := a.route(q.Profile)
	switch q.DeadLetterRoute.Reach {
	case model.ReachUnset:
		a.judgeWithoutExchange(q)
	case model.ReachNever:
		a.reportBrokenHop(q, route.broken, "its dead letters are")
	case model.ReachSomeKeys:
		// A message in a retry queue has a key that already led to its work queue once.
		if q.Role == model.WorkRole {
			a.reportSomeKeys(q, route)
		}
	case model.ReachUnknown:
		a.markUnknown()
	}
	if q.Role == model.WorkRole {
		a.judgeAppDLQs(q)
	}
}

func (a *auditor) judgeWithoutExchange(q *queue) {
	switch {
	case q.Role == model.RetryRole && q.Effective.MessageTTL.Known:
		a.breach(q, "it has no dead-letter exchange, so messages expire instead of being retried", routeBackToWork)
	case q.Role == model.RetryRole, q.Unrouted, q.HoldsMessages(), len(q.AppDeadLetterQueues()) > 0:
		// An application moves its failures, or nobody consumes it.
	default:
		a.breach(q, "it has no dead-letter exchange, so rejected and expired messages are lost",
			"Give it a dead-letter queue. If the application moves failures itself, name that queue as "+
				"dead_letter_queue in its contract; if they may be lost, set failures: discard.")
		a.suggestDeadLetterQueue(q)
	}
}

func (a *auditor) reportBrokenHop(q *queue, hop *model.Hop, what string) {
	if hop == nil {
		hop = &model.Hop{Name: q.Effective.DeadLetterExchange.Value, Broken: "it leads to no queue"}
	}
	result := " lost at "
	if q.Effective.DeadLetterStrategy == topology.AtLeastOnce {
		result = " held back at "
	}
	target := "a dead-letter queue"
	if q.Role == model.RetryRole {
		target = "its work queue"
	}
	f := a.breach(q, what+result+topology.HopName(*hop)+": "+hop.Broken, "")
	switch {
	case hop.IsQueue:
		f.Fix = "Declare queue " + hop.Name + " again, with its bindings."
	case hop.Type == "":
		f.Fix = "Declare exchange " + hop.Name + " as durable, and bind " + target + " to it."
	default:
		f.Fix = "Bind " + target + " to exchange " + hop.Name + " so that it matches."
		if binding := a.deadLetterBinding(q, hop); binding != "" {
			f.Change = &model.Change{Binding: binding}
			f.Command = rabbitmqctl.Apply(f.Change)
		}
	}
	if hop.Depth == 0 && q.Arguments.DeadLetterExchange.Known {
		f.Cause = "The queue's x-dead-letter-exchange argument names it, and no policy can override that."
	} else if hop.Depth == 0 && q.AppliedPolicy != nil {
		f.Cause = "Policy " + q.AppliedPolicy.Name + " names the exchange."
	}
}

// deadLetterBinding returns the binding that the queue's own DLQ lacks, if it has one and the key is known.
func (a *auditor) deadLetterBinding(q *queue, hop *model.Hop) string {
	key := q.Effective.DeadLetterRoutingKey
	literal := hop.Type == "direct" || hop.Type == "topic" && !strings.ContainsAny(key.Value, "*#")
	if !key.Known || !literal || q.Role != model.WorkRole || !a.canSuggestCommand(q) {
		return ""
	}
	for member := q.next; member != nil; member = member.next {
		if member.Role == model.DeadLetterRole {
			return rabbitmqctl.Binding(member.ID, hop.Name, key.Value)
		}
	}
	return ""
}

func (a *auditor) reportSomeKeys(q *queue, route *routeSummary) {
	if route.broken != nil {
		a.reportBrokenHop(q, route.broken, "for some keys, its dead letters are")
		return
	}
	summary := "its dead letters reach a queue only for some keys"
	if hop := route.uncertain; hop != nil {
		summary += "; at " + topology.HopName(*hop) + ", " + hop.UnknownReason
	}
	a.breach(q, summary, "Give the queue a dead-letter routing key that its dead-letter queue is bound with, "+
		"or give the dead-letter exchange an alternate exchange.")
}

// judgeAppDLQs reports a dead_letter_queue that does not exist. Some frameworks declare theirs
// only when they first need them.
func (a *auditor) judgeAppDLQs(q *queue) {
	names := q.AppDeadLetterQueues()
	for i, name := range names {
		onDemand := frameworks.DeclaredOnFirstUse(name, q.ID.Name)
		if !onDemand && !slices.Contains(names[:i], name) && a.profile(q, name) == nil {
			a.breach(q, "its contract's dead_letter_queue, "+name+", does not exist",
				"Declare the queue, or correct its name in the contract.").Part = name
		}
	}
}
