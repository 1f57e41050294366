package window

import "github.com/thumper/thumper/model"

// readBalance separates new dead letters from our own work while a DLQ has an ownRead.
//
// A replay lowers the depth by as much as it completes, and each copy to the tail is a publish.
// Dead-lettering is not a publish. So arrivals = change in depth + completions - copies.
type readBalance struct {
	// start is the last sweep before the read, and samples are the recent sweeps since then.
	start   model.Sample
	samples []model.Sample
	// startedLate means that we have no sweep from before the read, so start may be in the middle of it.
	startedLate bool
	// quorum means that the queue may be read by copying, and publishedTo that applications publish to it too.
	quorum, publishedTo bool
	// hasConsumer means that the user has a consumer on the queue. If not, all completions are ours.
	hasConsumer bool
	// marked is the number of copies in the commands' markers. The broker's counter can miss some of them.
	marked int64
	// arrived and consumed are the arrivals, and the consumer's completions, that have been counted so far.
	arrived, consumed int64
}

// advance adds a sweep, and returns the arrivals and the consumer's completions that are newly certain.
// final means that the read is over, so that depth and counters agree again.
func (b *readBalance) advance(now model.Sample, final bool) (arrived, consumed int64) {
	forDepth, forCompleted := now, now
	if !final {
		if !now.Counted {
			return 0, 0 // our copies cannot be counted
		}
		// Depth and counters can be CounterLag apart. With older completions and newer copies
		// than the depth, the result can be too low for a while, but not too high.
		b.samples = append(b.samples, now)
		forDepth = b.samples[b.indexBefore(now)]
		b.samples = b.samples[b.indexBefore(forDepth):]
		forCompleted = b.samples[0]
	}
	growth := flowBetween(b.start, forDepth).Growth
	removed := flowBetween(b.start, forCompleted).Completed - b.copies(flowBetween(b.start, now))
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

// indexBefore finds the newest sample that is at least CounterLag older than s, or else the oldest.
func (b *readBalance) indexBefore(s model.Sample) (i int) {
	for i+1 < len(b.samples) && s.At-b.samples[i+1].At >= CounterLag.Milliseconds() {
		i++
	}
	return i
}

// copies counts the messages that we have copied to the tail in the flow.
func (b *readBalance) copies(flow Flow) int64 {
	if !b.quorum {
		return 0
	}
	counted := flow.Published // this includes the duplicates that a killed run leaves
	if b.publishedTo {        // a publish without an ack is then an application's
		counted = min(counted, flow.Completed)
	}
	return max(counted, min(b.marked, flow.Completed))
}

// expectedDepth is the depth that the queue would have if we had not touched it.
func (b *readBalance) expectedDepth() int64 { return depthOf(b.start) + b.arrived }

// depth returns the DLQ's depth without the originals whose copies are already in the queue.
func (b *readBalance) depth(stats *model.QueueStats) int64 {
	depth := stats.Depth().Value
	if !b.quorum {
		return depth
	}
	return max(stats.Ready.Value, stats.Unacked.Value, min(depth, b.expectedDepth()))
}
