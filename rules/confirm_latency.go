package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// confirmLatency reports that the broker is slow to confirm an app's publishes, or does not confirm them at all.
func confirmLatency(a *app) verdict {
	return a.eachTarget(enoughPublished, func(t target) verdict {
		c := t.contract()
		limit, n := c.MaxConfirmP99.Seconds(), t.Confirms.Total()
		if limit == 0 || c.Disable.Has(model.ConfirmLatency) {
			return ok
		}
		f := t.finding(c, model.ConfirmLatency)
		f.Limit, f.Unit = model.Some(limit), model.Seconds
		// In a small sample the p99 is the one slowest confirm, so three must be slow.
		slow := n >= enoughTraffic && t.Confirms.Quantile(min(0.99, 1-2.5/n)) > limit
		switch {
		case slow:
			f.Value = t.Confirms.Quantile(0.99)
			f.Summary = fmt.Sprintf("confirms from %s take %s at the 99th percentile", t.name(), display.Value(model.Seconds, f.Value))
		case t.OldestUnconfirmed > limit:
			f.Value = t.OldestUnconfirmed
			f.Summary = fmt.Sprintf("a publish to %s has waited %s for its confirm", t.name(), display.Value(model.Seconds, f.Value))
		default:
			return ok
		}
		f.Summary += ", over the limit of " + display.Duration(c.MaxConfirmP99) + naming(t.behind(t.RoutingKeys))
		f.Cause = "The broker's disk is slow, a queue is overloaded or short of replicas, or an alarm blocks publishers."
		f.Fix = "Check the nodes' alarms and disk latency, and the state of the queues behind the exchange."
		return breach(f)
	})
}
