package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// loopSpan is how long work must go round, in each third of it, to be a loop.
// A consumer that restarts causes one wave of redeliveries, not three.
const loopSpan = time.Minute

// redeliveryLoop reports messages that are requeued again and again.
func redeliveryLoop(q *queue) verdict {
	switch {
	case !q.worked() || q.bestEffort() || q.stats.Depth().Is(0):
		return ok
	case !q.stats.Counters.Known:
		return unknown
	}
	c, looping := q.sustained(loopSpan, 3, func(c change) bool { return c.redelivered >= 3 && c.redelivered > 2*c.completed })
	if !looping.Value || c.redelivered < 3*q.stats.Unacked.Value {
		return verdict{unknown: !looping.Known}
	}
	f := q.finding(model.RedeliveryLoop)
	f.Value, f.Unit = float64(c.redelivered), model.Messages
	f.Summary = fmt.Sprintf("%s redeliveries in %s, against %s completed", number(c.redelivered), display.Duration(loopSpan), number(c.completed))
	f.Cause = "A consumer requeues a message that it can never handle, or crashes on it."
	f.Fix = "Reject it without requeue so that it is dead-lettered. On a quorum queue, a delivery limit does that for you."
	return breach(f)
}
