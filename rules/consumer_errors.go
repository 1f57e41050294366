package rules

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// minFailures, together with window.MinTraffic, keeps one error in two messages from being an incident.
const minFailures = 5

// consumerErrors reports that an app fails too large a share of a queue's messages.
func consumerErrors(q *window.Queue) verdict {
	if q.Role == model.DeadLetterRole {
		return clearlyHealthy
	}
	failed := func(c model.Consuming) float64 { return c.Failed }
	return overRatio(q, model.ConsumerErrors, q.Contract.MaxErrorRatio, failed, func(f *model.Finding, c model.Consuming) {
		f.Summary = f.Part + " failed " + f.Summary
		f.Cause = "Its handler returns errors, panics or rejects."
		withoutClass := c.Failed
		for _, n := range c.Classes {
			withoutClass -= n
		}
		var highest float64
		for _, class := range slices.Sorted(maps.Keys(c.Classes)) {
			if c.Classes[class] > highest && c.Classes[class] >= withoutClass {
				highest = c.Classes[class]
				f.Cause = fmt.Sprintf("The most common error is %s (%s).", class, number(int64(highest)))
			}
		}
		f.Fix = "Look at its logs, its last deployment, and what it depends on."
	})
}

// overRatio compares a share of each app's deliveries with a limit. A finding has
// the app's name as its Part and the numbers as its Summary, and explain completes it.
func overRatio(q *window.Queue, rule model.Rule, limit model.Maybe[float64], count func(model.Consuming) float64,
	explain func(*model.Finding, model.Consuming),
) verdict {
	if !limit.Known {
		return clearlyHealthy
	}
	return eachApp(q, func(a *window.App, c *window.Consumption) verdict {
		sum, span := c.Sum(q.Window.Now)
		n := count(sum)
		if n <= limit.Value*sum.Handled || sum.Handled == 0 {
			return healthy
		}
		if sum.Handled < window.MinTraffic || n < minFailures {
			return healthy
		}
		f := q.Finding(rule)
		f.Part, f.Value, f.Limit, f.Unit = a.Name, min(n/sum.Handled, 1), limit, model.Ratio
		f.Summary = fmt.Sprintf("%s of %s in %s (%s, limit %s)", number(int64(math.Round(n))),
			messages(int64(sum.Handled)), display.Duration(span),
			display.Value(f.Unit, f.Value), display.Value(f.Unit, limit.Value))
		explain(&f, sum)
		return breach(f)
	})
}
