package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

const (
	// Messages loop if, in each of loopSteps parts of loopSpan, at least minRepeats come back, and more than
	// repeatFactor times the useful work. A consumer that restarts causes redeliveries in only one part.
	loopSpan     = time.Minute
	loopSteps    = 3
	minRepeats   = 3
	repeatFactor = 2
)

func mostlyRepeats(repeats, useful int64) bool {
	return repeats >= minRepeats && repeats > repeatFactor*useful
}

// redeliveryLoop reports messages that are requeued again and again.
func redeliveryLoop(q *window.Queue) verdict {
	switch {
	case !q.MustBeConsumed() || q.BestEffort() || q.Stats.Depth().Is(0):
		return healthy
	case !q.Stats.Counters.Known:
		return unknown
	}
	repeating := func(d window.Delta) bool { return mostlyRepeats(d.Redelivered, d.Completed) }
	loops := q.Sustained(loopSpan, loopSteps, repeating)
	if !loops.Value {
		return healthyIf(loops.Known)
	}
	d := q.DeltaOver(loopSpan)
	if d.Redelivered < minRepeats*q.Stats.Unacked.Value { // too few for the same messages to have come back repeatedly
		return healthy
	}
	f := q.Finding(model.RedeliveryLoop)
	f.Value, f.Unit = float64(d.Redelivered), model.Messages
	f.Summary = fmt.Sprintf("%s redeliveries in %s, and only %s completed",
		number(d.Redelivered), display.Duration(loopSpan), number(d.Completed))
	f.Cause = "A consumer requeues a message that it can never handle, or crashes on it."
	f.Fix = "Reject it without requeue so that it is dead-lettered. On a quorum queue, a delivery limit does that for you."
	return breach(f)
}
