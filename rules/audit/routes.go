package audit

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// routeSummary is computed once for a dead-letter route, however many queues share it.
type routeSummary struct {
	// broken is the first hop that loses messages, and uncertain is the first that may.
	broken, uncertain *model.Hop
	// transient is the first exchange that a restart removes.
	transient string
	// onlyTemporary means that every queue on the route is deleted when its client or the broker stops.
	onlyTemporary bool
}

var noRoute = &routeSummary{}

func (a *auditor) route(q *model.Profile) *routeSummary {
	route := &q.DeadLetterRoute
	if len(route.Hops) == 0 {
		return noRoute
	}
	summary := a.routes[&route.Hops[0]]
	if summary != nil {
		return summary
	}
	// A queue's DLQs are watched, so finding one of them saves a search of all queues.
	kept := len(q.DeadLetterQueues) > 0 && containsQueue(route.Queues, q.DeadLetterQueues[0])
	summary = &routeSummary{onlyTemporary: !kept && len(route.Queues) > 0 && !slices.ContainsFunc(route.Queues, a.isKept)}
	for i := len(route.Hops) - 1; i >= 0; i-- {
		hop := &route.Hops[i]
		// A deleted queue is more useful to report than the unmatched key that it causes.
		if hop.Broken != "" && (summary.broken == nil || !summary.broken.IsQueue || hop.IsQueue) {
			summary.broken = hop
		}
		if hop.UnknownReason != "" {
			summary.uncertain = hop
		}
		if !hop.IsQueue && a.isTransient(q, hop.Name) {
			summary.transient = hop.Name
		}
	}
	a.routes[&route.Hops[0]] = summary
	return summary
}

// isKept reports whether a queue is durable. A watched queue always counts, because it has findings of its own.
func (a *auditor) isKept(id model.QueueID) bool {
	if a.Inventory.Profile(id) != nil {
		return true
	}
	listed := a.Snapshot.Queues
	i, ok := slices.BinarySearchFunc(listed, id, func(q model.Queue, id model.QueueID) int { return q.ID.Compare(id) })
	return !ok || listed[i].Durable && !listed[i].Exclusive && !listed[i].AutoDelete
}

// isTransient reports whether the exchange exists and is not durable.
func (a *auditor) isTransient(q *model.Profile, exchange string) bool {
	x, _ := a.Inventory.Router.Exchange(model.ExchangeID{Vhost: q.ID.Vhost, Name: exchange})
	return x != nil && !x.Durable
}

// containsQueue searches a sorted list.
func containsQueue(ids []model.QueueID, id model.QueueID) bool {
	_, found := slices.BinarySearchFunc(ids, id, model.QueueID.Compare)
	return found
}
