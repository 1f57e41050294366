package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// wait reports that the oldest ready message has waited too long.
func wait(q *window.Queue) verdict {
	limit, age := q.Contract.MaxWait, q.Wait.Min
	switch {
	case limit > 0 && q.Role == model.RetryRole && !q.NeedsConsumers() && !q.HoldsMessages():
		return retryWait(q)
	case limit == 0 || !q.MustBeConsumed():
		return healthy
	}
	slack := q.Window.Slack()
	if !q.Wait.Known || age <= limit+slack {
		return healthyIf(q.Wait.Known && q.Wait.Max <= limit+slack)
	}
	f := durationFinding(q, model.Wait, age, limit)
	f.Trend, f.Overdue = q.Trend(f.Value, func(s model.Sample) float32 { return s.Wait }), age-limit-slack
	waited := display.Duration(age)
	if q.Wait.AtLeast() {
		waited = "at least " + waited
	}
	oldest := display.Plural(q.Stats.Ready.Value, "ready message")
	if q.Progress.Looping(q.Window.Now) {
		oldest = messages(q.Stats.Depth().Value)
	}
	f.Summary = fmt.Sprintf("the oldest of %s has waited %s, over the limit of %s", oldest, waited,
		display.Duration(limit))
	f.Cause, f.Fix = explainBacklog(q)
	return breach(f)
}

// retryWait reports a retry queue that only grows. Messages expire only at its head, so
// one with a long TTL of its own holds up all behind it. A TTL on the queue bounds that.
func retryWait(q *window.Queue) verdict {
	limit, stuck, depth := q.Contract.MaxWait, q.Progress.Stuck, q.Stats.Depth()
	if q.Effective.MessageTTL.Known || depth.Known && (stuck <= limit || depth.Value <= 1) {
		return healthy
	} else if !depth.Known {
		return unknown
	}
	f := durationFinding(q, model.Wait, stuck, limit)
	capAtWarning(&f)
	f.Summary = fmt.Sprintf("%s holds %s, and none has left for %s", q.ID.Name, messages(depth.Value),
		display.Duration(stuck))
	f.Cause = "Messages expire only at the head of a queue, so one with a long TTL holds up all behind it."
	f.Fix = "Use one retry queue for each delay, with the TTL on the queue. If such delays are intended, raise max_wait."
	return breach(f)
}
