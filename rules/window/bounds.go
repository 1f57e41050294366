package window

import (
	"math"
	"time"

	"github.com/thumper/thumper/model"
)

// The levels of an account, before any depth is subtracted.
func net(s model.Sample) int32   { return int32(s.Published - s.Completed) }
func taken(s model.Sample) int32 { return int32(s.Delivered - s.Redelivered - s.Completed) }

func left(s model.Sample) int32 { return net(s) - int32(depthOf(s)) }

// lower and higher compare levels, which wrap around.
func lower(a, b int32) int32  { return a + min(b-a, 0) }
func higher(a, b int32) int32 { return a + max(b-a, 0) }

// sampleRange has the extremes of some samples, and of the steps from one to the next.
type sampleRange struct {
	minNet, maxNet, minTaken       int32
	maxDepth, maxReady, maxUnacked int64
	// These are the largest steps.
	published, delivered, completed, takenStep int64
}

// rangeOver covers the last span, from the latest sample that is at least that old.
func (q *Queue) rangeOver(span time.Duration) sampleRange {
	h, last := q.History, q.Latest
	r := sampleRange{minNet: net(last), maxNet: net(last), minTaken: taken(last)}
	first := max(h.indexAt(last.At-span.Milliseconds()), 0)
	for i := first; i < len(h); i++ {
		s := h[i]
		r.minNet, r.maxNet, r.minTaken = lower(r.minNet, net(s)), higher(r.maxNet, net(s)), lower(r.minTaken, taken(s))
		r.maxDepth, r.maxReady = max(r.maxDepth, depthOf(s)), max(r.maxReady, int64(s.Ready))
		r.maxUnacked = max(r.maxUnacked, int64(s.Unacked))
		if i > first {
			step, takenStep := flowBetween(h[i-1], s), int64(taken(s)-taken(h[i-1]))
			r.published, r.delivered = max(r.published, step.Published), max(r.delivered, step.Delivered)
			r.completed, r.takenStep = max(r.completed, step.Completed), max(r.takenStep, takenStep, -takenStep)
		}
	}
	return r
}

// comparable reports whether the last span is free of breaks. The first numbers after a gap can be of any age.
func (q *Queue) comparable(span time.Duration) bool {
	return q.Latest.At-q.account.comparableFrom >= span.Milliseconds() && q.Window.Since(q.Window.gapEnd) >= span
}

// boundsOfLeft gives the range of the level "left" at the moment of a recent depth. That moment is between two
// samples of the counters, so those were at most one step from one of them. The management API's counters can
// also be older than the depth, and its publishes can be one step older or newer than its completions.
func (q *Queue) boundsOfLeft() (low, high int32, ok bool) {
	lag, depth, steps := q.Window.Lag(), depthOf(q.Latest), int64(1)
	span := lag + time.Duration(q.Latest.At-q.account.reportedAt)*time.Millisecond
	if !q.fromPlugin {
		i := q.History.indexAt(q.Latest.At - lag.Milliseconds())
		if i < 0 {
			return 0, 0, false
		}
		age := lag
		if i+1 < len(q.History) {
			age = max(age, q.ageOfLastSweepBefore(i+1))
		}
		depth, span, steps = depthOf(q.History[i]), max(span, age+lag), 2
	}
	if !q.comparable(span) {
		return 0, 0, false
	}
	r := q.rangeOver(span)
	return r.minNet - int32(depth+steps*r.completed), r.maxNet + int32(steps*r.published-depth), true
}

// ageOfLastSweepBefore is the age of the sample before the one at index i.
// A sample that ends a flat period has the numbers of the one before, so those are as young as it is.
func (q *Queue) ageOfLastSweepBefore(i int) time.Duration {
	if step := flowBetween(q.History[i-1], q.History[i]); step == (Flow{Span: step.Span}) {
		return 0
	}
	return time.Duration(q.Latest.At-q.History[i-1].At) * time.Millisecond
}

// provenAfterDelivery counts the messages that consumers of a busy queue took, did not complete, and no longer hold.
// The broker counts deliveries and completions at the same moment, so only what they hold is uncertain.
func (q *Queue) provenAfterDelivery() int64 {
	a, span := &q.account, 2*q.Window.Lag()
	if taken(q.Latest) == a.taken || !q.comparable(span) || q.Latest.At-a.reportedAt > q.Window.Lag().Milliseconds() {
		return 0
	}
	r, flow := q.rangeOver(span), q.Flow(span)
	excess := int64(r.minTaken-a.taken) - r.maxUnacked
	changed := q.Latest.At-a.consumersChangedAt <= span.Milliseconds()
	// Requeued messages may be among the ready ones, unless a steady consumer would have got them again.
	if flow.Redelivered > 0 || q.Flow(span/2).Delivered == 0 || a.consumers == 0 || changed || !q.requeuesToHead() {
		excess -= r.maxReady
	}
	if excess <= 0 {
		return 0
	}
	// Bursts that repeat with the period of the statistics can be in every sample of the counters, and in no depth.
	// They are smaller than a step and than the prefetch. They add a constant, so a level
	// that keeps rising needs only a smaller margin, if other numbers confirm the failures.
	proven := max(excess-min(r.delivered, max(q.prefetch()-r.maxUnacked, 0)), min(excess, q.droppedAtLimit()))
	if !q.keepsTaking() {
		return proven
	}
	return max(proven, min(excess-2*r.takenStep-int64(a.takenSwing), q.confirmedFailures()))
}

// keepsTaking reports whether the level "taken" has risen in each third of the last minute.
func (q *Queue) keepsTaking() bool {
	const step = 20 * time.Second
	if !q.comparable(3 * step) {
		return false
	}
	for ago := step; ago <= 3*step; ago += step {
		if taken(q.Ago(ago-step))-taken(q.Ago(ago)) <= 0 {
			return false
		}
	}
	return true
}

func (q *Queue) requeuesToHead() bool {
	if q.Type == model.Quorum {
		return q.Effective.DeliveryLimit.Known
	}
	return !q.Effective.MaxPriority.Known
}

// prefetch is the most messages that the queue's consumers can hold. It is huge if that is unlimited or unknown.
func (q *Queue) prefetch() (sum int64) {
	channels := q.Channels()
	if q.Stats.Counters.Value.Gets > 0 || !q.Stats.Consumers.Is(int64(len(channels))) ||
		q.Window.Since(q.Window.ClientsAt).Milliseconds() > q.Latest.At-q.account.consumersChangedAt {
		return math.MaxInt32
	}
	for _, c := range channels {
		if c.prefetch == 0 || len(c.queues) > 1 {
			return math.MaxInt32
		}
		sum += c.prefetch
	}
	return sum
}

// confirmedFailures is how many failed deliveries the nodes' totals or the dead-letter queues have recently shown.
func (q *Queue) confirmedFailures() int64 {
	var arrived int64
	for _, target := range q.deadLetterTargets() {
		if target.Role == model.DeadLetterRole {
			arrived += int64(target.account.unclaimed)
		}
	}
	if q.DeadLetterRoute.Reach == model.ReachAlways {
		return arrived
	}
	rejected, limited := q.removals(model.LostByReject, Recent), q.removals(model.LostByDeliveryLimit, Recent)
	return max(arrived, rejected.Value+limited.Value)
}
