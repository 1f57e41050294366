package rules

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// silentPublisher reports that nothing has been published for max_silence.
func silentPublisher(q *window.Queue) verdict {
	limit := q.Contract.MaxSilence
	switch {
	case limit == 0 || q.Role == model.RetryRole || q.Role == model.DeadLetterRole:
		return healthy
	case !q.Counted() || q.Silent <= limit:
		return healthyIf(q.Counted())
	case q.ArrivalsUnseen():
		return unknown
	}
	f := durationFinding(q, model.SilentPublisher, q.Silent, limit)
	f.Summary = "nothing published for " + display.Duration(q.Silent) + ", over the limit of " + display.Duration(limit)
	f.Cause = "The publisher has stopped, is blocked, or uses a key that no longer routes to this queue."
	f.Fix = "Check that the publisher is running, and that its exchange and key match this queue's bindings."
	f.Command = rabbitmqctl(q, "list_bindings", "source_name routing_key destination_name")
	return breach(f)
}
