package window

import (
	"slices"
	"time"
)

// levelRises adds up the rises of a DLQ's level: its depth plus what was completed. It uses the bounds of
// provenLevel, but judges each sweep a lag later, so that it also counts the arrivals just after a purge.
type levelRises struct {
	// count is a lower bound of the arrivals. A level plus offset is one too.
	count, offset int64
	// settled is the latest sample that is at least a lag old, and settledCount is the count as of that sample.
	settled      riseSample
	settledCount int64
	// anchored is false until offset is known. recent is nil while nothing changes.
	anchored bool
	recent   []riseSample
}

type riseSample struct {
	at time.Time
	// low is the lowest level that fits the depth.
	depth, consumed, low int64
}

// observe adds a sweep. canSettle is false while the counters can be more than a lag old.
func (r *levelRises) observe(now time.Time, depth, consumed int64, lag time.Duration, canSettle bool) {
	for canSettle && len(r.recent) > 0 && now.Sub(r.recent[0].at) >= lag {
		r.settled = r.recent[0]
		r.recent = slices.Delete(r.recent, 0, 1)
		high := r.settled.depth + consumed
		if !r.anchored {
			r.offset, r.anchored = r.settledCount-high, true
		}
		r.settledCount = max(r.settledCount, r.settled.low+r.offset)
		r.offset = max(r.offset, r.settledCount-high)
	}
	last, s := r.settled, riseSample{now, depth, consumed, depth + r.settled.consumed}
	if len(r.recent) > 0 {
		last = r.recent[len(r.recent)-1]
	} else {
		r.recent = nil
	}
	if last.at.IsZero() || last.depth != s.depth || last.consumed != s.consumed || last.low != s.low {
		r.recent = append(r.recent, s)
	}
	if !r.anchored {
		r.offset = r.settledCount - r.recent[0].depth - consumed
	}
	r.count = max(r.count, r.settledCount)
	for _, s := range r.recent {
		r.count = max(r.count, s.low+r.offset)
	}
}

// raise counts arrivals that the level has missed.
func (r *levelRises) raise(to int64) {
	n := to - r.count
	r.count, r.settledCount, r.offset = to, r.settledCount+n, r.offset+n
}
