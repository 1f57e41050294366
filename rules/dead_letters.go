package rules

import (
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// deadLetters reports failures: in a DLQ, passing through one, or held for want of a route.
func deadLetters(q *queue) verdict {
	if !q.Contract.MaxDeadLetters.Known || q.Role == model.StreamRole {
		return ok
	}
	v := heldDeadLetters(q)
	if q.Role == model.DeadLetterRole {
		return v.and(inDeadLetterQueue(q))
	}
	for _, id := range q.DeadLetterQueues {
		if dlq := q.w.queues[id]; dlq != nil && dlq.group != q.group && dlq.tap != nil && !dlq.HoldsMessages() {
			v = v.and(inSharedQueue(q, dlq))
		}
	}
	return v
}

func inDeadLetterQueue(q *queue) verdict {
	if q.HoldsMessages() {
		return ok
	}
	limit := q.Contract.MaxDeadLetters.Value
	depth, passed, known := q.deadLetterCounts()
	count := max(depth, passed, q.tap.recentCount(q.w.clock.now))
	if count <= limit {
		return verdict{unknown: !known}
	}
	deaths := q.tap.since()
	if q.shared() && len(deaths) > 0 { // each source's owner hears of its own
		deaths = q.unclaimedDeaths()
		count = min(q.tap.before, depth) + total(deaths)
		if count <= limit {
			return verdict{unknown: !known}
		}
		depth, passed = min(depth, count), 0
	}
	f := q.deadLetterFinding(q, count)
	switch {
	case passed > depth:
		f.Summary = fmt.Sprintf("%s reached %s in the last %s, and a consumer is taking them", deadLetterCount(count), q.ID.Name, display.Duration(recently))
	case depth >= count:
		f.Summary = fmt.Sprintf("%s in %s", deadLetterCount(count), q.ID.Name)
	default:
		f.Summary = fmt.Sprintf("%s reached %s", deadLetterCount(count), q.ID.Name)
	}
	explainDeaths(&f, deaths)
	return breach(f)
}

// inSharedQueue reports a work queue's share of a tapped DLQ that others feed too.
func inSharedQueue(q, dlq *queue) verdict {
	depth, passed, known := dlq.deadLetterCounts()
	deaths := dlq.tap.from(q.ID.Name)
	count := min(total(deaths), max(depth, passed, dlq.tap.recentCount(q.w.clock.now)))
	if count <= q.Contract.MaxDeadLetters.Value {
		return verdict{unknown: !known && len(deaths) > 0}
	}
	f := q.deadLetterFinding(dlq, count)
	f.Summary = fmt.Sprintf("%s reached %s", deadLetterCount(count), dlq.ID.Name)
	explainDeaths(&f, deaths)
	return breach(f)
}

// heldDeadLetters reports what an at-least-once quorum queue cannot hand on.
func heldDeadLetters(q *queue) verdict {
	held, limit := q.stats.HeldDeadLetters, q.Contract.MaxDeadLetters.Value
	if held.Value <= limit {
		return verdict{unknown: !held.Known && q.Type == model.Quorum && q.Effective.DeadLetterStrategy == "at-least-once"}
	}
	f := q.finding(model.DeadLetters)
	f.Part, f.Value, f.Limit, f.Unit = "held", float64(held.Value), model.Some(float64(limit)), model.Messages
	f.For = 30 * time.Second // every dead letter is held for a moment, on its way to a retry queue too
	f.Summary = fmt.Sprintf("%s held in %s, waiting for a route", deadLetterCount(held.Value), q.ID.Name)
	f.Cause = "The dead-letter exchange is missing, no binding matches, or the queue behind it refuses them."
	f.Fix = "Mend the dead-letter path, which thumper check draws. The broker then delivers them."
	return breach(f)
}

func deadLetterCount(n int64) string { return display.Plural(n, "dead letter") }

// deadLetterFinding starts a finding under q's contract about what is in dlq.
func (q *queue) deadLetterFinding(dlq *queue, count int64) model.Finding {
	f := q.finding(model.DeadLetters)
	f.Queue, f.For = dlq.ID.Name, 0
	f.Value, f.Limit, f.Unit = float64(count), model.Some(float64(q.Contract.MaxDeadLetters.Value)), model.Messages
	if dlq.stats.Depth().Value > 0 {
		f.Trend = dlq.trend(f.Value, depthOf)
	}
	if dlq.arrivals != nil {
		f.LastArrival = dlq.arrivals.last
	}
	f.Cause = "A consumer rejected them, or they expired, overflowed or ran out of deliveries."
	f.Fix = "See why they failed, fix that, then send them back with thumper dlq replay."
	f.Command = fmt.Sprintf("thumper dlq inspect --cluster %s --vhost %s -- %s",
		display.ShellQuote(q.w.cluster.Name), display.ShellQuote(dlq.ID.Vhost), display.ShellQuote(dlq.ID.Name))
	return f
}

// shared reports whether several work queues feed this DLQ.
func (q *queue) shared() bool { return len(q.SourceQueues) > 1 }

// deadLetterCounts returns the DLQ's depth, and the recent arrivals if a
// consumer has been taking them. Unless known, both are only lower bounds.
func (q *queue) deadLetterCounts() (depth, passed int64, known bool) {
	depth, known = q.stats.Depth().Value, q.stats.Depth().Known
	ready := q.ready()
	switch {
	case q.arrivals != nil && q.arrivals.balance != nil:
		// A probe does not count the messages that we hold, so it can only raise the depth.
		depth = max(q.arrivals.balance.depth(&q.stats), ready.Value)
	case ready.Known && ready != q.stats.Ready:
		depth = max(ready.Value, q.stats.Unacked.Value) // of different ages, so their sum could count a message twice
	}
	if a := q.arrivals; a != nil && known {
		if a.passing {
			passed = a.recent
		}
		known = !a.resumed
	}
	// Without counters, a DLQ that a consumer keeps empty looks like one that gets nothing.
	return depth, passed, known && (q.stats.Counters.Known || q.consumers().Or(0) == 0)
}
