package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

const (
	// Retry queues are emptying if they hold less than emptyingShare of what they held loopSpan ago.
	emptyingShare = 0.9
	// A queue's work succeeds if it completes at least successShare of its deliveries.
	successShare = 0.5
)

// retryStorm reports that most of a queue's work comes back from its retry queues, and that they are not emptying.
func retryStorm(q *window.Queue) verdict {
	switch {
	case len(q.RetryQueues) == 0 || q.BestEffort():
		return healthy
	case !q.Stats.Counters.Known:
		return unknown
	}
	// A retry comes back by dead-lettering, so it arrives without a publish.
	retried := func(d window.Delta) int64 { return d.Delivered + d.Ready - d.Published }
	storm := q.Sustained(loopSpan, loopSteps, func(d window.Delta) bool { return mostlyRepeats(retried(d), d.Published) })
	if !storm.Value {
		return healthyIf(storm.Known)
	}
	d := q.DeltaOver(loopSpan)
	if q.Stats.Counters.Value.Published == 0 && float64(d.Completed) >= successShare*float64(d.Delivered) {
		return healthy // all its work comes through a delay queue, and succeeds
	}
	var waiting, waitingBefore int64
	for _, id := range q.RetryQueues {
		if retry := q.Window.Queue(id); retry != nil {
			if !retry.Stats.Depth().Known {
				return unknown
			}
			waiting += retry.Stats.Depth().Value
			waitingBefore += int64(depthOf(retry.Ago(loopSpan))) // this is 0 for a new queue
		}
	}
	if waiting == 0 || float64(waiting) < emptyingShare*float64(waitingBefore) {
		return healthy
	}
	f := q.Finding(model.RetryStorm)
	f.Value, f.Unit = float64(retried(d)), model.Messages
	f.Summary = fmt.Sprintf("%s came back for another try in %s, compared with %s new; %s more are waiting to retry",
		messages(retried(d)), display.Duration(loopSpan), number(d.Published), number(waiting))
	f.Cause = "Something that the consumers depend on is failing, or their retries have no limit."
	f.Fix = "Find the failure in the consumers' logs. Count the attempts, and send a message to the DLQ after the last."
	return breach(f)
}
