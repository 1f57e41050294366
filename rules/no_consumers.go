package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// noConsumers reports fewer consumers than the contract asks for or, if it
// names no number, none while messages wait.
func noConsumers(q *queue) verdict {
	c, least := q.Contract, q.Limits().Consumers
	if !least.Known && (!q.worked() || c.OnDemand || q.bestEffort()) {
		return ok
	}
	consumers, ready := q.consumers(), q.ready()
	switch {
	case consumers.Known && consumers.Value >= least.Or(1):
		return ok
	case ready.Is(0) && (!least.Known || c.OnDemand):
		return ok
	case !consumers.Known || !ready.Known:
		return unknown
	case !least.Known && q.completing: // someone polls it with basic.get
		return ok
	}
	f := q.finding(model.NoConsumers)
	f.Value, f.Unit, f.Trend = float64(ready.Value), model.Messages, q.trend(float64(ready.Value), readyOf)
	f.Summary = fmt.Sprintf("no consumers, and %s waiting", messages(ready.Value))
	if least.Known {
		f.Summary = fmt.Sprintf("%s of the %s it needs, and %s waiting",
			display.Plural(consumers.Value, "consumer"), number(least.Value), messages(ready.Value))
	}
	f.Cause = "The consumers stopped, or lost their channel and did not subscribe again."
	if !q.hadConsumers {
		f.Cause = "No consumer has been attached since Thumper began to watch."
	}
	f.Fix = "Start the consumers. If they are running, look in their logs for a closed channel."
	return breach(f)
}
