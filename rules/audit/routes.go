package audit

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// routeFacts are read from a dead-letter route once, however many queues share it.
type routeFacts struct {
	// broken is the first hop that loses messages, and doubtful the first that may.
	broken, doubtful *model.Hop
	// transient is the first exchange that a restart removes.
	transient string
	// fleeting means that every queue at its end goes with its client or the broker.
	fleeting bool
}

var noRoute = &routeFacts{}

func (a *auditor) route(q *queue) *routeFacts {
	route := &q.DeadLetterRoute
	if len(route.Hops) == 0 {
		return noRoute
	}
	facts := a.routes[&route.Hops[0]]
	if facts != nil {
		return facts
	}
	facts = &routeFacts{fleeting: len(route.Queues) > 0 && !slices.ContainsFunc(route.Queues, a.lasts)}
	for i := len(route.Hops) - 1; i >= 0; i-- {
		hop := &route.Hops[i]
		// A deleted queue says more than the unmatched key that follows from it.
		if hop.Broken != "" && (facts.broken == nil || !facts.broken.IsQueue || hop.IsQueue) {
			facts.broken = hop
		}
		if hop.UnknownReason != "" {
			facts.doubtful = hop
		}
		if !hop.IsQueue && a.transient(q, hop.Name) {
			facts.transient = hop.Name
		}
	}
	a.routes[&route.Hops[0]] = facts
	return facts
}

// lasts reports whether a queue is durable, or else is watched and so has findings of its own.
func (a *auditor) lasts(id model.QueueID) bool {
	if a.Inventory.Profile(id) != nil {
		return true
	}
	listed := a.Snapshot.Queues
	i, ok := slices.BinarySearchFunc(listed, id, func(q model.Queue, id model.QueueID) int { return q.ID.Compare(id) })
	return !ok || listed[i].Durable && !listed[i].Exclusive && !listed[i].AutoDelete
}

// transient reports whether the exchange exists and is not durable.
func (a *auditor) transient(q *queue, exchange string) bool {
	x, _ := a.Inventory.Router.Exchange(model.ExchangeID{Vhost: q.ID.Vhost, Name: exchange})
	return x != nil && !x.Durable
}

// among reports whether a sorted list holds the queue.
func among(ids []model.QueueID, id model.QueueID) bool {
	_, found := slices.BinarySearchFunc(ids, id, model.QueueID.Compare)
	return found
}
