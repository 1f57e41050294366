package audit

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// retryCycle reports dead letters that return to their queue and cannot leave the cycle. A rejected message loops
// forever. The broker drops a message that completes the cycle without a reject.
func retryCycle(a *auditor, q *queue) {
	route := q.DeadLetterRoute
	if !q.mustKeepFailures() || len(route.Queues) == 0 {
		return
	}
	// If headers or a plugin decide, messages may never enter the cycle.
	direct, certain := containsQueue(route.Queues, q.ID), route.Reach != model.ReachUnknown
	var through *model.Profile
	if !direct && q.Role == model.WorkRole {
		through = a.firstRetryOfCycle(q)
	}
	switch {
	case !direct && through == nil, q.Role == model.RetryRole && len(route.Queues) > 1:
	case !certain:
		a.markUnknown()
	case direct && q.Role == model.RetryRole:
		a.breach(q, "its dead letters lead only back to itself, so the broker drops each as it expires", routeBackToWork)
	case direct:
		a.breach(q, "its dead letters lead straight back to it: a rejected message loops with no delay, "+
			"and an expired one is dropped",
			"Give it a dead-letter routing key or exchange that leads only to a retry or dead-letter queue.")
	default:
		a.judgeExit(q, through)
	}
}

// maxCycleLength is how many retry queues are followed, and maxRetryQueues is how many are considered at each step.
const maxCycleLength, maxRetryQueues = 8, 16

// firstRetryOfCycle returns the first retry queue on a path by which the broker alone returns a work queue's dead
// letters to it, or nil.
func (a *auditor) firstRetryOfCycle(q *queue) *model.Profile {
	path := make([]*model.Profile, 0, maxCycleLength)
	for at := q.Profile; len(path) < maxCycleLength; {
		at = a.nextRetry(q, at)
		if at == nil || slices.Contains(path, at) {
			return nil
		}
		path = append(path, at)
		if containsQueue(at.DeadLetterRoute.Queues, q.ID) {
			return path[0]
		}
	}
	return nil
}

// nextRetry returns one of the work queue's retry queues that from dead-letters to.
func (a *auditor) nextRetry(work *queue, from *model.Profile) *model.Profile {
	for _, id := range work.RetryQueues[:min(len(work.RetryQueues), maxRetryQueues)] {
		if id != from.ID && containsQueue(from.DeadLetterRoute.Queues, id) {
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
		a.breach(q, "a message that "+cause+" goes to "+retry.ID.Name+", and the broker then drops it as a cycle",
			"Dead-letter the queue to a dead-letter queue, and have the consumer publish to the retry queue.")
	} else if len(q.DeadLetterQueues) == 0 && len(q.AppDeadLetterQueues()) == 0 {
		a.breach(q, "a message that always fails loops through "+retry.ID.Name+" forever, and reaches no dead-letter queue",
			"Have the consumer count x-death and publish to a dead-letter queue after some tries. "+
				"Name that queue as dead_letter_queue in the contract.")
	}
}
