package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// Flow is the account of a queue's messages over a period. Rules read flows, and never the broker's counters.
type Flow struct {
	Span time.Duration
	// Completed counts acks and auto-acks. Delivered includes Redelivered.
	Published, Delivered, Completed, Redelivered int64
	// Growth is the change in depth, and ReadyGrowth that in ready messages.
	Growth, ReadyGrowth int64
}

// Unfinished counts the messages that left without being completed. It is negative if messages
// arrived without a publish, as dead letters and those of AMQP 1.0 clients do.
func (f Flow) Unfinished() int64 { return f.Published - f.Completed - f.Growth }

func flowBetween(from, to model.Sample) Flow {
	ready := int64(to.Ready) - int64(from.Ready)
	return Flow{
		Span:      time.Duration(to.At-from.At) * time.Millisecond,
		Published: int64(to.Published - from.Published), Delivered: int64(to.Delivered - from.Delivered),
		Completed: int64(to.Completed - from.Completed), Redelivered: int64(to.Redelivered - from.Redelivered),
		Growth: ready + int64(to.Unacked) - int64(from.Unacked), ReadyGrowth: ready,
	}
}

// Counted reports whether the queue has counters. Without them, a flow has only its growth.
func (q *Queue) Counted() bool { return q.Stats.Counters.Known }

// validSpan is how far back the flows are valid.
func (q *Queue) validSpan() time.Duration {
	return max(min(q.HistoryLength(), q.Window.Since(q.ValidSince)), 0)
}

// Flow returns the account of the last span, or of as much of it as is valid.
func (q *Queue) Flow(span time.Duration) Flow {
	return q.flowAgo(min(span, q.validSpan()), 0)
}

// LastMinute is the account of about the last minute, for the text of a finding. It includes a gap, so that the text
// does not change because of one.
func (q *Queue) LastMinute() Flow {
	return q.flowAgo(min(time.Minute, q.HistoryLength(), time.Duration(q.Latest.At-q.resetAt)*time.Millisecond), 0)
}

func (q *Queue) flowAgo(from, to time.Duration) Flow {
	flow := flowBetween(q.Ago(from), q.Ago(to))
	flow.Span = from - to
	return flow
}

// ProvenUnfinished is the part of a flow's Unfinished that the lag between depths and counters cannot explain.
func (q *Queue) ProvenUnfinished(flow Flow) int64 {
	lag, proven := q.Window.Lag(), flow.Unfinished()
	if flow.Span <= lag {
		return 0
	}
	skew := func(from time.Duration) int64 {
		edge := q.flowAgo(from, from-lag)
		return max(edge.Published-edge.Completed, edge.Completed-edge.Published)
	}
	return max(proven-max(skew(flow.Span+lag), skew(flow.Span))-skew(lag), 0)
}

// Sustained splits the last span into steps, and tests the condition on each that is valid.
// always means that it is true in the whole span, and refuted that it is false in some step.
func (q *Queue) Sustained(span time.Duration, steps int, condition func(Flow) bool) (always, refuted bool) {
	step, valid := span/time.Duration(steps), q.validSpan()
	for ago := step; ago <= span; ago += step {
		if ago > valid {
			return false, false
		}
		if !condition(q.flowAgo(ago, ago-step)) {
			return false, true
		}
	}
	return true, false
}
