package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// A local shovel, which exists since RabbitMQ 4.2, is in no counter of the management API. One that ends between two
// reads of the topology leaves one trace: the messages arrive in another queue without a publish.

// arrivalsWithoutPublish has, for each queue that got messages without a publish in the last span, how many.
type arrivalsWithoutPublish struct {
	sweep int64
	span  time.Duration
	// counts are sorted.
	counts []int64
}

// movedByShovel is how many of the ready messages that have just left without a delivery may be in another queue now.
func (q *Queue) movedByShovel(r sampleRange, span time.Duration) int64 {
	w := q.Window
	if q.fromPlugin || r.maxReady <= int64(q.Latest.Ready) || !w.Snapshot.Broker.Version.AtLeast(4, 2) {
		return 0
	}
	flow := q.Flow(span)
	fall := r.maxReady - int64(q.Latest.Ready) - flow.Delivered
	if fall <= 0 {
		return 0
	}
	counts := w.countArrivalsWithoutPublish(span)
	if i, _ := slices.BinarySearch(counts, fall); i < len(counts) && counts[i] <= r.maxReady+flow.Published {
		return counts[i]
	}
	return 0
}

// countArrivalsWithoutPublish leaves out the queues that get dead letters. It keeps its result until the next sweep.
func (w *Window) countArrivalsWithoutPublish(span time.Duration) []int64 {
	if a := &w.unpublished; a.sweep == w.sweeps && a.span == span {
		return a.counts
	}
	var counts []int64
	for _, q := range w.Queues {
		if !q.Accountable() || len(q.SourceQueues)+len(q.RetryQueues) > 0 {
			continue
		}
		flow := q.Flow(span)
		// A shovel declares its destination if that does not exist.
		if w.millis()-q.firstSeen <= span.Milliseconds() && w.Since(w.started) > span {
			flow = flowBetween(model.Sample{}, q.Latest)
		}
		if arrived := -flow.Unfinished(); arrived > 0 && flow.Published == 0 {
			counts = append(counts, arrived)
		}
	}
	slices.Sort(counts)
	w.unpublished = arrivalsWithoutPublish{w.sweeps, span, counts}
	return counts
}
