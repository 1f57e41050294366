package rules

import (
	"time"

	"github.com/thumper/thumper/model"
)

// arrivals counts what reaches a DLQ. Dead-lettering bumps no counter, so it
// is the rise of a level: depth plus all that consumers have completed.
//
// Depth and counters are out of step for seconds, which makes the level dip or
// peak while messages are consumed. The rise is therefore measured from the
// lowest of each half minute's highest level, which no such dip can lower.
type arrivals struct {
	counts       dlqCounts
	level        int64
	highs, taken buckets
	recent       int64
	// last is when one last arrived.
	last time.Time
	// passing means that a consumer has recently completed some of them.
	passing bool
	// resumed means that the last process saw it passing them on, too recently to say that it has stopped.
	resumed bool

	// liveDepth is a depth that a probe or a tap showed at liveAt, and that the sweep may not show yet.
	liveDepth int64
	liveAt    time.Time
	// balance moves the level while the queue has an ownRead.
	balance *readBalance
	// publishedTo means that messages were published to the queue outside our own reads.
	publishedTo bool
}

func (q *queue) observeArrivals() {
	if q.arrivals == nil {
		q.arrivals = &arrivals{}
	}
	a, now := q.arrivals, q.w.clock.now
	counts := dlqCounts{at: now, depth: q.stats.Depth().Value, Counters: q.stats.Counters.Value}
	first := len(a.highs) == 0 || len(q.history) == 1 && q.history[0].At == q.latest.At
	if first {
		// The first level is a half minute of its own, so that arrivals right after it count.
		a.counts, a.level, a.highs = counts, 0, buckets{{now.Add(-bucketSpan), 0}}
		a.balance, a.publishedTo = nil, counts.Published > 0
	}
	if q.read != nil && a.balance == nil {
		a.balance = &readBalance{
			start: a.counts, samples: []dlqCounts{a.counts}, startedLate: first,
			quorum: q.Type == model.Quorum, publishedTo: a.publishedTo, listener: a.passing,
		}
	}

	high := a.highs.current(now, a.level)
	var rise, taken int64
	var isNews bool
	if a.balance == nil {
		taken = counts.Completed() - a.counts.Completed()
		rise = counts.depth - a.counts.depth + taken
		isNews = rise > 0 && taken == 0 || a.level+rise > high.n
		a.publishedTo = a.publishedTo || counts.Published > a.counts.Published
	} else {
		rise, taken, isNews = q.arrivalsDuringRead(counts)
	}
	if isNews {
		a.last = now
	}
	if taken > 0 {
		a.taken.current(now, 0).n += taken
	}
	if a.balance == nil && now.Sub(a.liveAt) > counterLag {
		a.liveDepth = 0
	}
	a.counts, a.level, a.recent = counts, a.level+rise, 0
	high.n = max(high.n, a.level)
	for _, each := range a.highs {
		a.recent = max(a.recent, a.level-each.n)
	}
	a.resumed = a.resumed && now.Sub(a.last) <= recently
	a.passing = a.resumed || a.recent > 0 && a.taken.sum(now, recently) > 0
	if q.tap != nil && a.balance == nil {
		q.tap.reconcile(now, counts.depth, a.passing)
	}
}

// arrivalsDuringRead advances the balance, and drops it once the read is over.
func (q *queue) arrivalsDuringRead(counts dlqCounts) (arrived, taken int64, isNews bool) {
	a, b, final := q.arrivals, q.arrivals.balance, q.read == nil
	// Our commands never use auto-ack.
	b.listener = b.listener || q.stats.Consumers.Value > 0 || counts.AutoAcked > b.start.AutoAcked
	if final {
		a.balance = nil
	}
	if !final && !q.stats.Counters.Known {
		return 0, 0, false // our copies cannot be counted
	}
	arrived, taken = b.advance(counts, final)
	return arrived, taken, arrived > 0 && b.start.depth+b.arrived > a.liveDepth
}

// arrivedLive records an arrival that a probe or a tap showed, with the depth that it leads to.
func (a *arrivals) arrivedLive(now time.Time, depth int64) {
	a.last = now
	if a.balance == nil {
		a.liveDepth, a.liveAt = depth, now
	}
}
