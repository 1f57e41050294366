package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// backlog reports more ready messages than the contract allows.
func backlog(q *window.Queue) verdict {
	limit, ready := q.Limits().Ready, q.Ready()
	if !limit.Known || ready.Value <= limit.Value {
		return healthyIf(ready.Known || !limit.Known)
	}
	f := countFinding(q, model.Backlog, ready.Value, limit.Value)
	f.Trend = q.Trend(f.Value, readyOf)
	f.Summary = fmt.Sprintf("%s ready, over the limit of %s", messages(ready.Value), number(limit.Value))
	f.Cause, f.Fix = explainBacklog(q)
	return breach(f)
}

// minDrainShare is the part of its completions by which a queue must shrink to count as draining.
// Less than that comes and goes with the lag of the statistics.
const minDrainShare = 0.1

// explainBacklog says why messages are waiting, from the flow of the last minute.
func explainBacklog(q *window.Queue) (cause, fix string) {
	consumers, flow := q.Consumers(), q.LastMinute()
	switch {
	case q.Progress.Looping(q.Window.Now):
		return "Every delivery is failing, and the messages come back.", "Look at the consumers' logs."
	case !q.Progress.Returned.IsZero() && q.Progress.Delivered > 0 && q.Progress.Stuck > q.Window.Lag():
		return "Consumers have been away, and have completed nothing since.", "Look at the consumers' logs."
	case consumers.Is(0):
		return "No consumer is attached.", "Start the consumers, or find out why they disconnected."
	case q.Uncounted && q.Progress.Stuck > time.Minute:
		return "There is no sign that the consumers complete anything.", "Look at the consumers' logs."
	case !q.Counted() || q.Uncounted || !consumers.Known || flow.Span <= 0:
		return "Messages arrive faster than they are consumed.",
			"Check that the consumers are healthy, and add more if they are."
	}
	span, attached := flow.Span, display.Plural(consumers.Value, "consumer")
	if flow.Completed == 0 {
		return fmt.Sprintf("With %s attached, nothing has completed in %s.", attached, display.Duration(span)),
			"Look at the consumers' logs, and at what they depend on."
	}
	cause = fmt.Sprintf("Messages come in at %s and complete at %s, with %s.",
		perSecond(flow.Published, span), perSecond(flow.Completed, span), attached)
	draining := flow.Completed > flow.Published && float64(-flow.ReadyGrowth) > minDrainShare*float64(flow.Completed)
	if length := q.Effective.MaxLength; !draining && flow.Unfinished() > 0 && nearLimit(q.Ready().Value, length.Value) {
		return cause + " The queue is full, so the rest is " + overflowResult(q) + ".",
			"Add consumers, or raise its length limit."
	}
	if !draining {
		return cause, "Add consumers, or find what has slowed them."
	}
	left := display.Duration(time.Duration(float64(span) * float64(q.Latest.Ready) / float64(-flow.ReadyGrowth)))
	return cause, "It is draining, and will be empty in about " + left + ". Add consumers if that is too late."
}

func overflowResult(q *window.Queue) string {
	if q.RejectsWhenFull() {
		return "refused"
	} else if q.Effective.DeadLetterExchange.Known {
		return "dead-lettered"
	}
	return "dropped"
}
