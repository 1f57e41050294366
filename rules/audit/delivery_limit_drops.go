package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// deliveryLimitDrops reports a quorum queue that deletes a message which is returned too often. No reject is needed
// for that: a consumer that keeps crashing is enough.
func deliveryLimitDrops(a *auditor, q *queue) {
	limit := q.Effective.DeliveryLimit
	// Nobody consumes a queue in which messages wait for their TTL.
	waits := q.Role == model.RetryRole && q.Effective.MessageTTL.Known
	if !limit.Known || !q.mustKeepFailures() || waits || q.DeadLetterRoute.Reach == model.ReachAlways {
		return
	}
	const deletes = ", so its delivery limit deletes a message that is returned too often: more than "
	times, cause := display.Plural(limit.Value, "time"), ""
	if !q.setsDeliveryLimit() {
		times, cause = "the default of "+times, "Since RabbitMQ 4.0, a quorum queue that sets no delivery limit gets one."
	}
	switch q.DeadLetterRoute.Reach {
	case model.ReachUnset:
		a.breach(q, "it has no dead-letter exchange"+deletes+times, "Give it a dead-letter queue.").Cause = cause
		a.suggestDeadLetterQueue(q)
	case model.ReachNever, model.ReachSomeKeys:
		if q.Effective.DeadLetterStrategy != topology.AtLeastOnce {
			a.breach(q, "its dead-letter path is broken"+deletes+times, "Fix its dead-letter path.").Cause = cause
		}
	case model.ReachUnknown:
		a.markUnknown()
	}
}

// setsDeliveryLimit reports whether the queue has a delivery limit that is not just the broker's default.
func (q *queue) setsDeliveryLimit() bool {
	sets := func(p *model.Policy) bool { return p != nil && p.Definition.Number(deliveryLimitKey).Known }
	return q.Effective.DeliveryLimit.Known &&
		(q.Arguments.DeliveryLimit.Known || sets(q.AppliedPolicy) || sets(q.AppliedOperatorPolicy))
}
