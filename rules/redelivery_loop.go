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
	// loopAge is the likely age of a loop when it first shows in every part: it began within the first.
	loopAge = loopSpan - loopSpan/loopSteps/2
)

func mostlyRepeats(repeats, useful int64) bool {
	return repeats >= minRepeats && repeats > repeatFactor*useful
}

// redeliveryLoop reports messages that come back again and again: with nothing completed, or with little.
func redeliveryLoop(q *window.Queue) verdict {
	switch {
	case !q.MustBeConsumed() || q.Stats.Depth().Is(0):
		return clearlyHealthy
	case !q.Counted():
		return verdict{unknown: !q.BestEffort(), certain: true}
	}
	d, p := diagnose(q), &q.Progress
	if d.is(model.RedeliveryLoop) {
		f := stuckFinding(q, d)
		f.Summary = fmt.Sprintf("nothing completed for %s, and %s came back",
			display.Duration(p.Stuck), messages(p.Redelivered))
		return explainLoop(q, f)
	}
	repeating := func(f window.Flow) bool { return mostlyRepeats(f.Redelivered, f.Completed) }
	always, refuted := q.Sustained(loopSpan, loopSteps, repeating)
	if !always || q.BestEffort() {
		return verdict{certain: refuted || q.BestEffort()}
	}
	flow := q.Flow(loopSpan)
	if flow.Redelivered < minRepeats*q.Stats.Unacked.Value { // too few for the same messages to have come back repeatedly
		return healthy
	}
	f := q.Finding(model.RedeliveryLoop)
	f.Value, f.Unit = float64(flow.Redelivered), model.Messages
	f.LastedFor(q.Window.Now, loopAge)
	f.Summary = fmt.Sprintf("%s redeliveries in %s, and only %s completed",
		number(flow.Redelivered), display.Duration(loopSpan), number(flow.Completed))
	return explainLoop(q, f)
}

const minSweepsPerCycle = 4

func explainLoop(q *window.Queue, f model.Finding) verdict {
	p := &q.Progress
	f.Cause = "A consumer requeues a message that it can never handle, or crashes on it."
	f.Fix = "Reject it without requeue so that it is dead-lettered. On a quorum queue, a delivery limit does that for you."
	if q.Window.Snapshot.Broker.Version.AtLeast(4, 3) {
		f.Fix = "Reject it without requeue so that it is dead-lettered. A quorum queue's delivery limit does that for you " +
			"only if the consumer requeues with basic.reject: basic.nack, which Spring uses, does not count toward it."
	}
	if p.Cycles > 0 && !q.Stats.Counters.Value.MostlyGets() {
		// Sweeps cannot measure a period that is close to their own. They then see fewer returns than redeliveries.
		often, period := "again and again", p.CycleTime/time.Duration(p.Cycles)
		if period >= minSweepsPerCycle*q.Window.Sweep.Period && p.Rounds <= 2*(p.Cycles+1) {
			often = "about every " + display.Duration(period)
		}
		f.Cause = "A crash loop: the consumer reconnects " + often + " and acks nothing."
		f.Fix = "Look at why the consumer exits. If one message causes it, reject that without requeue."
	} else if p.Stuck >= loopSpan {
		f.Cause = "Every delivery is failing. " + f.Cause
	}
	return breach(f)
}
