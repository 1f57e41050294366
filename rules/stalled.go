package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// stalled reports that consumers have had work for too long and finished none.
// Depth alone proves nothing: a batch queue is deep and healthy.
func stalled(q *window.Queue) verdict {
	limit, s := q.Contract.MaxProcessing, &q.Stats
	switch {
	case limit == 0 || !q.MustBeConsumed() || s.Depth().Is(0) || s.Consumers.Is(0):
		return healthy
	case !s.Counters.Known || !s.Consumers.Known || q.UncountedConsumers:
		return unknown
	case q.Stall.Length <= limit:
		return stalledChannel(q)
	case q.Stall.Rejecting > 0:
		return unknown
	case len(redeliveryLoop(q).breaches) > 0 && !q.Contract.Disable.Has(model.RedeliveryLoop):
		return healthy // that rule is more specific
	}
	summary := fmt.Sprintf("nothing completed for %s, with %s attached, %s unacknowledged and %s ready",
		display.Duration(q.Stall.Length), display.Plural(s.Consumers.Value, "consumer"),
		number(s.Unacked.Value), number(s.Ready.Value))
	if len(q.Channels()) > 0 {
		summary += "; channel " + channelNames(q.Channels())
	}
	return stallBreach(q, q.Stall.Length, summary)
}

// stalledChannel finds one consumer that hangs while the others continue to work.
func stalledChannel(q *window.Queue) verdict {
	hung := q.HoldingChannels(q.Contract.MaxProcessing)
	switch {
	case len(hung) == 0 || q.Stats.Unacked.Is(0):
		return healthy
	case !q.Window.TopologySource.Up || q.Window.Clients == nil || hung[0].Stale:
		return unknown
	}
	var held int64
	for _, c := range hung {
		held += c.Unacked
	}
	return stallBreach(q, hung[0].Holding, fmt.Sprintf("channel %s holds %s and has settled none for %s",
		channelNames(hung), messages(held), display.Duration(hung[0].Holding)))
}

func stallBreach(q *window.Queue, length time.Duration, summary string) verdict {
	f := durationFinding(q, model.Stalled, length, q.Contract.MaxProcessing)
	f.Summary = summary
	f.Cause = "A consumer hangs in its handler: a deadlock, a call with no timeout, or a code path that never acks."
	f.Fix = "Take a thread dump of the consumer, then restart it; the broker requeues what it held. " +
		"If jobs take this long, raise max_processing."
	f.Command = rabbitmqctl(q, "list_consumers", "queue_name channel_pid consumer_tag prefetch_count")
	return breach(f)
}
