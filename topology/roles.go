package topology

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// assignRoles decides what each queue is for, from the firmest evidence to the
// weakest. Consumers are no evidence: a role must not change when they leave.
func (v *vhost) assignRoles(routes []*route) {
	v.applyStatedRoles()
	v.findRetryQueues()
	for _, r := range routes {
		for _, to := range r.links {
			v.receiveFailures(to, r.sources[:min(len(r.sources), few)])
		}
	}
	for i, q := range v.queues {
		for _, to := range q.likely {
			v.receiveFailures(to, v.queues[i:i+1])
		}
	}
	for _, q := range v.queues {
		if q.Role == "" {
			q.Role = q.roleByName()
		}
	}
}

// applyStatedRoles takes what contracts and queue types say outright.
func (v *vhost) applyStatedRoles() {
	for _, q := range v.queues {
		q.Role = q.Contract.Role
		if q.Role == "" && q.Type == model.Stream {
			q.Role = model.StreamRole
		}
		q.Unrouted = len(q.Bindings) > 0
		for _, b := range q.Bindings {
			x := v.exchanges[b.Source]
			q.entry = q.entry || !x.carriesDead && !x.isAlternate
			q.Unrouted = q.Unrouted && x.isAlternate
		}
	}
	for _, q := range v.queues {
		for _, to := range v.appFilled(q) {
			to.appFilled = true
			if to.Role == "" {
				to.Role = model.DeadLetterRole
			}
		}
	}
}

// appFilled returns the existing queues that the queue's contract names as its dead_letter_queue.
func (v *vhost) appFilled(q *queue) (queues []*queue) {
	if !q.watched {
		return nil
	}
	for _, name := range AppDeadLetterQueues(q.Contract, q.ID.Name) {
		if to := v.byName[name]; to != nil && to.watched {
			queues = append(queues, to)
		}
	}
	return queues
}

// findRetryQueues marks the queues that hold messages and then hand them to a work queue.
func (v *vhost) findRetryQueues() {
	var retries, work []*queue
	for _, q := range v.queues {
		if q.Role != "" || !q.Effective.DeadLetterExchange.Known || !q.expires() && q.hint != retryHint {
			continue
		}
		targets := q.returnsTo()
		i := slices.IndexFunc(targets, q.handsBackTo)
		// With its way back broken or unread, only the name is left to go by.
		if i >= 0 || q.hint == retryHint && q.expires() && !slices.ContainsFunc(targets, func(to *queue) bool { return to != q }) {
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

// returnsTo returns a few of the queues that this one dead-letters to.
func (q *queue) returnsTo() []*queue {
	switch r := q.route; {
	case r == nil:
		return nil
	case q.namesake != nil && r.reaches(q.namesake):
		return []*queue{q.namesake}
	default:
		return slices.Concat(r.sure[:min(len(r.sure), few)], r.maybe[:min(len(r.maybe), few)])
	}
}

func (q *queue) expires() bool { return q.Effective.MessageTTL.Known }

// passesOn reports whether the queue has a dead-letter exchange of its own. A
// DLQ that a catch-all policy leads back to itself has none.
func (q *queue) passesOn() bool { return q.Effective.DeadLetterExchange.Known && !q.route.reaches(q) }

// handsBackTo tells a retry queue that returns messages to work from a work
// queue whose messages expire into a DLQ. Both are a TTL and a route.
func (q *queue) handsBackTo(to *queue) bool {
	switch {
	case to == q || !to.watched:
		return false
	case to.Role != "":
		return to.Role == model.WorkRole || to.Role == model.RetryRole && q.hint == retryHint
	case to == q.namesake:
		return true
	case to.namesake == q, to.hint == deadLetterHint, to.hint == retryHint && q.hint != retryHint:
		return false
	case q.hint == retryHint && to.hint != failureHint:
		// Without a TTL of its own, each message may bring one.
		return q.expires() || to.entry || to.passesOn()
	case to.hint == failureHint:
		return to.entry && to.passesOn()
	case !to.expires():
		return to.entry || to.passesOn() || len(to.Contract.DeadLetterQueues) > 0 && to.Contract != q.Contract
	case to.entry != q.entry:
		return to.entry
	}
	return to.passesOn() && q.Effective.MessageTTL.Value < to.Effective.MessageTTL.Value
}

// receiveFailures gives a role to a queue that the sources dead-letter to.
func (v *vhost) receiveFailures(to *queue, sources []*queue) {
	// One source whose failures end here makes it a DLQ, whatever it is to the others.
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

// failsInto reports whether what q dead-letters to another queue are failures
// that end there, rather than work that is handed on or back.
func (q *queue) failsInto(to *queue) bool {
	switch {
	case q == to || q.Role == model.RetryRole:
		return false
	case to.hint == deadLetterHint:
		return true
	case q.Role == model.DeadLetterRole || q.hint == deadLetterHint:
		return !to.entry && !to.passesOn() && q.passesOn()
	case to.hint == failureHint && !to.entry:
		return true
	case to.route.reaches(q):
		return q.entry && !to.entry
	}
	return !to.entry || !to.passesOn()
}

// relaysFor reports whether a queue that gets a work queue's dead letters is
// only a stop, from where a consumer sends them on: the contract names
// another queue as their end.
func (v *vhost) relaysFor(stop, work *queue) bool {
	ends := v.appFilled(work)
	if len(ends) == 0 || slices.ContainsFunc(ends, func(end *queue) bool { return slices.Contains(work.route.sure, end) }) {
		return false
	}
	onSameExchange := func(end *queue) bool { return end.boundTo(work.Effective.DeadLetterExchange.Value) }
	return stop.hint == retryHint || slices.ContainsFunc(ends, onSameExchange)
}

func (q *queue) boundTo(exchange string) bool {
	_, found := slices.BinarySearchFunc(q.Bindings, exchange, func(b model.Binding, name string) int { return strings.Compare(b.Source, name) })
	return found
}

// roleByName is the last resort, for a queue that nothing is known to feed.
func (q *queue) roleByName() model.Role {
	if q.hint == deadLetterHint || q.hint == failureHint && q.collectsFailures() {
		return model.DeadLetterRole
	}
	return model.WorkRole
}

// collectsFailures tells orders_error and error from a queue of payment.failed events.
func (q *queue) collectsFailures() bool {
	if q.Arguments != nil && q.Arguments.DeadLetterExchange.Known {
		return false
	}
	if q.namesake == nil {
		return q.ID.Name == "error"
	}
	dlx := q.namesake.Effective.DeadLetterExchange
	return !slices.ContainsFunc(q.Bindings, func(b model.Binding) bool { return q.namesake.boundTo(b.Source) && !dlx.Is(b.Source) })
}
