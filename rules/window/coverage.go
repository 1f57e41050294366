package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// GapCause is why a queue's limits cannot be judged.
type GapCause string

// The causes. Each is the Part of a blind finding.
const (
	ClusterUnseen       GapCause = ""
	StatisticsOff       GapCause = "statistics"
	RatesOff            GapCause = "counters"
	NoNumbers           GapCause = "queue numbers"
	UncountedConsumers  GapCause = "uncounted consumers"
	OldPlugin           GapCause = "plugin before 4"
	NoStreamConsumers   GapCause = "no stream consumers"
	ConsumersWithoutLag GapCause = "consumers without lag"
	LagUnread           GapCause = "stream lag"
	HiddenArrivals      GapCause = "dead-letter arrivals"
	Priorities          GapCause = "priorities"
	UnexplainedRemovals GapCause = "unexplained removals"
	OtherGap            GapCause = "limits"
)

// OfSomeQueues reports whether the cause concerns single queues, and not the whole cluster.
func (c GapCause) OfSomeQueues() bool {
	return c == NoNumbers || c == UncountedConsumers || c == OtherGap || c == Priorities || c == UnexplainedRemovals ||
		c == NoStreamConsumers || c == ConsumersWithoutLag || c == LagUnread || c == HiddenArrivals
}

// GapKey identifies the queues of one owner that cannot be judged for one cause.
type GapKey struct {
	Cause GapCause
	Owner string
}

// Gap describes those queues.
type Gap struct {
	Queues int64
	Rules  model.RuleSet
	// Longest is the queue that has been unjudged for longest.
	Longest *Queue
	// Notifies is false if all their contracts have notify: false.
	Notifies bool
}

// RecordUnjudged is called by the engine after each sweep, with the rules that could not judge the queue.
func (q *Queue) RecordUnjudged(rules model.RuleSet) {
	w := q.Window
	if rules == 0 {
		q.UnjudgedSince = time.Time{}
		return
	}
	if q.UnjudgedSince.IsZero() {
		q.UnjudgedSince = w.Now
	}
	key := GapKey{q.gapCause(rules), q.Contract.Owner}
	gap := w.Gaps[key]
	gap.Queues, gap.Rules = gap.Queues+1, gap.Rules|rules
	gap.Notifies = gap.Notifies || !q.Contract.NotifyOff
	if gap.Longest == nil || q.UnjudgedSince.Before(gap.Longest.UnjudgedSince) {
		gap.Longest = q
	}
	w.Gaps[key] = gap
}

// CountersOff reports whether a setting of the broker leaves every queue without counters.
func (w *Window) CountersOff() bool {
	return w.Snapshot != nil && (w.Snapshot.LacksStatistics() || w.Snapshot.Broker.RatesOff)
}

func (q *Queue) gapCause(rules model.RuleSet) GapCause {
	switch w := q.Window; {
	case !w.Sweep.Up:
		return ClusterUnseen
	case w.Snapshot.LacksStatistics():
		return StatisticsOff
	case rules == model.Rules(model.StreamLag) && q.Stats.Consumers.Known && !q.ChannelsUncounted():
		return q.streamGapCause()
	case w.Snapshot.Broker.RatesOff:
		return RatesOff
	case !q.Counted() || !q.Stats.Depth().Known:
		return NoNumbers
	case rules == model.Rules(model.DeadLetters) && q.Contract.MaxDeadLetters.OfArrivals():
		return HiddenArrivals
	case q.Unexplained() && !q.PassesUnseen() && !q.fromPlugin:
		return UnexplainedRemovals
	case q.PassesUnseen() || q.Unexplained():
		return UncountedConsumers
	case rules == model.Rules(model.MessagesLost) && !q.Accountable():
		return OldPlugin
	case rules == model.Rules(model.Wait) && q.HasPriorities():
		return Priorities
	}
	return OtherGap
}
