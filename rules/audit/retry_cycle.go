package audit

import (
	"cmp"
	"slices"

	"github.com/thumper/thumper/model"
)

// retryCycle reports dead letters that come back to their queue with no way out. Rejected ones go
// round for ever, and the broker drops one that comes round without having been rejected.
func retryCycle(a *auditor, q *queue) {
	route := q.DeadLetterRoute
	if q.Contract.Failures != model.FailuresDeadLetter || !q.consumed() || len(route.Queues) == 0 {
		return
	}
	// Where headers or a plugin decide, the cycle may never be taken.
	direct, certain := among(route.Queues, q.ID), route.Reach != model.ReachUnknown
	var through *model.Profile
	if !direct && q.Role == model.WorkRole {
		through = a.wayBack(q)
	}
	switch {
	case !direct && through == nil, q.Role == model.RetryRole && len(route.Queues) > 1:
	case !certain:
		a.cannotTell()
	case direct && q.Role == model.RetryRole:
		a.breach(q, "its dead letters lead only back to itself, so the broker drops each as it expires",
			"Set its dead-letter exchange and routing key to lead back to its work queue.")
	case direct:
		a.breach(q, "its dead letters lead straight back to it: a rejected message spins without pause, and an expired one is dropped",
			"Give it a dead-letter routing key or exchange that leads only to a retry or dead-letter queue.")
	default:
		a.judgeExit(q, through)
	}
}

// longestCycle is how many retry queues are followed.
const longestCycle = 8

// wayBack returns the queue through which the broker alone brings a work queue's dead letters back to it.
func (a *auditor) wayBack(q *queue) *model.Profile {
	var first *model.Profile
	var passed []*model.Profile
	for at := q.Profile; len(passed) < longestCycle; {
		next := a.nextRetry(q, at)
		if next == nil || slices.Contains(passed, next) {
			return nil
		}
		first = cmp.Or(first, next)
		if among(next.DeadLetterRoute.Queues, q.ID) {
			return first
		}
		at, passed = next, append(passed, next)
	}
	return nil
}

// nextRetry returns one of the work queue's retry queues that from dead-letters to.
func (a *auditor) nextRetry(work *queue, from *model.Profile) *model.Profile {
	for _, id := range work.RetryQueues[:min(len(work.RetryQueues), 2*longestCycle)] {
		if id != from.ID && among(from.DeadLetterRoute.Queues, id) {
			return a.Inventory.Profile(id)
		}
	}
	return nil
}

func (a *auditor) judgeExit(q *queue, retry *model.Profile) {
	cause := ""
	switch {
	case q.Effective.MessageTTL.Known:
		cause = "expires in it"
	case q.setsDeliveryLimit():
		cause = "passes its delivery limit"
	}
	// A second queue on the route keeps a copy of whatever the cycle drops.
	if cause != "" && len(q.DeadLetterRoute.Queues) == 1 && retry.Effective.MessageTTL.Known {
		a.breach(q, "a message that "+cause+" goes to "+retry.ID.Name+", and on its way back the broker drops it as a cycle",
			"Dead-letter the queue to a dead-letter queue, and have the consumer publish to the retry queue.")
	} else if len(q.DeadLetterQueues) == 0 && len(q.Contract.DeadLetterQueues) == 0 {
		a.breach(q, "a message that always fails goes round through "+retry.ID.Name+" for ever, and never reaches a dead-letter queue",
			"Have the consumer count x-death and publish to a dead-letter queue after some tries; name that queue as dead_letter_queue in the contract.")
	}
}
