package rules

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// noConsumers reports fewer consumers than the contract asks for.
// If the contract has no number, it reports that there are none while messages wait.
func noConsumers(q *window.Queue) verdict {
	c, minimum := q.Contract, q.Limits().Consumers
	if !minimum.Known && (!q.MustBeConsumed() || c.OnDemand || q.BestEffort()) {
		return healthy
	}
	consumers, ready := q.Consumers(), q.Ready()
	switch {
	case consumers.Known && consumers.Value >= minimum.Or(1), ready.Is(0) && (!minimum.Known || c.OnDemand):
		return healthy
	case !consumers.Known || !ready.Known:
		return unknown
	case !minimum.Known && q.Completing: // a client polls it with basic.get
		return healthy
	}
	attached := "no consumers"
	if minimum.Known {
		attached = display.Plural(consumers.Value, "consumer") + " of the " + number(minimum.Value) + " it needs"
	}
	f := q.Finding(model.NoConsumers)
	f.Value, f.Unit, f.Trend = float64(ready.Value), model.Messages, q.Trend(float64(ready.Value), readyOf)
	f.Summary = attached + ", and " + messages(ready.Value) + " waiting"
	f.Cause = "The consumers stopped, or lost their channel and did not subscribe again."
	if !q.HadConsumers {
		f.Cause = "No consumer has been attached since Thumper began to watch."
	}
	f.Fix = "Start the consumers. If they are running, look in their logs for a closed channel."
	return breach(f)
}
