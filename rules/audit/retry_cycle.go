package audit

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// retryCycle reports dead letters that return to their queue and cannot leave the cycle. A rejected message loops
// forever. The broker drops a message that completes the cycle without a reject.
func retryCycle(a *auditor, q *queue) {
	route, cycle := q.DeadLetterRoute, q.Cycle
	direct := q.mustKeepFailures() && containsQueue(route.Queues, q.ID)
	switch {
	case direct && q.Role == model.RetryRole && len(route.Queues) > 1:
	case direct && route.Reach == model.ReachUnknown: // If headers or a plugin decide, messages may never come back.
		a.markUnknown()
	case direct && q.Role == model.RetryRole:
		a.breach(q, "its dead letters lead only back to itself, so the broker drops each as it expires", routeBackToWork)
	case direct:
		a.breach(q, "its dead letters lead straight back to it: a rejected message loops with no delay, "+
			"and an expired one is dropped",
			"Give it a dead-letter routing key or exchange that leads only to a retry or dead-letter queue.")
	case cycle == nil || !reportsCycle(q.Profile):
	case cycle.Uncertain:
		a.markUnknown()
	default:
		a.judgeExit(q, cycle)
	}
}

// reportsCycle reports whether q is the queue that gets the finding for its cycle: a work queue before any other,
// and then the first by name.
func reportsCycle(q *model.Profile) bool {
	judged := func(p *model.Profile) bool {
		return p.Cycle != nil && p.Contract.Failures == model.FailuresDeadLetter && !p.Contract.Disable.Has(model.RetryCycle)
	}
	return judged(q) && !slices.ContainsFunc(q.Cycle.Through, func(other *model.Profile) bool {
		if isWork := other.Role == model.WorkRole; isWork != (q.Role == model.WorkRole) {
			return isWork
		}
		return judged(other) && other.ID.Name < q.ID.Name && slices.Contains(other.Cycle.Through, q)
	})
}

func (a *auditor) judgeExit(q *queue, cycle *model.Cycle) {
	var names []string
	allExpire, noWork := true, true
	for _, p := range cycle.Through {
		names = append(names, p.ID.Name)
		allExpire, noWork = allExpire && p.Effective.MessageTTL.Known, noWork && p.Role != model.WorkRole
	}
	// A dead-letter queue on the cycle keeps nothing.
	hasExit := len(q.AppDeadLetterQueues()) > 0 ||
		slices.ContainsFunc(q.DeadLetterQueues, func(id model.QueueID) bool { return !slices.Contains(names, id.Name) })
	through, cause := strings.Join(names, ", then "), ""
	switch {
	case q.Effective.MessageTTL.Known:
		cause = "expires in it"
	case q.setsDeliveryLimit():
		cause = "passes its delivery limit"
	}
	switch {
	case cause != "" && allExpire && !cycle.Copied:
		a.breach(q, "a message that "+cause+" goes to "+through+", and the broker then drops it as a cycle",
			"Dead-letter the queue to a dead-letter queue, and have the consumer publish to the retry queue.")
	case q.Role == model.WorkRole && noWork && !hasExit:
		a.breach(q, "a message that always fails loops through "+through+" forever, and reaches no dead-letter queue",
			"Have the consumer count x-death and publish to a dead-letter queue after some tries. "+
				"Name that queue as dead_letter_queue in the contract.")
	}
}
