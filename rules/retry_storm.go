package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// A queue's work succeeds if it completes at least successShare of its deliveries.
const successShare = 0.5

// retried counts what came back from retry queues. It comes by dead-lettering, so it arrives without a publish.
func retried(f window.Flow) int64 { return f.Delivered + f.ReadyGrowth - f.Published }

// retryStorm reports that most of a queue's work comes back from its retry queues, and fails again.
// Work that comes through a delay queue also arrives without a publish, but it is completed.
func retryStorm(q *window.Queue) verdict {
	switch {
	case len(q.RetryQueues) == 0 || q.BestEffort():
		return clearlyHealthy
	case !q.Counted():
		return unknown
	}
	always, refuted := q.Sustained(loopSpan, loopSteps, func(f window.Flow) bool {
		return retried(f) > repeatFactor*f.Published && float64(f.Completed) < successShare*float64(f.Delivered)
	})
	flow := q.Flow(loopSpan)
	if !always || retried(flow) < minRepeats*loopSteps {
		return verdict{certain: refuted}
	}
	var waiting int64
	for _, id := range q.RetryQueues {
		if retry := q.Window.Queue(id); retry != nil {
			waiting += retry.Stats.Depth().Value
		}
	}
	f := q.Finding(model.RetryStorm)
	f.Value, f.Unit = float64(retried(flow)), model.Messages
	f.LastedFor(q.Window.Now, loopAge)
	f.Summary = fmt.Sprintf("%s came back for another try in %s, compared with %s new; %s more are waiting to retry",
		messages(retried(flow)), display.Duration(loopSpan), number(flow.Published), number(waiting))
	f.Cause = "Something that the consumers depend on is failing, or their retries have no limit."
	f.Fix = "Find the failure in the consumers' logs. Count the attempts, and send a message to the DLQ after the last."
	return breach(f)
}
