package audit

import "github.com/thumper/thumper/model"

const redeclareExchange = "Delete the exchange and declare it durable, with its bindings. " +
	"Change every application that declares it."

// notDurable reports what a restart would remove: the queue, or a route into or out of it.
func notDurable(a *auditor, q *queue) {
	if q.Contract.Survives == model.SurvivesNothing {
		return
	}
	const redeclare = "Drain and delete the queue, then declare it durable, not exclusive and not auto-delete. " +
		"If its messages may be lost, set survives: nothing in its contract."
	switch {
	case q.Exclusive:
		a.breach(q, "the queue is exclusive, so it and its messages are deleted when its connection closes", redeclare)
	case !q.Durable:
		a.breach(q, "the queue is not durable, so a restart deletes it and its messages", redeclare)
	case q.AutoDelete:
		a.breach(q, "the queue is auto-delete, so it and its messages are deleted with its last consumer", redeclare)
	}
	route := a.route(q.Profile)
	if route.transient != "" && (q.Role != model.DeadLetterRole || len(q.SourceQueues) == 0) {
		const problem = " on its dead-letter path is not durable, so after a restart failures are lost"
		a.breach(q, "exchange "+route.transient+problem, redeclareExchange).Part = route.transient
	}
	if route.onlyTemporary {
		a.breach(q, "its dead letters reach only temporary queues, such as "+q.DeadLetterRoute.Queues[0].Name,
			"Bind a durable dead-letter queue to its dead-letter exchange.").Part = "dead-letter queue"
	}
	for i, b := range q.Bindings {
		repeated := i > 0 && q.Bindings[i-1].Source == b.Source || b.Source == route.transient
		if !repeated && a.isTransient(q.Profile, b.Source) && !a.reportedOnSource(q, b.Source) {
			a.breach(q, "exchange "+b.Source+" is not durable, so after a restart nothing reaches the queue through it",
				redeclareExchange).Part = b.Source
		}
	}
}

// reportedOnSource reports whether the exchange is already reported on the work queue that dead-letters through it.
func (a *auditor) reportedOnSource(q *queue, exchange string) bool {
	return len(q.SourceQueues) > 0 && a.route(a.Inventory.Profile(q.SourceQueues[0])).transient == exchange
}
