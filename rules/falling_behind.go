package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	// growthSpan is how long a queue must have grown, minute after minute; a burst is shorter.
	growthSpan = 5 * time.Minute
	// horizon is how soon it must cross a limit for that to be worth telling.
	horizon = 15 * time.Minute
)

// fallingBehind reports steady growth, while consumers work, that will soon cross a limit.
func fallingBehind(q *queue) verdict {
	c := q.Contract
	switch {
	case !q.worked() || c.MaxWait == 0 && !c.MaxReady.Known && (q.bestEffort() || !q.Effective.MaxLength.Known):
		return ok
	case q.stats.Ready.Is(0) || q.stats.Consumers.Is(0):
		return ok
	case !q.stats.Counters.Known:
		return unknown
	}
	grown, growing := q.sustained(growthSpan, 5, func(c change) bool { return c.ready > 0 && c.completed > 0 })
	if !growing.Value {
		return verdict{unknown: !growing.Known}
	}
	soonest, limit := horizon, ""
	consider := func(name string, left, growth float64) {
		if left > 0 && growth > 0 && left/growth*growthSpan.Seconds() < soonest.Seconds() {
			soonest, limit = time.Duration(left/growth*float64(growthSpan)), name
		}
	}
	ready := q.stats.Ready.Value
	if c.MaxReady.Known {
		consider("max_ready of "+number(c.MaxReady.Value), float64(c.MaxReady.Value-ready), float64(grown.ready))
	}
	if length := q.Effective.MaxLength; length.Known {
		consider("its length limit of "+number(length.Value), float64(length.Value-ready), float64(grown.ready))
	}
	if from, _ := q.history.at(q.latest.At - growthSpan.Milliseconds()); c.MaxWait > 0 && !q.wait.atLeast {
		consider("max_wait of "+display.Duration(c.MaxWait), c.MaxWait.Seconds()-float64(q.latest.Wait), float64(q.latest.Wait-from.Wait))
	}
	if limit == "" {
		return ok
	}
	f := q.finding(model.FallingBehind)
	f.Severity = atMost(f.Severity, model.Warning) // nothing has been broken yet
	f.Value, f.Unit, f.Trend = float64(ready), model.Messages, q.trend(float64(ready), readyOf)
	f.Summary = fmt.Sprintf("%s ready and growing by %s; it will cross %s in about %s",
		messages(ready), perSecond(grown.ready, growthSpan), limit, display.Duration(soonest.Round(10*time.Second)))
	f.Cause, f.Fix = q.whyBehind()
	return breach(f)
}
