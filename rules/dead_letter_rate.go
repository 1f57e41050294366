package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// deadLetterRate judges the arrivals in dlq by the rate or the share in the contract of q.
// q is the DLQ itself, or a queue that shares it.
func deadLetterRate(q, dlq *window.Queue, deaths []model.Deaths) verdict {
	limit := q.Contract.MaxDeadLetters
	a, ok := dlq.ArrivalRate(q)
	switch {
	case !ok || !dlq.Stats.Depth().Known:
		return unknown
	case a.Count <= a.Allowed:
		return verdict{unknown: a.Hidden, certain: a.AllHeld, input: &a.Validity, lookback: a.Span}
	case limit.Share.Known && !a.FinishedKnown:
		return unknown
	}
	f := deadLetterFinding(q, dlq, a.Count, a.Allowed)
	f.Span = a.Span
	f.Summary = fmt.Sprintf("%s reached %s in the last %s", display.Plural(a.Count, "dead letter"), dlq.ID.Name,
		display.Duration(a.Span))
	if limit.Share.Known {
		f.Summary += fmt.Sprintf(", which is %s of %s", display.Percent(float64(a.Count)/float64(a.Finished)),
			display.Plural(a.Finished, "finished message"))
		f.For = 2 * q.Window.Lag() // the counters can show a burst's completed messages later than its dead letters
	}
	f.Summary += "; the limit is " + display.DeadLetterLimit(limit)
	if window.CountDeaths(deaths) > 0 { // they count from when the DLQ was last empty, so they are of another period
		list, cause, ids := describeDeaths(deaths)
		f.Cause, f.MessageIDs = "Since the queue was last empty: "+list+". "+cause, ids
	}
	if q == dlq {
		explainUnroutable(&f, dlq, deaths)
	}
	return verdict{breaches: []model.Finding{f}, certain: true}
}
