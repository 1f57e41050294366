package rules

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

const (
	p99 = 0.99
	// In a small sample the p99 is the slowest confirm, so minSlowConfirms must be over the limit.
	minSlowConfirms = 3
)

// confirmLatency reports that the broker is slow to confirm an app's publishes, or does not confirm them at all.
func confirmLatency(a *window.App) verdict {
	return eachTarget(a, window.MinTraffic, func(t window.Target) verdict {
		c := t.Contract()
		limit, n := c.MaxConfirmP99.Seconds(), t.Confirms.Total()
		if limit == 0 || c.Disable.Has(model.ConfirmLatency) {
			return healthy
		}
		f := t.Finding(c, model.ConfirmLatency)
		f.Limit, f.Unit = model.Some(limit), model.Seconds
		slowRank := n - minSlowConfirms + 0.5 // the middle of the fastest confirm that must be slow
		switch {
		case n >= window.MinTraffic && t.Confirms.Quantile(min(p99, slowRank/n)) > limit:
			f.Value = t.Confirms.Quantile(p99)
			f.Summary = "confirms from " + t.Name() + " take " + display.Value(f.Unit, f.Value) + " at the 99th percentile"
		case t.OldestUnconfirmed > limit:
			f.Value = t.OldestUnconfirmed
			f.Summary = "a publish to " + t.Name() + " has waited " + display.Value(f.Unit, f.Value) + " for its confirm"
		default:
			return healthy
		}
		f.Summary += ", over the limit of " + display.Duration(c.MaxConfirmP99) + routedTo(t.Queues(t.RoutingKeys))
		f.Cause = "The broker's disk is slow, a queue is overloaded or is missing replicas, or an alarm blocks publishers."
		f.Fix = "Check the nodes' alarms and disk latency, and the state of the queues that the exchange routes to."
		return breach(f)
	})
}
