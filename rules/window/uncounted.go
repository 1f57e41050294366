package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// observeCoverage finds consumers that the counters miss: they use another
// protocol, or hold messages that were not counted as delivered.
func (q *Queue) observeCoverage(flow Flow, raw model.Counters) {
	idle := depthOf(q.Latest) == 0 && flow == Flow{Span: flow.Span}
	if q.onlyListedUncounted = q.onlyListedUncounted && idle; q.onlyListedUncounted && !q.OtherProtocol() {
		q.Uncounted, q.onlyListedUncounted = false, false
	}
	if flow.Delivered+flow.Completed > 0 || !q.Counted() {
		q.Uncounted, q.deliveredAt = false, q.Latest.At
	} else if q.Stats.Consumers.Value > 0 && !q.Uncounted && q.countersIdle() {
		held := q.Stats.Unacked.Value
		if raw.Delivered > 0 { // the deliveries of these may only not be counted yet
			held = min(held, int64(q.Ago(q.Window.Lag()).Unacked))
		}
		q.Uncounted = held > raw.Delivered-raw.Completed() || q.OtherProtocol()
		q.onlyListedUncounted = q.Uncounted && idle
	}
}

// countersIdle reports whether the depth is certain to include the last counted delivery and completion.
func (q *Queue) countersIdle() bool { return q.Latest.At-q.deliveredAt > q.Window.Lag().Milliseconds() }

// byDepth reports whether only the depth shows the queue's progress.
func (q *Queue) byDepth() bool { return !q.Counted() || q.Uncounted || !q.NeedsConsumers() }

// lastDeparture returns when a message last left a queue whose counters do
// not show that. It returns zero if there is no sign of one since the clock began.
func (q *Queue) lastDeparture(flow Flow) (last time.Time) {
	// A consumer that needs no acks holds nothing, so only a departure shows that it is not counted.
	holdsNothing := q.Consumers().Value > 0 && q.Stats.Unacked.Value == 0 && flow.Growth == flow.ReadyGrowth &&
		q.Progress.Delivered == 0
	switch {
	case !q.byDepth() && (!holdsNothing || !q.countersIdle()), q.onlyDrops():
		return last
	case flow.Growth < 0:
		last = q.Window.Now
	case !q.Progress.Since.IsZero() && q.Counted() && !q.RejectsWhenFull():
		last = q.lastMissingPublish()
	}
	if q.NeedsConsumers() && !q.Periodic && q.mayHaveDropped(flow) && !last.IsZero() {
		q.Progress.ambiguous = true
		return time.Time{}
	}
	q.Uncounted = q.Uncounted || !last.IsZero() && holdsNothing && q.Counted() && q.countersIdle()
	return last
}

// mayHaveDropped reports whether the queue was recently at its length limit, or had a message near its TTL.
func (q *Queue) mayHaveDropped(flow Flow) bool {
	const fullShare = 0.9
	s, lag, ready := q.Effective, q.Window.Lag(), q.Stats.Ready.Value
	full := s.MaxLength.Known && !q.RejectsWhenFull() && float64(ready) > fullShare*float64(s.MaxLength.Value)
	// Wait is that of the sweep before.
	timeLeft := s.MessageTTL.Value - q.Wait.Max.Milliseconds()
	old := s.MessageTTL.Known && q.Wait.Max > 0 && timeLeft <= (flow.Span+lag).Milliseconds()
	if full || old {
		q.droppingAt = q.Latest.At
	}
	return q.Latest.At-q.droppingAt <= departureLags*lag.Milliseconds()
}

// onlyDrops reports whether what leaves a work queue has probably expired or overflowed, because it has no consumer.
func (q *Queue) onlyDrops() bool {
	s := q.Effective
	drops := s.MessageTTL.Known || (s.MaxLength.Known || s.MaxLengthBytes.Known) && !q.RejectsWhenFull()
	return drops && q.NeedsConsumers() && q.Consumers().Is(0) && !q.Periodic
}

// lastMissingPublish finds the latest time after which more was published than the depth has grown.
// The two differ in age, so it counts only the publishes that are a lag inside the period.
func (q *Queue) lastMissingPublish() time.Time {
	lag, h := q.Window.Lag().Milliseconds(), q.History
	since := q.Latest.At - q.Window.Since(q.Progress.Since).Milliseconds()
	end := h.indexAt(q.Latest.At - lag)
	for _, start := range slices.Backward(h[:max(end, 0)]) {
		if start.At <= since || start.At-lag < h[0].At {
			break
		}
		before := h.indexAt(start.At - lag)
		growth := depthOf(q.Latest) - min(depthOf(h[before]), depthOf(h[before+1]))
		if flowBetween(start, h[end]).Published > max(growth, 0) {
			return q.Window.Now.Add(time.Duration(start.At-q.Latest.At) * time.Millisecond)
		}
	}
	return time.Time{}
}

// lastMissingPublish needs up to departureLags times the lag.
const departureLags = 3

// StallProven reports whether a running clock means that nothing was completed. Consumers
// that the counters miss can hold the same number of messages while they work.
func (q *Queue) StallProven() bool {
	if !q.Counted() || !q.Uncounted {
		return q.Counted()
	}
	if q.Progress.Late || q.Progress.ambiguous {
		return q.Progress.Late
	}
	stall, lag := q.Flow(q.Progress.Stuck), q.Window.Lag()
	// A consumer that keeps up with uncounted publishes also holds more at first.
	growing := stall.Growth > 0 && (stall.Published > 0 || q.Flow(stall.Span/2).Growth > 0)
	waiting := q.Stats.Ready.Value > 0 || growing || !q.Progress.Returned.IsZero()
	// Until a departure would have been proven, most of what was published must still be there.
	return waiting && (stall.Span > departureLags*lag || stall.Published == 0 || 2*stall.Growth > stall.Published)
}
