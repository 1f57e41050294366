package rules

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// noConsumers reports work that waits while nobody takes any, or fewer consumers than the contract asks for.
func noConsumers(q *window.Queue) verdict {
	c, minimum := q.Contract, q.Limits().Consumers
	if !minimum.Known && (!q.MustBeConsumed() || c.OnDemand || q.BestEffort()) {
		return healthy
	}
	consumers, ready, d := q.Consumers(), q.Ready(), diagnose(q)
	tooFew := consumers.Known && consumers.Value < minimum.Value && (ready.Value > 0 || !c.OnDemand)
	if !tooFew && !d.is(model.NoConsumers) {
		needsNone := ready.Is(0) && (!minimum.Known || c.OnDemand)
		return healthyIf(q.Stats.Depth().Known && (consumers.Known || needsNone) || minimum.Is(0))
	}
	f := q.Finding(model.NoConsumers)
	f.Value, f.Unit, f.Trend = float64(ready.Value), model.Messages, q.Trend(float64(ready.Value), readyOf)
	if d.is(model.NoConsumers) {
		f.Overdue, f.OwnClock = d.overdue, !tooFew
	}
	attached := "no consumers"
	if tooFew {
		attached = display.Plural(consumers.Value, "consumer") + " of the " + number(minimum.Value) + " it needs"
	} else if consumers.Value > 0 {
		attached = "consumers are back but have completed nothing yet"
	}
	f.Summary = attached + ", and " + messages(ready.Value) + " waiting"
	if ready.Is(0) && consumers.Is(0) && !tooFew {
		f.Summary = "no consumers, so its messages expire or are dropped"
	}
	switch {
	case q.Periodic && !tooFew && q.Workers.Poll:
		f.Cause = "Its " + q.Framework + " workers poll with basic.get, and have taken nothing within max_wait."
	case q.Periodic && !tooFew:
		f.Cause = "Its consumers come only now and then, and have not come within max_wait."
	case q.HadConsumers:
		f.Cause = "The consumers stopped, or lost their channel and did not subscribe again."
	default:
		f.Cause = "No consumer has been attached since Thumper began to watch."
	}
	f.Fix = "Start the consumers. If they are running, look in their logs for a closed channel."
	return breach(f)
}
