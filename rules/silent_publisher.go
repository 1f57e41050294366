package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// silentPublisher reports that nothing has been published for max_silence.
func silentPublisher(q *queue) verdict {
	limit := q.Contract.MaxSilence
	switch {
	case limit == 0 || q.Role == model.RetryRole || q.Role == model.DeadLetterRole:
		return ok
	case !q.stats.Counters.Known:
		return unknown
	case q.silent <= limit:
		return ok
	}
	f := q.timing(model.SilentPublisher, q.silent, limit)
	f.Summary = fmt.Sprintf("nothing published for %s, over the limit of %s", display.Duration(q.silent), display.Duration(limit))
	f.Cause = "The publisher has stopped, is blocked, or uses a key that no longer leads here."
	f.Fix = "Check that the publisher runs, and that its exchange and key match this queue's bindings."
	f.Command = q.ctl("list_bindings", "source_name routing_key destination_name")
	return breach(f)
}
