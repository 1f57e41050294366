package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

const (
	// A queue must have grown in each of the last growthMinutes. A burst is shorter.
	growthMinutes = 5
	growthSpan    = growthMinutes * time.Minute
	// forecastSpan is how soon a limit must be reached for that to be a finding.
	forecastSpan      = 15 * time.Minute
	forecastPrecision = 10 * time.Second
)

// fallingBehind reports steady growth, while consumers work, that will soon cross a limit.
func fallingBehind(q *window.Queue) verdict {
	c, length := q.Contract, q.Effective.MaxLength
	limited := c.MaxWait > 0 || c.MaxReady.Known || length.Known && !q.BestEffort()
	switch {
	case !limited || !q.MustBeConsumed() || q.Stats.Ready.Is(0) || q.Stats.Consumers.Is(0):
		return clearlyHealthy
	case !q.Counted():
		return unknown
	}
	growing := func(f window.Flow) bool { return f.ReadyGrowth > 0 && f.Completed > 0 }
	always, refuted := q.Sustained(growthSpan, growthMinutes, growing)
	if !always {
		return verdict{certain: refuted}
	}
	soonest, limit := forecastSpan, ""
	forecast := func(name string, left, growth float64) {
		if left > 0 && growth > 0 && left/growth*growthSpan.Seconds() < soonest.Seconds() {
			soonest, limit = time.Duration(left/growth*float64(growthSpan)), name
		}
	}
	flow := q.Flow(growthSpan)
	ready, growth := q.Stats.Ready.Value, flow.ReadyGrowth
	// Rare samples of short bursts can look like growth, but not by more than is completed between two samples.
	if float64(growth) <= float64(flow.Completed)*float64(q.Window.Slack())/float64(growthSpan) {
		return healthy
	}
	if c.MaxReady.Known {
		forecast("max_ready of "+number(c.MaxReady.Value), float64(c.MaxReady.Value-ready), float64(growth))
	}
	if length.Known {
		forecast("its length limit of "+number(length.Value), float64(length.Value-ready), float64(growth))
	}
	if c.MaxWait > 0 && !q.Wait.AtLeast() {
		waited, before := float64(q.Latest.Wait), float64(q.Ago(growthSpan).Wait)
		forecast("max_wait of "+display.Duration(c.MaxWait), c.MaxWait.Seconds()-waited, waited-before)
	}
	if limit == "" {
		return healthy
	}
	f := q.Finding(model.FallingBehind)
	f.LastedFor(q.Window.Now, growthSpan)
	capAtWarning(&f) // no limit has been crossed yet
	f.Value, f.Unit, f.Trend = float64(ready), model.Messages, q.Trend(float64(ready), readyOf)
	f.Summary = fmt.Sprintf("%s ready and growing by %s; it will cross %s in about %s",
		messages(ready), perSecond(growth, growthSpan), limit, display.Duration(soonest.Round(forecastPrecision)))
	f.Cause, f.Fix = explainBacklog(q)
	return breach(f)
}
