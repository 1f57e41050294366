package rules

import "time"

// arrivals counts what reaches a DLQ. Dead-lettering bumps no counter, so it
// is the rise of a level: depth plus all that consumers have completed.
//
// Depth and counters are out of step for seconds, which makes the level dip or
// peak while messages are consumed. The rise is therefore measured from the
// lowest of each half minute's highest level, which no such dip can lower.
type arrivals struct {
	level, completed int64
	highs, taken     buckets
	recent           int64
	// last is when one last arrived.
	last time.Time
	// passing means that a consumer has recently completed some of them.
	passing bool
	// resumed means that the last process saw it passing them on, too recently to say that it has stopped.
	resumed bool

	// standing is since when, and stood until when, it has held messages that nobody consumed.
	standing, stood time.Time
	// counted is the broker's count of completions, of which completed leaves some out.
	counted int64
}

// completions leaves out those that follow a minute of standing depth. They are
// an inspection, which copies each message to the tail and acks it, or a replay.
func (a *arrivals) completions(q *queue) int64 {
	now, counted := q.w.clock.now, q.stats.Counters.Value.Completed()
	growth := counted - a.counted
	if a.counted = counted; now.Sub(a.stood) <= bucketSpan+q.w.source(sweepID).Period {
		growth = 0
	}
	switch {
	case q.stats.Depth().Value == 0 || !q.stats.Consumers.Is(0):
		a.standing = time.Time{}
	case a.standing.IsZero():
		a.standing = now
	case now.Sub(a.standing) >= time.Minute:
		a.stood = now
	}
	return a.completed + growth
}

func (q *queue) observeArrivals() {
	if q.arrivals == nil {
		q.arrivals = &arrivals{}
	}
	a, now := q.arrivals, q.w.clock.now
	completed := a.completions(q)
	level := q.stats.Depth().Value + completed
	if len(a.highs) == 0 || len(q.history) == 1 && q.history[0].At == q.latest.At {
		// The first level is a half minute of its own, so that arrivals right after it count.
		a.level, a.completed, a.highs = level, completed, buckets{{now.Add(-bucketSpan), level}}
	}
	if completed > a.completed {
		a.taken.current(now, 0).n += completed - a.completed
	}
	high := a.highs.current(now, a.level)
	if level > a.level && completed == a.completed || level > high.n {
		a.last = now
	}
	high.n = max(high.n, level)
	a.level, a.completed, a.recent = level, completed, 0
	for _, each := range a.highs {
		a.recent = max(a.recent, level-each.n)
	}
	a.resumed = a.resumed && now.Sub(a.last) <= recently
	a.passing = a.resumed || a.recent > 0 && a.taken.sum(now, recently) > 0
	if q.tap != nil {
		q.tap.reconcile(now, q.stats.Depth().Value, a.passing)
	}
}
