package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// retryStorm reports that most of a queue's work comes back from its retry
// queues, and that they are not emptying.
func retryStorm(q *queue) verdict {
	switch {
	case len(q.RetryQueues) == 0 || q.bestEffort():
		return ok
	case !q.stats.Counters.Known:
		return unknown
	}
	// What comes back is dead-lettered in, so it arrives without a publish.
	returned := func(c change) int64 { return c.delivered + c.ready - c.published }
	c, storming := q.sustained(loopSpan, 3, func(c change) bool { return returned(c) >= 3 && returned(c) > 2*c.published })
	if !storming.Value {
		return verdict{unknown: !storming.Known}
	}
	if q.counters.published.total == 0 && 2*c.completed >= c.delivered {
		return ok // nothing was ever published to it and its work completes: a delay queue is its way in
	}
	var waiting, waitingBefore int64
	for _, id := range q.RetryQueues {
		if retry := q.w.queues[id]; retry != nil {
			if !retry.stats.Depth().Known {
				return unknown
			}
			before, _ := retry.history.at(q.latest.At - loopSpan.Milliseconds()) // a new queue held nothing
			waiting, waitingBefore = waiting+retry.stats.Depth().Value, waitingBefore+int64(depthOf(before))
		}
	}
	if waiting == 0 || 10*waiting < 9*waitingBefore {
		return ok
	}
	f := q.finding(model.RetryStorm)
	f.Value, f.Unit = float64(returned(c)), model.Messages
	f.Summary = fmt.Sprintf("%s came back for another try in %s, against %s new; %s more are on their way",
		messages(returned(c)), display.Duration(loopSpan), number(c.published), number(waiting))
	f.Cause = "Something that the consumers depend on is failing, or their retries have no limit."
	f.Fix = "Find the failure in the consumers' logs. Count the attempts, and send a message to the DLQ after the last."
	return breach(f)
}
