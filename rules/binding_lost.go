package rules

import "github.com/thumper/thumper/model"

// bindingLost reports that a queue which ought to exist had a binding and has none now.
// One that never had any is fed through the default exchange.
func bindingLost(q *queue) verdict {
	switch {
	case !q.bound || q.Role == model.DeadLetterRole || !expects(q.Profile):
		return ok
	case !q.Resolved || !q.w.up(topologyID) || !q.w.up(sweepID):
		return unknown
	case len(q.Bindings) > 0:
		return ok
	}
	f := q.finding(model.BindingLost)
	f.Summary = "its last binding is gone, so no exchange but the default one leads to it"
	f.Cause = "The binding or its exchange was deleted, or the exchange did not survive a restart."
	f.Fix = "Declare the exchange and the binding again. Restarting the service that declares them often does that."
	f.Command = q.ctl("list_bindings", "source_name routing_key destination_name")
	return breach(f)
}
