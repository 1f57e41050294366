package topology

import (
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// assignRoles decides each queue's role, from the strongest evidence to the weakest: what is stated,
// then the wiring together with what clients do, and then the name.
func (v *vhost) assignRoles(routes []*route) {
	v.applyStatedRoles()
	spreadUsage(routes)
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
			q.assignRoleByName()
		}
	}
}

// setRole gives the queue a role, with the evidence for it and the queue that this is about, which can be nil.
func (q *queue) setRole(role model.Role, evidence model.RoleEvidence, other *queue) {
	q.Role, q.RoleReason = role, model.RoleReason{Evidence: evidence}
	if other != nil {
		q.RoleReason.Other = other.ID.Name
	}
}

// applyStatedRoles sets the roles that contracts and queue types state.
func (v *vhost) applyStatedRoles() {
	for _, q := range v.queues {
		switch {
		case q.Contract.Role != "":
			q.setRole(q.Contract.Role, model.StatedInContract, nil)
		case q.Type == model.Stream:
			q.setRole(model.StreamRole, model.IsStream, nil)
		case q.frameworkRole != "":
			q.setRole(q.frameworkRole, model.FrameworkConvention, nil)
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
				to.setRole(model.DeadLetterRole, model.NamedAsDLQ, q)
			}
		}
	}
}

// appDeadLetterQueues returns the existing queues that the application itself moves the queue's failures to.
func (v *vhost) appDeadLetterQueues(q *queue) (queues []*queue) {
	if !q.watched {
		return nil
	}
	for _, name := range q.AppDeadLetterQueues() {
		to := v.byName[name]
		if to != nil && to.watched {
			queues = append(queues, to)
		}
	}
	return queues
}

// delay is a queue that holds messages, and then sends them to another one. to is nil if its route is broken.
type delay struct {
	q, to    *queue
	evidence model.RoleEvidence
}

// findRetryQueues marks the queues that delay messages, and the work queues that they send them to.
// It decides for all of them first, so that their order has no effect.
func (v *vhost) findRetryQueues() {
	var found []delay
	for _, q := range v.queues {
		if q.Role != "" || !q.Effective.DeadLetterExchange.Known {
			continue
		}
		if d, ok := q.findDelay(); ok {
			found = append(found, d)
		}
	}
	for _, d := range found {
		if d.evidence == model.HasOwnConsumers {
			d.q.setRole(model.WorkRole, d.evidence, d.to)
		} else {
			d.q.setRole(model.RetryRole, d.evidence, d.to)
		}
	}
	for _, d := range found {
		switch {
		case d.to == nil || d.to.Role != "" || d.to.hint == retryHint:
		case d.evidence == model.HasOwnConsumers:
			d.to.setRole(model.WorkRole, model.MayGetFailuresOf, d.q)
		case d.evidence == model.ReturnsTo:
			d.to.setRole(model.WorkRole, model.GetsDelayedFrom, d.q)
		default:
			d.to.setRole(model.WorkRole, model.CompletesWorkFrom, d.q)
		}
	}
}

func (q *queue) findDelay() (d delay, found bool) {
	targets := q.someTargets()
	mayDelay := q.hasTTL() || q.hint == retryHint
	for _, to := range targets {
		if (!mayDelay || !q.returnsWorkTo(to)) && !q.isNamedAfter(to) {
			continue
		}
		q.UsageMatters = q.UsageMatters || q.hint == noHint
		if q.hint == noHint && q.Usage.Has(model.Subscribed) && !q.Usage.Has(model.GetsFailures) {
			return delay{q, to, model.HasOwnConsumers}, true
		}
		return delay{q, to, model.ReturnsTo}, true
	}
	for _, to := range targets {
		if evidence, ok := q.delayByUsage(to); ok {
			return delay{q, to, evidence}, true
		}
	}
	// If the route back is broken or has not been read, the name is the only evidence.
	leadsOn := slices.ContainsFunc(targets, func(to *queue) bool { return to != q })
	return delay{q, nil, model.NameAlone}, q.hint == retryHint && q.hasTTL() && !leadsOn
}

// isNamedAfter reports whether q is named like jobs.scheduled or tasks_dlx, and dead-letters only in one direction,
// to jobs or tasks. No work queue has a longer name than its DLQ in that way, so each message has its own TTL.
func (q *queue) isNamedAfter(to *queue) bool {
	named := to == q.base || q.extendsName(to)
	// A route that is broken or unknown may be meant to lead to q.
	reach := to.DeadLetterRoute.Reach
	oneWay := reach == model.ReachUnset || reach == model.ReachAlways && !to.route.reaches(q)
	return named && oneWay && to.watched && to.hint == noHint && (to.Role == "" || to.Role == model.WorkRole) &&
		q.deadLettersOnward() && !q.Usage.Has(model.GetsFailures)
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
		case to.Role != "" && to.RoleReason.Evidence != model.RelaysFailuresOf:
			return
		case !from.failsInto(to):
		case v.relaysFor(to, from):
			to.setRole(model.RetryRole, model.RelaysFailuresOf, from)
		case to.mayBeWork(from):
			to.setRole(model.WorkRole, model.MayGetFailuresOf, from)
		default:
			to.setRole(model.DeadLetterRole, model.GetsFailuresOf, from)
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

// assignRoleByName is the fallback for a queue that no known dead-letter route leads to.
func (q *queue) assignRoleByName() {
	weak := q.hint == failureHint && q.collectsFailures() || q.hint == deadLetterHint && q.isAboutDeadLetters()
	q.UsageMatters = q.UsageMatters || weak
	switch {
	case weak && q.isWorkByUsage():
		q.setRole(model.WorkRole, model.MayBeFailureQueue, nil)
	case weak || q.hint == deadLetterHint:
		q.setRole(model.DeadLetterRole, model.NameAlone, nil)
	default:
		q.setRole(model.WorkRole, model.NoOtherRole, nil)
	}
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
