package topology

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// A delay queue in front of a work queue, and a work queue with its DLQ, have the same wiring.
// What clients do tells them apart: only a work queue has consumers that its messages are meant for.

// spreadUsage marks the queues that get the dead letters of a consumed queue, and those whose usage can decide a role.
func spreadUsage(routes []*route) {
	for _, r := range routes {
		consumed := slices.ContainsFunc(r.sources, (*queue).isConsumed)
		undecided := false
		for _, to := range r.targets {
			if consumed {
				to.Usage |= model.GetsFailures
			}
			if to.Role == "" && to.hint == noHint {
				to.UsageMatters, undecided = true, undecided || !to.Usage.Has(model.GetsFailures)
			}
		}
		for _, q := range r.sources {
			q.UsageMatters = q.UsageMatters || undecided
		}
	}
}

// isConsumed includes a queue that a contract names exactly, whose consumers may not have started yet.
func (q *queue) isConsumed() bool {
	return q.Role == model.WorkRole || q.Role == "" && (q.Usage.Has(model.Consumed) || q.NamedExactly && q.hint == noHint)
}

// delayByUsage returns the evidence that q only delays messages for the queue that it dead-letters to.
func (q *queue) delayByUsage(to *queue) (evidence model.RoleEvidence, found bool) {
	switch {
	case to == q, q.Usage.Has(model.Consumed), !to.Usage.Has(model.Consumed):
	case to.hint != noHint, to.Role != "", to.Usage.Has(model.GetsFailures):
	case to.Usage.Has(model.Published):
		return model.DelaysFor, true
	case to.Usage.Has(model.Subscribed) && !q.isConsumed() && !q.Usage.Has(model.GetsFailures) && !to.extendsName(q):
		return model.MayDelayFor, true
	}
	return 0, false
}

// isWorkByUsage reports whether applications publish to the queue, and keep a consumer on it.
func (q *queue) isWorkByUsage() bool { return q.Usage.Has(model.Published | model.Subscribed) }

// mayBeWork reports whether a queue that gets the failures of from also has the traffic of a work queue.
// An application that copies its failures to a DLQ has the same traffic, so a name like orders.rejects outweighs it.
func (q *queue) mayBeWork(from *queue) bool {
	return q.hint == noHint && q.Usage.Has(model.MostlyPublished|model.Subscribed) && !q.extendsName(from)
}
