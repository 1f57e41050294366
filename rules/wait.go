package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// wait reports that the oldest ready message has waited too long.
func wait(q *window.Queue) verdict {
	limit, age := q.Contract.MaxWait, q.Wait.Value
	switch {
	case limit == 0 || !q.MustBeConsumed():
		return healthy
	case age <= limit:
		return healthyIf(q.Wait.Known && !q.Wait.AtLeast)
	case age-q.Wait.Margin <= limit:
		return unknown
	}
	f := durationFinding(q, model.Wait, age, limit)
	f.Trend = q.Trend(f.Value, func(s model.Sample) float32 { return s.Wait })
	waited := display.Duration(age)
	if q.Wait.AtLeast {
		waited = "at least " + waited
	}
	f.Summary = fmt.Sprintf("the oldest of %s has waited %s, over the limit of %s",
		display.Plural(q.Stats.Ready.Value, "ready message"), waited, display.Duration(limit))
	f.Cause, f.Fix = explainBacklog(q)
	return breach(f)
}
