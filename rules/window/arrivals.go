package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// arrivals counts the messages that reach a DLQ. Dead-lettering raises no counter, so
// it measures the rise of a level: the depth plus all that consumers have completed.
//
// The depth and the counters differ in age by seconds, so the level dips or peaks while messages are consumed.
// The rise is therefore measured from the lowest of the buckets' highest levels, which no such dip can lower.
type arrivals struct {
	level int64
	// highs has the highest level of each bucket, and consumed what consumers completed in it.
	highs, consumed Series[int64]
	recent          int64
	// last is the time of the latest arrival.
	last time.Time
	// rejections finds the arrivals that a consumer removes without completing them, which the level misses.
	rejections rejections
	// draining means that a consumer has recently removed some of the arrivals.
	draining bool
	// drainedBefore means that the DLQ was draining when the last process ended.
	drainedBefore bool

	// liveDepth is the depth that a probe or a tap showed at liveAt. The sweep may not show it yet.
	liveDepth int64
	liveAt    time.Time
	// balance moves the level while the queue has an ownRead.
	balance *readBalance
	// publishedTo means that messages were published to the queue outside our own reads.
	publishedTo bool
	autoAcked   counter
	sources     sourceCounts
	// consumedTotal is the part of level that consumers have completed.
	consumedTotal int64
	// rates is nil unless a rate or a share limits the arrivals.
	rates *arrivalRates
}

// DeadLetters is what is known about the messages of a DLQ. Unless Known is true, the counts are lower bounds.
type DeadLetters struct {
	Depth int64
	// Drained counts the recent arrivals if a consumer has been taking them. Tapped counts those that a tap saw.
	Drained, Tapped int64
	Known           bool
	// Draining means that a consumer has recently taken some, so that an empty queue proves nothing.
	Draining    bool
	LastArrival time.Time
}

// DeadLetters combines the sweep, the probe and the tap.
func (q *Queue) DeadLetters() DeadLetters {
	depth := q.Stats.DepthWith(q.Ready())
	// Without counters, a DLQ that a consumer keeps empty looks like one that gets nothing.
	d := DeadLetters{Depth: depth.Value, Known: depth.Known && (q.Stats.Counters.Known || q.Consumers().Or(0) == 0)}
	if q.Tap != nil {
		d.Tapped = sumRecent(q.Tap.recent, q.Window.Now)
	}
	if a := q.arrivals; a != nil {
		d.LastArrival, d.Draining = a.last, a.draining
		if a.balance != nil { // a probe does not count the messages that we hold, so it can only raise the depth
			d.Depth = max(a.balance.depth(&q.Stats), q.Ready().Value)
		}
		if a.draining && depth.Known {
			d.Drained = max(a.recent, a.rejections.passed)
		}
	}
	return d
}

func (q *Queue) observeArrivals(previous model.Sample) {
	if q.arrivals == nil {
		q.arrivals = &arrivals{}
	}
	a, now := q.arrivals, q.Window.Now
	first := len(a.highs) == 0 || len(q.History) == 1 && q.History[0].At == q.Latest.At
	if first {
		// The first level gets a bucket of its own, so that arrivals right after it count.
		previous, a.level, a.highs = q.Latest, 0, Series[int64]{{Start: now.Add(-BucketWidth)}}
		a.balance, a.publishedTo, a.rejections = nil, q.Latest.Published > 0, rejections{}
		if a.rates != nil {
			a.rates.level, a.rates.delivered, a.rates.passed = provenLevel{}, 0, 0
		}
	}
	if q.read != nil && a.balance == nil {
		a.balance = &readBalance{
			start: previous, samples: []model.Sample{previous}, startedLate: first,
			quorum: q.Type == model.Quorum, publishedTo: a.publishedTo, hasConsumer: a.draining,
		}
	}
	if a.rejections.observe(q, previous, a.balance != nil) {
		a.last = now
	}
	copying := a.balance != nil && a.balance.quorum
	rise, consumed := a.advanceLevel(q, flowBetween(previous, q.Latest))
	q.countArrivals(rise, consumed, copying)

	a.drainedBefore = a.drainedBefore && now.Sub(a.last) <= Recent
	a.draining = a.drainedBefore || a.rejections.passed > 0 || a.recent > 0 && sumRecent(a.consumed, now) > 0
	if a.balance == nil && now.Sub(a.liveAt) > CounterLag {
		a.liveDepth = 0
	}
	if len(q.SourceQueues) > 1 {
		a.sources.subtractReplays(q)
	}
	if depthOf(q.Latest) == 0 && !a.draining && q.read == nil {
		a.sources.Deaths = nil
	}
	if q.Tap != nil {
		q.Tap.reconcile(q)
	}
}

// advanceLevel adds a sweep's flow to the level. During our own read, the balance says how much of it counts.
func (a *arrivals) advanceLevel(q *Queue, flow Flow) (rise, consumed int64) {
	now := q.Window.Now
	high := a.highs.current(now, a.level)
	rise, consumed = flow.Growth+flow.Completed, flow.Completed
	arrived := rise > 0 && consumed == 0 || a.level+rise > *high
	var autoAcked int64
	if q.Counted() {
		autoAcked, _ = a.autoAcked.observe(q.Stats.Counters.Value.AutoAcked)
	}
	if b := a.balance; b == nil {
		a.publishedTo = a.publishedTo || flow.Published > 0
	} else {
		b.hasConsumer = b.hasConsumer || q.Stats.Consumers.Value > 0 || autoAcked > 0 // our commands never use auto-ack
		if q.read != nil {
			b.marked = q.read.copied
		}
		rise, consumed = b.advance(q.Latest, q.read == nil)
		arrived = rise > 0 && b.expectedDepth() > a.liveDepth
	}
	if q.read == nil {
		a.balance = nil
	}
	if arrived {
		a.last = now
	}
	if consumed > 0 {
		*a.consumed.current(now, 0) += consumed
		a.consumedTotal += consumed
	}
	a.level, a.recent = a.level+rise, 0
	*high = max(*high, a.level)
	for _, b := range a.highs {
		a.recent = max(a.recent, a.level-b.Value)
	}
	return rise, consumed
}

// recordLive records an arrival that a probe or a tap showed, with the depth that it leads to.
func (a *arrivals) recordLive(now time.Time, depth int64) {
	a.last = now
	if a.balance == nil {
		a.liveDepth, a.liveAt = depth, now
	}
}
