package rules

import (
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// bindingLost reports that a queue which must exist had a binding and has none now.
// A queue that never had one gets its messages through the default exchange.
func bindingLost(q *window.Queue) verdict {
	switch {
	case !q.WasBound || q.Role == model.DeadLetterRole || !window.MustExist(q.Profile):
		return healthy
	case !q.Resolved || !q.Window.TopologyCurrent():
		return unknown
	case len(q.Bindings) > 0:
		return healthy
	}
	f := q.Finding(model.BindingLost)
	f.Summary = "its last binding is gone, so only the default exchange routes to it"
	f.Cause = "The binding or its exchange was deleted, or the exchange did not survive a restart."
	f.Fix = "Declare the exchange and the binding again. Restarting the service that declares them often does that."
	f.Command = rabbitmqctl(q, "list_bindings", "source_name routing_key destination_name")
	return breach(f)
}
