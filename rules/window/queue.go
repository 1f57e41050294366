package window

import (
	"math"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// Queue is the state of one queue.
type Queue struct {
	*model.Profile
	Window *Window
	Group  *Group

	Validity
	// Stats are from the latest sweep, with counters that never fall. All are unknown while the queue cannot be seen.
	Stats    model.QueueStats
	counters struct{ published, delivered, acked, autoAcked, redelivered counter }
	Latest   model.Sample
	History  History
	Wait     Wait
	// earlier stands for the time before a restart, for Wait.
	earlier  History
	Progress Progress
	Rejects  model.Rejects
	account  account
	// deadLetteredBefore is the account's count of dead letters before the latest sweep.
	deadLetteredBefore int64
	// Stream is set for a stream once a sweep has seen it.
	Stream *Stream
	// These are the times of the latest samples that showed a counter reset, a
	// completion, a completion or delivery, and messages that the broker was about to drop.
	resetAt, completedAt, deliveredAt, droppingAt int64
	// emptyAt is when a sweep or a probe last showed no ready message.
	emptyAt int64
	// firstSeen is the time of the first sweep that listed it.
	firstSeen int64
	rhythm
	// probe is nil unless the queue has been probed.
	probe  *probe
	leader *leader
	// Silent is the time since a message last arrived, and uncountedPeak the most that arrived without a publish.
	Silent        time.Duration
	uncountedPeak int32
	// Uncounted means that the counters miss what its consumers do, as with AMQP 1.0.
	Uncounted bool
	// onlyListedUncounted means that the list of consumers is the only evidence for that, so the next one can undo it.
	onlyListedUncounted bool
	// fromPlugin says where the counters of Latest come from.
	fromPlugin bool
	// These say whether the queue has ever had a consumer, a binding, and a route for its dead letters.
	HadConsumers, WasBound, PathWorked bool
	usage                              model.Usage
	// thinOffset spreads the thinning of histories over several sweeps.
	thinOffset uint8

	// arrivals is set for a DLQ, and Tap for a DLQ that has had a tap.
	arrivals *arrivals
	Tap      *Tap
	read     *ownRead
	// arrived is set for a DLQ, and deadLetters is the queue's part of what has arrived in DLQs.
	arrived     *deadLetterTotal
	deadLetters int64
	// startedEmpty means that no process has seen the messages that it had at its first sweep.
	startedEmpty bool
	// roleChangeSweep is the number of the first sweep after the role last changed.
	roleChangeSweep int64

	// The engine sets these. Unknown holds the rules that could not judge the queue.
	Unknown       model.RuleSet
	UnjudgedSince time.Time
	report        *model.QueueReport
}

// observe turns a sweep's numbers into a sample, and the flow since the previous one into progress.
func (q *Queue) observe(stats model.QueueStats, reductions int64) {
	w := q.Window
	if q.Type == model.Quorum && !q.observeLeader(&stats) {
		stats = model.QueueStats{
			State: stats.State, Node: stats.Node, Members: stats.Members, Online: stats.Online, MemberNodes: stats.MemberNodes,
		}
		q.invalidate(w.Now)
		q.account.interrupt()
	}
	stats.SplitDelayed(q.Effective)
	q.observeUserConsumers(stats.Consumers)
	stats.Consumers = q.userConsumers(stats.Consumers)
	q.Stats = stats
	q.HadConsumers = q.HadConsumers || stats.Consumers.Value > 0
	if q.Type == model.Stream {
		q.observeStream()
	}
	if !stats.Depth().Known || q.Role == model.StreamRole && !stats.Counters.Known {
		q.Wait.Known, q.Stats.Counters = false, model.Maybe[model.Counters]{}
		return
	}
	previous := q.Latest
	restarted := previous.At != 0 &&
		(w.sourceChanged > previous.At || q.hostStartedWithin(time.Duration(w.millis()-previous.At)*time.Millisecond))
	interrupted := q.findInterruption(reductions)
	change := q.observeCounters(restarted)
	q.Latest, q.fromPlugin = q.sample(), w.Snapshot.Plugin.InUse
	flow := flowBetween(previous, q.Latest)
	if previous.At == 0 || previous.Counted != q.Latest.Counted {
		// A difference across this change would be the broker's whole count.
		q.History, q.Latest.UnseenSeconds, q.completedAt = nil, math.MaxUint16, q.Latest.At
		if stats.Counters.Value.Delivered > 0 {
			q.deliveredAt = q.Latest.At
		}
		q.uncountedPeak = q.uncountedArrivals()
		q.invalidate(w.Now)
		flow, change = q.restoreClocks(stats.Counters.Value), counterGrew
	} else if flow.Span > CounterLag {
		q.Latest.UnseenSeconds = uint16(min(flow.Span/time.Second, math.MaxUint16))
	}
	q.observeCoverage(flow, stats.Counters.Value)
	gap, reset := flow.Span > w.Sweep.StaleAfter(), change == counterReset || restarted
	if gap || reset || change != counterGrew {
		q.invalidate(w.Now)
	}
	if reset { // what happened just before is lost
		q.resetAt, q.earlier = q.Latest.At, nil
	}
	q.bridge(flow, reset, gap)
	if reset || flow.Completed > 0 {
		q.completedAt = q.Latest.At
	}
	q.observeProgress(flow)
	if q.probe != nil {
		q.probe.visited, q.probe.paused, q.probe.workAt = false, false, time.Time{}
	}
	q.observeSilence(flow)
	q.Wait = q.estimateWait(previous)
	if q.Wait.Known {
		q.Latest.Wait = float32(q.Wait.Min.Seconds())
	}
	q.History = q.History.add(previous, q.Latest, int(q.thinOffset))
	q.observeAccount(flow, reductions, interrupted || reset || change != counterGrew)
	if q.Role == model.DeadLetterRole {
		q.observeArrivals(previous)
	}
}

// observeCounters records the broker's counters, and replaces them in Stats with ours.
func (q *Queue) observeCounters(restarted bool) (worst counterChange) {
	if !q.Counted() {
		return counterGrew
	}
	observe := func(c *counter, value *int64) {
		if restarted {
			c.rebase(*value)
		}
		_, change := c.observe(*value)
		*value, worst = c.total, max(worst, change)
	}
	c, values := &q.counters, &q.Stats.Counters.Value
	observe(&c.published, &values.Published)
	observe(&c.delivered, &values.Delivered)
	observe(&c.acked, &values.Acked)
	observe(&c.autoAcked, &values.AutoAcked)
	observe(&c.redelivered, &values.Redelivered)
	return worst
}

func (q *Queue) sample() model.Sample {
	clamp := func(n model.Count) uint32 { return uint32(min(n.Value, math.MaxInt32)) }
	c := &q.counters
	// A message in delayed retry was delivered and is not finished, so the flows count it as unacknowledged.
	unfinished := model.Some(q.Stats.Unacked.Value + q.Stats.Delayed.Value)
	return model.Sample{
		At: q.Window.millis(), Ready: clamp(q.Stats.Ready), Unacked: clamp(unfinished),
		Published: uint32(c.published.total), Delivered: uint32(c.delivered.total),
		Completed: uint32(c.acked.total + c.autoAcked.total), Redelivered: uint32(c.redelivered.total),
		Counted: q.Counted(), Wait: -1,
	}
}

// uncountedArrivals is the number of messages that arrived without a publish, up to a constant.
func (q *Queue) uncountedArrivals() int32 {
	s := &q.Latest
	return int32(s.Ready + s.Delivered - s.Redelivered - s.Published)
}

// observeSilence also counts the arrivals that the publish counter misses. Only
// a new peak of them counts, because lag makes their number rise and fall.
func (q *Queue) observeSilence(flow Flow) {
	level := q.uncountedArrivals()
	onlyRetries := len(q.RetryQueues) > 0 && q.counters.published.total > 0
	arrived := level-q.uncountedPeak > 0 || q.Uncounted && flow.Growth > 0
	if level-q.uncountedPeak > 0 || q.Stats.Depth().Value == 0 && flow == (Flow{Span: flow.Span}) {
		q.uncountedPeak = level
	}
	q.Silent += flow.Span
	if flow.Published > 0 || arrived && !onlyRetries {
		q.Silent = 0
	}
}

func (q *Queue) clearStats() { q.Stats, q.Wait.Known = model.QueueStats{}, false }

// AwaitsTopology reports whether the topology does not cover the queue yet. Its role and owner may then be wrong.
func (q *Queue) AwaitsTopology() bool { return !q.Resolved && q.UnresolvedReason == "" }

// CollectsUnroutable reports whether the queue only stores the messages that could not be routed.
func (q *Queue) CollectsUnroutable() bool {
	return q.Unrouted && q.Role == model.WorkRole && !q.HadConsumers
}

// MustBeConsumed is NeedsConsumers, except for a queue that only stores the messages that could not be routed.
func (q *Queue) MustBeConsumed() bool { return q.NeedsConsumers() && !q.CollectsUnroutable() }

// OnlyHoldsDelayed reports whether nothing waits, so that the unacknowledged messages may all be tasks that are not
// due yet. The broker's numbers cannot tell those from tasks that hang.
func (q *Queue) OnlyHoldsDelayed() bool { return q.Workers.HoldDelayed && q.Ready().Is(0) }

// InMinority reports whether a replicated queue has no majority of its replicas.
func (q *Queue) InMinority() bool {
	s := &q.Stats
	replicated := q.Type != model.Classic && s.Members > 0
	return s.State == "minority" || replicated && !topology.IsMajority(int(s.Online), int(s.Members))
}

// BestEffort reports whether the queue's contract has the best-effort tier.
func (q *Queue) BestEffort() bool { return q.Contract.Tier == model.BestEffortTier }

// RejectsWhenFull reports whether the broker refuses publishes when the queue is at its length limit.
func (q *Queue) RejectsWhenFull() bool {
	s := q.Effective
	limited := s.MaxLength.Known || s.MaxLengthBytes.Known
	return limited && (s.Overflow == "reject-publish" || s.Overflow == "reject-publish-dlx")
}

// Finding starts a finding about the queue.
func (q *Queue) Finding(rule model.Rule) model.Finding {
	f := q.Profile.Finding(rule)
	f.Host = q.Stats.Node
	switch rule {
	case model.QueueDown:
		f.Members = strings.Fields(q.Stats.MemberNodes)
	case model.Stalled, model.NoConsumers, model.RedeliveryLoop:
		f.From, f.Delay = q.progressStopped()
	}
	return f
}
