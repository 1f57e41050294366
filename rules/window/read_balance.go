package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// dlqCounts are a DLQ's numbers at one sweep.
type dlqCounts struct {
	at    time.Time
	depth int64
	model.Counters
}

// readBalance separates new dead letters from our own work while a DLQ has an ownRead.
//
// A replay lowers the depth by as much as it completes, and each copy to the tail is a publish.
// Dead-lettering is not a publish. So arrivals = change in depth + completions - copies.
type readBalance struct {
	// start is the last sweep before the read, and samples are the recent sweeps since then.
	start   dlqCounts
	samples []dlqCounts
	// startedLate means that we have no sweep from before the read, so start may be in the middle of it.
	startedLate bool
	// quorum means that the queue may be read by copying, and publishedTo that applications publish to it too.
	quorum, publishedTo bool
	// hasConsumer means that the user has a consumer on the queue. If not, all completions are ours.
	hasConsumer bool
	// arrived and consumed are the arrivals, and the consumer's completions, that have been counted so far.
	arrived, consumed int64
}

// advance adds a sweep, and returns the arrivals and the consumer's completions that are newly certain.
// final means that the read is over, so that depth and counters agree again.
func (b *readBalance) advance(now dlqCounts, final bool) (arrived, consumed int64) {
	depth, completed := now.depth, now.Completed()
	if !final {
		// Depth and counters can be CounterLag apart. With older completions and newer copies
		// than the depth, the result can be too low for a while, but not too high.
		b.samples = append(b.samples, now)
		forDepth := b.indexBefore(now.at)
		forCompleted := b.indexBefore(b.samples[forDepth].at)
		depth, completed = b.samples[forDepth].depth, b.samples[forCompleted].Completed()
		b.samples = b.samples[forCompleted:]
	}
	growth := depth - b.start.depth
	removed := completed - b.start.Completed() - b.copies(now)
	switch {
	case b.hasConsumer:
		consumed = max(removed-b.consumed, 0)
		growth += removed
	case !b.startedLate:
		growth += removed
	case !final:
		growth = 0
	}
	arrived = max(growth-b.arrived, 0)
	b.arrived, b.consumed = b.arrived+arrived, b.consumed+consumed
	return arrived, consumed
}

// indexBefore finds the newest sample that is at least CounterLag older than t, or else the oldest.
func (b *readBalance) indexBefore(t time.Time) (i int) {
	for i+1 < len(b.samples) && t.Sub(b.samples[i+1].at) >= CounterLag {
		i++
	}
	return i
}

// copies counts the messages that we have copied to the tail since the start.
func (b *readBalance) copies(now dlqCounts) int64 {
	published := now.Published - b.start.Published
	switch {
	case !b.quorum:
		return 0
	case b.publishedTo: // a publish without an ack is then an application's
		return min(published, now.Acked-b.start.Acked)
	}
	return published // this includes the duplicates that a killed run leaves
}

// depth returns the DLQ's depth without the originals whose copies are already in the queue.
func (b *readBalance) depth(stats *model.QueueStats) int64 {
	depth := stats.Depth().Value
	if !b.quorum {
		return depth
	}
	return max(stats.Ready.Value, stats.Unacked.Value, min(depth, b.start.depth+b.arrived))
}
