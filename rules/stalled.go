package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// stalled reports that consumers have had work for too long and finished none.
// Depth alone proves nothing: a batch queue is deep and healthy.
func stalled(q *queue) verdict {
	limit := q.Contract.MaxProcessing
	switch {
	case limit == 0 || !q.worked() || q.stats.Depth().Is(0) || q.stats.Consumers.Is(0):
		return ok
	case !q.stats.Counters.Known || !q.stats.Consumers.Known || q.uncounted:
		return unknown
	case q.stall.length <= limit:
		return stalledChannel(q, limit)
	case q.stall.rejecting > 0:
		return unknown
	case len(redeliveryLoop(q).breaches) > 0 && !q.Contract.Disable.Has(model.RedeliveryLoop):
		return ok // that rule says more
	}
	f := q.stallFinding(q.stall.length, limit)
	f.Summary = fmt.Sprintf("nothing completed for %s, with %s attached, %s unacknowledged and %s ready",
		display.Duration(q.stall.length), display.Plural(q.stats.Consumers.Value, "consumer"), number(q.stats.Unacked.Value), number(q.stats.Ready.Value))
	if q.attached != nil && len(q.attached.channels) > 0 {
		f.Summary += "; channel " + channelNames(q.attached.channels)
	}
	return breach(f)
}

// stalledChannel finds one consumer that hangs while the others keep the queue moving.
func stalledChannel(q *queue, limit time.Duration) verdict {
	hung := slices.DeleteFunc(q.holdingChannels(), func(c *channel) bool { return c.holding <= limit })
	switch {
	case len(hung) == 0 || q.stats.Unacked.Is(0):
		return ok
	case !q.w.up(topologyID) || q.w.clients == nil || hung[0].unseen:
		return unknown
	}
	var held int64
	for _, c := range hung {
		held += c.unacked
	}
	f := q.stallFinding(hung[0].holding, limit)
	f.Summary = fmt.Sprintf("channel %s holds %s and has settled none for %s", channelNames(hung), messages(held), display.Duration(hung[0].holding))
	return breach(f)
}

func (q *queue) stallFinding(length, limit time.Duration) model.Finding {
	f := q.timing(model.Stalled, length, limit)
	f.Cause = "A consumer hangs in its handler: a deadlock, a call with no time-out, or a path that never acks."
	f.Fix = "Take a thread dump of the consumer, then restart it; the broker requeues what it held. If jobs take this long, raise max_processing."
	f.Command = q.ctl("list_consumers", "queue_name channel_pid consumer_tag prefetch_count")
	return f
}

// stall times how long consumers have had work and finished none.
type stall struct {
	length time.Duration
	// settled is how many first deliveries had left the consumers when it began.
	settled int64
	// rejecting is how long more than that have seemed to have left, with no ack.
	rejecting time.Duration
	running   bool
}

// counterLag is how far the broker's counters can be out of step with its depths.
const counterLag = 12 * time.Second

// observeStall counts a reject as progress too. Rejects have no counter, so they
// show only as deliveries that are no longer held; since that is also how
// counters that run ahead of depths look, it must last before it is believed.
func (q *queue) observeStall(watched time.Duration) {
	s, c := &q.stall, q.stats.Counters.Value
	settled := c.Delivered - c.Redelivered - q.stats.Unacked.Value
	switch {
	case q.completing || q.stats.Depth().Is(0):
		*s = stall{}
	case q.stats.Consumers.Or(0) == 0 || q.uncounted:
		s.running = false
	case !s.running:
		s.running, s.settled, s.rejecting = true, settled, 0
	case settled <= s.settled:
		s.length, s.rejecting = s.length+watched, 0
	default:
		s.rejecting += max(watched, 1)
		if s.rejecting >= min(counterLag, q.Contract.MaxProcessing) {
			*s = stall{running: true, settled: settled}
		}
	}
}
