package audit

import (
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// queueCanExpire reports a queue that is meant to hold messages with no consumer, but that the broker deletes when it
// is unused. A publish does not count as use, and the deleted messages are not dead-lettered.
func queueCanExpire(a *auditor, q *queue) {
	expires, c := q.Effective.Expires, q.Contract
	if !expires.Known || c.Survives == model.SurvivesNothing || slices.Contains(c.MayLose, model.LostByDeletion) {
		return
	}
	cause := "Nothing consumes the queue, and a publish does not count as use."
	switch {
	case q.NeedsConsumers():
		return
	case q.Role == model.DeadLetterRole && (c.Failures == model.FailuresDeadLetter || c.Disable.Has(model.DLQCanDrop)):
		return // dlq-can-drop reports it, or the limit is intended
	case q.Type == model.Quorum:
		cause = "Nothing consumes the queue. For a quorum queue, neither a publish nor a redeclaration counts as use."
	case q.Role == model.RetryRole && q.Arguments.Expires.Known:
		// An application that sets x-expires on a delay queue declares the queue again before each publish.
		ttl := q.Effective.MessageTTL
		if !ttl.Known {
			a.markUnknown() // each message has its own TTL
		}
		if !ttl.Known || expires.Value > ttl.Value {
			return
		}
		cause = "Its expires is not longer than its message-ttl, so the queue can be deleted before a message leaves it."
	}
	summary := "the broker deletes it and its messages once it is unused for " +
		display.Duration(topology.Millis(expires.Value)) + " (expires)"
	if fix := a.manualFix(q, expiry); fix != "" {
		a.breach(q, summary, fix).Cause = cause
		return
	}
	a.breach(q, summary, "Remove expires with a policy.").Cause = cause
	a.suggestPolicy(q, model.Table{expiry.key: nil})
}
