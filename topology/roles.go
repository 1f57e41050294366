package topology

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// assignRoles decides each queue's role, from the strongest evidence to the weakest. Consumers are not evidence,
// because a role must not change when they disconnect.
func (v *vhost) assignRoles(routes []*route) {
	v.applyStatedRoles()
	v.findRetryQueues()
	for _, r := range routes {
		for _, to := range r.targets {
			v.assignTargetRole(to, firstRelated(r.sources))
		}
	}
	for _, q := range v.queues {
		for _, to := range q.likelyTargets {
			v.assignTargetRole(to, []*queue{q})
		}
	}
	for _, q := range v.queues {
		if q.Role == "" {
			q.Role = q.roleByName()
		}
	}
}

// applyStatedRoles sets the roles that contracts and queue types state.
func (v *vhost) applyStatedRoles() {
	for _, q := range v.queues {
		q.Role = q.Contract.Role
		if q.Role == "" && q.Type == model.Stream {
			q.Role = model.StreamRole
		}
		if q.Role == "" {
			q.Role = q.frameworkRole
		}
		q.Unrouted = len(q.Bindings) > 0
		for _, b := range q.Bindings {
			x := v.exchanges[b.Source]
			q.hasPublishers = q.hasPublishers || !x.onDeadLetterRoute && !x.isAlternate
			q.Unrouted = q.Unrouted && x.isAlternate
		}
	}
	for _, q := range v.queues {
		for _, to := range v.appDeadLetterQueues(q) {
			to.filledByApp = true
			if to.Role == "" {
				to.Role = model.DeadLetterRole
			}
		}
	}
}

// appDeadLetterQueues returns the existing queues that the queue's contract names as its dead_letter_queue.
func (v *vhost) appDeadLetterQueues(q *queue) (queues []*queue) {
	if !q.watched {
		return nil
	}
	for _, name := range AppDeadLetterQueues(q.Contract, q.ID.Name) {
		to := v.byName[name]
		if to != nil && to.watched {
			queues = append(queues, to)
		}
	}
	return queues
}

// findRetryQueues marks the queues that delay messages and then send them to a work queue.
func (v *vhost) findRetryQueues() {
	var retries, work []*queue
	for _, q := range v.queues {
		if q.Role != "" || !q.Effective.DeadLetterExchange.Known || !q.hasTTL() && q.hint != retryHint {
			continue
		}
		targets := q.someTargets()
		i := slices.IndexFunc(targets, q.returnsWorkTo)
		// If the route back is broken or has not been read, the name is the only evidence.
		leadsOn := slices.ContainsFunc(targets, func(to *queue) bool { return to != q })
		if i >= 0 || q.hint == retryHint && q.hasTTL() && !leadsOn {
			retries = append(retries, q)
		}
		if i >= 0 && targets[i].hint != retryHint {
			work = append(work, targets[i])
		}
	}
	for _, q := range retries {
		q.Role = model.RetryRole
	}
	for _, q := range work {
		if q.Role == "" {
			q.Role = model.WorkRole
		}
	}
}

// someTargets returns a few of the queues that this queue dead-letters to.
func (q *queue) someTargets() []*queue {
	switch {
	case q.route == nil:
		return nil
	case q.base != nil && q.route.reaches(q.base):
		return []*queue{q.base}
	}
	return slices.Concat(firstRelated(q.route.certain), firstRelated(q.route.possible))
}

func firstRelated(queues []*queue) []*queue { return queues[:min(len(queues), maxRelated)] }

func (q *queue) hasTTL() bool { return q.Effective.MessageTTL.Known }

// deadLettersOnward reports whether the queue has a dead-letter exchange of its own. A catch-all policy that leads a
// DLQ back to itself does not count.
func (q *queue) deadLettersOnward() bool {
	return q.Effective.DeadLetterExchange.Known && !q.route.reaches(q)
}

// returnsWorkTo distinguishes a retry queue, which returns messages to a work queue, from a work queue whose messages
// expire into a DLQ. Both have a TTL and a dead-letter route.
func (q *queue) returnsWorkTo(to *queue) bool {
	switch {
	case to == q || !to.watched:
		return false
	case to.Role != "":
		return to.Role == model.WorkRole || to.Role == model.RetryRole && q.hint == retryHint
	case to == q.base:
		return true
	case to.base == q, to.hint == deadLetterHint, to.hint == retryHint && q.hint != retryHint:
		return false
	case q.hint == retryHint && to.hint != failureHint:
		// If the queue has no TTL, each message may have its own.
		return q.hasTTL() || to.hasPublishers || to.deadLettersOnward()
	case to.hint == failureHint:
		return to.hasPublishers && to.deadLettersOnward()
	case !to.hasTTL():
		namesOwnDLQ := len(to.Contract.DeadLetterQueues) > 0 && to.Contract != q.Contract
		return to.hasPublishers || to.deadLettersOnward() || namesOwnDLQ
	case to.hasPublishers != q.hasPublishers:
		return to.hasPublishers
	}
	return to.deadLettersOnward() && q.Effective.MessageTTL.Value < to.Effective.MessageTTL.Value
}

// assignTargetRole gives a role to a queue that the sources dead-letter to.
func (v *vhost) assignTargetRole(to *queue, sources []*queue) {
	// It is a DLQ if the failures of any one source end here.
	for _, from := range sources {
		switch {
		case to.Role != "" && !to.relays:
			return
		case !from.failsInto(to):
		case v.relaysFor(to, from):
			to.Role, to.relays = model.RetryRole, true
		default:
			to.Role, to.relays = model.DeadLetterRole, false
		}
	}
}

// failsInto reports whether the messages that q dead-letters to another queue are failures that stay there, and not
// work that is passed on or returned.
func (q *queue) failsInto(to *queue) bool {
	switch {
	case q == to || q.Role == model.RetryRole:
		return false
	case to.hint == deadLetterHint:
		return true
	case q.Role == model.DeadLetterRole || q.hint == deadLetterHint:
		return !to.hasPublishers && !to.deadLettersOnward() && q.deadLettersOnward()
	case to.hint == failureHint && !to.hasPublishers:
		return true
	case to.route.reaches(q):
		return q.hasPublishers && !to.hasPublishers
	}
	return !to.hasPublishers || !to.deadLettersOnward()
}

// relaysFor reports whether a consumer of target forwards a work queue's dead letters to another queue, which the
// contract names as the dead-letter queue.
func (v *vhost) relaysFor(target, work *queue) bool {
	dlqs := v.appDeadLetterQueues(work)
	onRoute := func(dlq *queue) bool { return slices.Contains(work.route.certain, dlq) }
	if len(dlqs) == 0 || slices.ContainsFunc(dlqs, onRoute) {
		return false
	}
	onSameExchange := func(dlq *queue) bool { return dlq.boundTo(work.Effective.DeadLetterExchange.Value) }
	return target.hint == retryHint || slices.ContainsFunc(dlqs, onSameExchange)
}

func (q *queue) boundTo(exchange string) bool {
	bySource := func(b model.Binding, name string) int { return strings.Compare(b.Source, name) }
	_, found := slices.BinarySearchFunc(q.Bindings, exchange, bySource)
	return found
}

// roleByName is the fallback for a queue that no known dead-letter route leads to.
func (q *queue) roleByName() model.Role {
	if q.hint == deadLetterHint || q.hint == failureHint && q.collectsFailures() {
		return model.DeadLetterRole
	}
	return model.WorkRole
}

// collectsFailures distinguishes queues such as orders_error and error from a queue of payment.failed events.
func (q *queue) collectsFailures() bool {
	if q.Arguments != nil && q.Arguments.DeadLetterExchange.Known {
		return false
	}
	if q.base == nil {
		return q.ID.Name == "error"
	}
	dlx := q.base.Effective.DeadLetterExchange
	sharesPublishers := func(b model.Binding) bool { return q.base.boundTo(b.Source) && !dlx.Is(b.Source) }
	return !slices.ContainsFunc(q.Bindings, sharesPublishers)
}
