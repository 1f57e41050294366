package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// deliveryLimitDrops reports a quorum queue that deletes a message which comes
// back too often. That needs no reject: a consumer that keeps crashing is enough.
func deliveryLimitDrops(a *auditor, q *queue) {
	limit := q.Effective.DeliveryLimit
	// Nobody consumes a queue in which messages wait out a TTL.
	waits := q.Role == model.RetryRole && q.Effective.MessageTTL.Known
	if !limit.Known || q.Contract.Failures != model.FailuresDeadLetter || !q.consumed() || waits {
		return
	}
	var f *model.Finding
	switch q.DeadLetterRoute.Reach {
	case model.ReachUnset:
		f = a.breach(q, "it has no dead-letter exchange, so its delivery limit deletes a message that is returned too often",
			"Give it a dead-letter queue.")
		f.Command = a.addDeadLetterQueue(q)
	case model.ReachNever, model.ReachSomeKeys:
		if q.Effective.DeadLetterStrategy == "at-least-once" {
			return
		}
		f = a.breach(q, "its dead-letter path is broken, so its delivery limit deletes a message that is returned too often",
			"Mend its dead-letter path.")
	case model.ReachUnknown:
		a.cannotTell()
		return
	default:
		return
	}
	if q.setsDeliveryLimit() {
		f.Summary += ": more than " + display.Plural(limit.Value, "time")
	} else {
		f.Summary += defaultLimit
		f.Cause = "From RabbitMQ 4.0, a quorum queue that sets no delivery limit has one all the same."
	}
}

var defaultLimit = ": more than the default of " + display.Plural(topology.DefaultDeliveryLimit, "time")

// setsDeliveryLimit reports whether its limit, if it has one, is more than the broker's default.
func (q *queue) setsDeliveryLimit() bool {
	sets := func(p *model.Policy) bool { return p != nil && p.Definition.Number(deliveryLimitKey).Known }
	return q.Effective.DeliveryLimit.Known && (q.Arguments.DeliveryLimit.Known || sets(q.AppliedPolicy) || sets(q.AppliedOperatorPolicy))
}
