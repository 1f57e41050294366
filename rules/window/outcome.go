package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// WorkRules are in breach because of messages that a queue holds, so a loss of those would end their findings.
var WorkRules = model.Rules(model.Backlog, model.Unacked, model.Wait, model.NoConsumers, model.Stalled,
	model.FallingBehind, model.DeadLetters, model.RedeliveryLoop, model.RetryStorm, model.QueueFull, model.Unroutable)

const (
	// maxOutcomeWait is the longest that a finding waits for the broker's numbers to say where its messages went.
	maxOutcomeWait = 2 * time.Minute
	// Messages explain the end of a breach if they are at least minShareOfAll of those that left while it lasted,
	// or if they left at its end and are at least minShareOfLast of those that the queue held then.
	minShareOfAll, minShareOfLast = 0.25, 0.5
)

// RecordBreach implements model.Scope.
func (w *Window) RecordBreach(f *model.Finding, record model.BreachRecord) model.BreachRecord {
	if c := w.contractOf(f); c != nil {
		record.Limits = limitsOf(c, f)
	}
	q := w.queueOf(f)
	if q == nil || !WorkRules.Has(f.Rule) {
		return record
	}
	record.Depth = max(q.Stats.Depth().Value, q.Ready().Value)
	if f.Rule == model.DeadLetters {
		record.Depth = min(int64(f.Value), max(q.DeadLetters().Depth, q.Stats.HeldDeadLetters.Value))
	}
	if completed := q.account.Completed; q.account.Since != 0 {
		record.Completed += max(completed-record.Counter.Or(completed), 0)
		record.Counter = model.Some(completed)
	}
	return record
}

// MessageOutcome implements model.Scope.
func (w *Window) MessageOutcome(
	f *model.TrackedFinding, record model.BreachRecord, cleared time.Time,
) (outcome model.Outcome, known bool) {
	if !WorkRules.Has(f.Rule) {
		return outcome, true
	}
	known = true
	for _, q := range w.Deleted[f.Subject] {
		if q.ID.Name == f.Queue {
			e := endedBreach{q, f, record, cleared}
			outcome, known = outcome.Worse(e.outcome(model.Lost, q.RecentLosses())), known && !q.Unsettled()
		}
	}
	q := w.queueOf(&f.Finding)
	if q == nil {
		if f.Rule == model.DeadLetters && record.Depth > 0 && w.endingOfQueue(f.QueueID()) == model.Deleted {
			outcome = outcome.Worse(model.Outcome{Ending: model.Discarded, MessageCount: record.Depth})
		}
		return outcome, known
	}
	e := endedBreach{q, f, record, cleared}
	if u := q.account.unusual; u != nil && u.redeclaredAt.After(f.Since) && cleared.Sub(u.redeclaredAt) <= w.Lag() {
		outcome = outcome.Worse(model.Outcome{Ending: model.Deleted})
	}
	replays, discards := q.replaysOf(&f.Finding, cleared)
	removed := e.outcome(model.Replayed, replays)
	if n := countSince(discards, f.Since); removed.Ending != "" && n > 0 {
		removed = model.Outcome{Ending: model.Discarded, MessageCount: n}
	}
	outcome = outcome.Worse(e.outcome(model.Lost, q.RecentLosses())).
		Worse(e.outcome(model.Discarded, q.RecentDiscards())).
		Worse(removed)
	if w.Since(cleared) > maxOutcomeWait+2*w.Lag() {
		return outcome, true
	}
	// A probe sees an emptied queue first, then the depth of a sweep shows it, and then the counters say why.
	numbersCurrent := w.Sweep.LastSuccess.Sub(cleared) >= w.Lag()
	sweepBehind := !numbersCurrent && q.Probed() && q.Stats.Ready.Value > 2*q.Ready().Value
	known = known && !w.Snapshot.Reads[q.ID].Running
	replayed := e.countAtEnd(replays)
	switch {
	case replayed > 0 && replayed >= record.Depth:
		return outcome, known
	case !known || q.Unsettled() || sweepBehind:
		return outcome, false
	}
	n := e.missingDeadLetters(replayed)
	if !e.mostOfDepth(n) || outcome.Ending.Rank() >= model.Discarded.Rank() {
		return outcome, true
	} else if !numbersCurrent {
		return outcome, false
	}
	return model.Outcome{Ending: model.Discarded, MessageCount: n}, true
}

// endedBreach is a finding whose breach ended at cleared, with its queue.
type endedBreach struct {
	q       *Queue
	finding *model.TrackedFinding
	record  model.BreachRecord
	cleared time.Time
}

// outcome adds up the messages that left in one way during the breach. It is empty if they are too few to explain
// why the breach ended.
func (e endedBreach) outcome(ending model.Ending, departures []model.Loss) model.Outcome {
	if len(departures) == 0 {
		return model.Outcome{}
	}
	f, depth, lag := e.finding, e.record.Depth, e.q.Window.Lag()
	var all, untilCleared int64
	causes := map[model.LossCause]int64{}
	for _, l := range departures {
		if !l.To.After(f.Since) {
			continue
		}
		n := l.Count
		if f.Since.Sub(l.From) > lag { // the entry may include messages that left before the breach
			n = min(n, max(depth, 1))
		}
		all, causes[l.Cause] = all+n, causes[l.Cause]+n
		if l.From.Sub(e.cleared) <= lag {
			untilCleared += n
		}
	}
	others := max(e.record.Completed, depth-untilCleared)
	largePart := untilCleared > 0 && float64(untilCleared) >= minShareOfAll*float64(untilCleared+others)
	switch {
	case !largePart && !e.mostOfDepth(e.countAtEnd(departures)):
		return model.Outcome{}
	case ending == model.Lost:
		return model.Outcome{Ending: ending, MessageCount: all, LossCauses: causes}
	case ending == model.Discarded && f.Rule == model.DeadLetters: // the others belong to other owners of a shared DLQ
		all = min(all, int64(f.Peak))
	}
	return model.Outcome{Ending: ending, MessageCount: all}
}

// countAtEnd adds up the messages that left when the breach ended.
// Consumers reject messages as they work, so those count only by their share of all.
func (e endedBreach) countAtEnd(departures []model.Loss) (n int64) {
	for _, l := range departures {
		if l.To.After(e.finding.Since) && l.From.Sub(e.cleared) <= e.q.Window.Lag() &&
			e.cleared.Sub(l.Proven) <= e.q.evidenceSpan() && l.Cause != model.LostByReject {
			n += l.Count
		}
	}
	return n
}

func (e endedBreach) mostOfDepth(n int64) bool {
	return n > 0 && float64(n) >= minShareOfLast*float64(e.record.Depth)
}

// missingDeadLetters counts the dead letters that are gone although neither a consumer nor the broker can have removed
// them. The account misses a purge that follows a thumper dlq command, or that comes before a sweep has seen them.
func (e endedBreach) missingDeadLetters(replayed int64) int64 {
	q, w, s := e.q, e.q.Window, e.q.Effective
	if e.finding.Rule != model.DeadLetters || q.arrivals == nil || !q.Accountable() || len(q.History) == 0 {
		return 0
	}
	span, depth := w.Since(e.cleared)+q.evidenceSpan(), q.DeadLetters().Depth
	flow := q.Flow(span)
	watched := q.rangeOver(span).maxDepth > depth || e.finding.LastArrival.After(w.started)
	consumed := sumRecent(q.arrivals.consumed, w.Now) > 0 || q.arrivals.draining
	unseenConsumer := !q.Consumers().Is(0) || q.Uncounted || q.Unexplained() || q.uncountedDeliveries(span) > 0
	brokerRemoves := s.MessageTTL.Known || s.DeadLetterExchange.Known || w.Since(w.unstableAt) <= span
	if !watched || consumed || unseenConsumer || brokerRemoves || q.Latest.At-q.resetAt <= span.Milliseconds() {
		return 0
	}
	// To read a quorum queue, a command publishes a copy of each message that it completes.
	return e.record.Depth - depth - max(replayed, flow.Completed-flow.Published)
}

func countSince(departures []model.Loss, since time.Time) (n int64) {
	for _, l := range departures {
		if l.To.After(since) {
			n += l.Count
		}
	}
	return n
}
