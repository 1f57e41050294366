package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// rejections counts the messages that pass through a DLQ whose consumer rejects them. A reject raises no counter,
// but each message has only one first delivery. So the first deliveries in a period, minus the depth at its
// start, are messages that arrived in it. A requeue or a crash causes only redeliveries, and changes nothing.
type rejections struct {
	total consumerDeliveries
	// starts has, for the start of each bucket, the total with the depth added to its first deliveries.
	starts Series[consumerDeliveries]
	gets   counter
	// passed is the number of recent arrivals. It is 0 if the depth shows them all.
	passed int64
}

// idleStarts is how many starts are kept until the first delivery. Most DLQs have no consumer, so this saves memory.
const idleStarts = 2

// consumerDeliveries leaves out our own reads, and basic.get, which is how the management UI shows a message.
type consumerDeliveries struct{ first, repeated int64 }

// observe adds a sweep, and reports whether it shows new arrivals.
func (r *rejections) observe(q *Queue, previous model.Sample, ownRead bool) (arrived bool) {
	if !q.Counted() {
		return false
	}
	now, flow := q.Window.Now, flowBetween(previous, q.Latest)
	gets, _ := r.gets.observe(q.Stats.Counters.Value.Gets)
	var delivered int64
	if !ownRead {
		delivered = max(flow.Delivered-gets, 0)
	}
	repeated := min(flow.Redelivered, delivered)
	r.total.first, r.total.repeated = r.total.first+delivered-repeated, r.total.repeated+repeated
	if r.total == (consumerDeliveries{}) && len(r.starts) > idleStarts {
		r.starts = append(r.starts[:0], r.starts[1:]...)
	}
	// The counters can be older than the depth, and so not yet show the deliveries of messages that have left.
	depth := max(depthOf(q.Latest), depthOf(previous), depthOf(q.Ago(q.Window.Lag())))
	r.starts.current(now, consumerDeliveries{r.total.first + depth, r.total.repeated})

	// Without a consumer, it was a purge or a replay that removed the messages.
	active := r.passed > 0 || delivered > 0 || !ownRead && q.Stats.Consumers.Value > 0
	passed := r.recentArrivals(q)
	if !active || passed <= depthOf(q.Latest) {
		passed = 0
	}
	arrived, r.passed = passed > 0 && (delivered > 0 || r.passed == 0), passed
	return arrived
}

func (r *rejections) recentArrivals(q *Queue) (count int64) {
	for _, start := range r.starts {
		first, repeated := r.total.first-start.Value.first, r.total.repeated-start.Value.repeated
		// Since RabbitMQ 4, a message that a quorum queue dead-letters into another arrives as redelivered.
		if repeated > 0 && q.Type == model.Quorum {
			first += min(repeated, q.leftQuorumSources(q.Window.Since(start.Start)))
		}
		count = max(count, first)
	}
	return count
}

// leftQuorumSources counts the messages that left the DLQ's quorum source queues unfinished in the last span.
func (q *Queue) leftQuorumSources(span time.Duration) (count int64) {
	for _, id := range q.SourceQueues {
		if source := q.Window.byID[id]; source != nil && source.Type == model.Quorum && source.Counted() {
			count += source.ProvenUnfinished(source.Flow(span))
		}
	}
	return count
}

func depthOf(s model.Sample) int64 { return int64(s.Ready) + int64(s.Unacked) }
