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

// explainBacklog says why messages are waiting, from the traffic of the last minute.
func explainBacklog(q *window.Queue) (cause, fix string) {
	consumers, span := q.Consumers(), min(q.HistoryLength(), time.Minute)
	if consumers.Is(0) {
		return "No consumer is attached.", "Start the consumers, or find out why they disconnected."
	}
	if !q.Latest.Counted || !consumers.Known || span <= 0 {
		return "Messages arrive faster than they are consumed.",
			"Check that the consumers are healthy, and add more if they are."
	}
	d, attached := q.DeltaOver(span), display.Plural(consumers.Value, "consumer")
	if d.Completed == 0 {
		return fmt.Sprintf("With %s attached, nothing has completed in %s.", attached, display.Duration(span)),
			"Look at the consumers' logs, and at what they depend on."
	}
	cause = fmt.Sprintf("Messages come in at %s and complete at %s, with %s.",
		perSecond(d.Published, span), perSecond(d.Completed, span), attached)
	if d.Ready >= 0 {
		return cause, "Add consumers, or find what has slowed them."
	}
	left := display.Duration(time.Duration(float64(span) * float64(q.Latest.Ready) / float64(-d.Ready)))
	return cause, "It is draining, and will be empty in about " + left + ". Add consumers if that is too late."
}
