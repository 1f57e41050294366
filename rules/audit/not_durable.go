package audit

import (
	"github.com/thumper/thumper/model"
)

const redeclareExchange = "Delete the exchange and declare it durable, with its bindings; change every application that declares it."

// notDurable reports what a restart would remove: the queue, or a way into or out of it.
func notDurable(a *auditor, q *queue) {
	if q.Contract.Survives == model.SurvivesNothing {
		return
	}
	const redeclare = "Drain and delete the queue, then declare it durable, not exclusive and not auto-delete. " +
		"If its messages may be lost, set survives: nothing in its contract."
	switch {
	case q.Exclusive:
		a.breach(q, "the queue is exclusive, so it and its messages go with its connection", redeclare)
	case !q.Durable:
		a.breach(q, "the queue is not durable, so a restart deletes it and its messages", redeclare)
	case q.AutoDelete:
		a.breach(q, "the queue is auto-delete, so it and its messages go with its last consumer", redeclare)
	}
	route := a.route(q)
	if route.transient != "" && (q.Role != model.DeadLetterRole || len(q.SourceQueues) == 0) {
		a.breach(q, "exchange "+route.transient+" on its dead-letter path is not durable, so after a restart failures are lost",
			redeclareExchange).Part = route.transient
	}
	if route.fleeting {
		a.breach(q, "its dead letters reach only temporary queues, such as "+q.DeadLetterRoute.Queues[0].Name,
			"Bind a durable dead-letter queue to its dead-letter exchange.").Part = "dead-letter queue"
	}
	for i, b := range q.Bindings {
		repeated := i > 0 && q.Bindings[i-1].Source == b.Source || b.Source == route.transient
		if !repeated && a.transient(q, b.Source) && !a.toldByFeeder(q, b.Source) {
			a.breach(q, "exchange "+b.Source+" is not durable, so after a restart nothing reaches the queue through it",
				redeclareExchange).Part = b.Source
		}
	}
}

// toldByFeeder reports whether the exchange is already a finding on the work queue that dead-letters through it.
func (a *auditor) toldByFeeder(q *queue, exchange string) bool {
	return len(q.SourceQueues) > 0 && a.route(&queue{Profile: a.Inventory.Profile(q.SourceQueues[0])}).transient == exchange
}
