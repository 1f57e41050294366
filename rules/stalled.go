package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// stalled reports that a queue has had work for too long and completed none.
// Depth alone proves nothing: a batch queue is deep and healthy.
func stalled(q *window.Queue) verdict {
	limit, s, d := q.Contract.MaxProcessing, &q.Stats, diagnose(q)
	switch {
	case limit == 0 || !q.MustBeConsumed() || d.found && !d.is(model.Stalled),
		!d.found && (s.Depth().Is(0) || q.OnlyHoldsDelayed()):
		return healthy
	case !q.Counted() || !q.Consumers().Known:
		return healthyIf(q.Consumers().Is(0) && s.Unacked.Is(0))
	case !d.found && q.Progress.Stuck > limit && !q.StallProven():
		return unknown
	case !d.found:
		return stalledPart(q)
	}
	f, stuck := stuckFinding(q, d), display.Duration(max(q.Progress.Stuck, q.Failing()))
	f.Summary = fmt.Sprintf("nothing completed for %s, with %s attached",
		stuck, display.Plural(q.Consumers().Value, "consumer"))
	if !s.Depth().Is(0) { // the work of a queue whose consumers reject it can be in a retry queue
		f.Summary += fmt.Sprintf(", %s unacknowledged and %s ready", number(s.Unacked.Value), number(s.Ready.Value))
	}
	if len(q.Channels()) > 0 {
		f.Summary += "; " + nameChannels(q.Window, &f, q.Channels())
	}
	explainHang(q, &f, q.Channels())
	if q.Uncounted {
		f.Summary = fmt.Sprintf("the depth has not fallen for %s, with %s unacknowledged and %s ready",
			stuck, number(s.Unacked.Value), number(s.Ready.Value))
		f.Cause += " This rests on the depth alone: the broker does not count what these consumers do."
	} else if q.Rejecting() {
		f.Cause, f.Command = "Every delivery is failing: the consumers reject all that they get.", ""
		f.Fix = "Look at the consumers' logs, their last deployment, and what they depend on."
	}
	return breach(f)
}

// stalledPart finds work that is stuck while other work is completed.
func stalledPart(q *window.Queue) verdict {
	limit := q.Contract.MaxProcessing
	hung := q.HoldingChannels(limit + q.Window.Slack())
	switch {
	case q.Stats.Unacked.Is(0):
		return healthy
	case len(hung) == 0:
		return neverAcked(q)
	case !q.Window.TopologySource.Up || q.Window.Clients == nil || hung[0].Stale:
		return unknown
	}
	var held int64
	for _, c := range hung {
		held += c.Unacked
	}
	f := durationFinding(q, model.Stalled, hung[0].Holding, limit)
	f.Summary = fmt.Sprintf("a consumer holds %s and has settled none for %s",
		messages(held), display.Duration(hung[0].Holding))
	if len(hung) > 1 {
		f.Summary = fmt.Sprintf("%d consumers hold %s and have settled none for up to %s",
			len(hung), messages(held), display.Duration(hung[0].Holding))
	}
	f.Summary += "; " + nameChannels(q.Window, &f, hung)
	explainHang(q, &f, hung)
	return breach(f)
}

// minShrink is how far the depth must fall to be more than the messages that happened to be in progress.
const minShrink = 2

// neverAcked finds consumers that keep up with the queue, but leave some messages unacknowledged. That is
// proven once they hold more messages than they were given in max_processing. A backlog in the
// consumers' prefetch is different: it has messages waiting behind it, or it shrinks.
func neverAcked(q *window.Queue) verdict {
	span := q.Contract.MaxProcessing + q.Window.Lag()
	if q.Stats.Ready.Value > 0 || q.Progress.Stuck > q.Window.Lag() || q.Uncounted {
		return healthy
	}
	flow := q.Flow(span)
	outlasting := q.Stats.Unacked.Value - flow.Delivered
	shrinking := -flow.Growth > max(flow.Completed/10, minShrink)
	switch {
	case outlasting <= 0 || shrinking:
		return healthy
	case flow.Span < span:
		return unknown
	case flow.Completed == 0: // the progress clock judges this
		return healthy
	}
	f := durationFinding(q, model.Stalled, q.Contract.MaxProcessing, q.Contract.MaxProcessing)
	f.Summary = fmt.Sprintf("at least %s of the %s unacknowledged messages have been held for over %s",
		number(outlasting), number(q.Stats.Unacked.Value), display.Duration(q.Contract.MaxProcessing))
	explainHang(q, &f, q.Channels())
	f.Cause = "A code path in the handler never acks, or consumers with a large prefetch cannot catch up."
	return breach(f)
}

func explainHang(q *window.Queue, f *model.Finding, channels []*window.Channel) {
	f.Cause = "A consumer hangs in its handler: a deadlock, a call with no timeout, or a code path that never acks."
	f.Fix = "Take a thread dump of the consumer, then restart it; the broker requeues what it held. " +
		"If jobs take this long, raise max_processing."
	if q.Type == model.Classic && q.Window.Snapshot.Broker.Version.AtLeast(4, 3) {
		f.Cause += " From RabbitMQ 4.3 a classic queue has no consumer timeout, so the broker will not end this."
	}
	f.Command = listChannels(channels)
}
