package window

import (
	"math"
	"time"

	"github.com/thumper/thumper/model"
)

// CounterLag is the longest time by which the broker's counters and its depths can differ in age.
const CounterLag = 12 * time.Second

// Queue is the state of one queue.
type Queue struct {
	*model.Profile
	Window *Window
	Group  *Group

	// Stats are from the latest sweep, with counters that never fall. All are unknown while the queue cannot be seen.
	Stats    model.QueueStats
	counters struct{ published, delivered, acked, autoAcked, redelivered counter }
	Latest   model.Sample
	History  History
	Wait     Wait
	gap      gap
	probe    model.Probe
	probedAt time.Time
	leader   *leader
	Stall    Stall
	// Silent is the watched time since the last publish.
	Silent time.Duration
	// Completing means that messages were completed between the last two sweeps.
	Completing bool
	// UncountedConsumers means that consumers hold deliveries that the broker did not count, as with AMQP 1.0.
	UncountedConsumers bool
	// These say whether the queue has ever had a consumer, a binding, and a route for its dead letters.
	HadConsumers, WasBound, PathWorked bool
	// thinOffset spreads the thinning of histories over several sweeps.
	thinOffset uint8

	// arrivals is set for a DLQ, and Tap for a DLQ that has had a tap.
	arrivals *arrivals
	Tap      *Tap
	read     *ownRead
	// roleChangeSweep is the number of the first sweep after the role last changed.
	roleChangeSweep int64

	// The engine sets these, and no rule reads them. Unknown holds the rules that could not judge the queue, and
	// BreachedUnresolved those that were in breach while the topology did not cover it.
	Unknown, BreachedUnresolved model.RuleSet
	report                      *model.QueueReport
}

func (q *Queue) observe(stats model.QueueStats, watched time.Duration) {
	if !q.Stats.Ready.Known {
		watched = 0
	}
	if q.Type == model.Quorum && !q.observeLeader(&stats) {
		stats = model.QueueStats{State: stats.State, Node: stats.Node, Members: stats.Members, Online: stats.Online}
	}
	stats.Consumers = q.userConsumers(stats.Consumers)
	q.Stats, q.Completing = stats, false
	q.HadConsumers = q.HadConsumers || stats.Consumers.Value > 0
	if !stats.Depth().Known || q.Role == model.StreamRole && !stats.Counters.Known {
		q.Wait, q.Stats.Counters = Wait{}, model.Maybe[model.Counters]{}
		return
	}
	if stats.Counters.Known {
		q.observeCounters(watched)
	}
	now := q.Window.millis()
	if watched == 0 && q.Latest.At != 0 && now-q.Latest.At > CounterLag.Milliseconds() {
		q.gap = gap{q.Latest.At, now}
	}
	q.addSample(now)
	if q.Role == model.DeadLetterRole {
		q.observeArrivals()
	}
}

// observeCounters records the broker's counters, and replaces them in Stats with ours.
func (q *Queue) observeCounters(watched time.Duration) {
	raw, c := q.Stats.Counters.Value, &q.counters
	if !c.published.seen {
		q.restoreTimers(raw)
	}
	q.Silent += watched
	if c.published.observe(raw.Published) > 0 {
		q.Silent = 0
	}
	q.UncountedConsumers = raw.Delivered == c.delivered.Raw() && q.Stats.Consumers.Value > 0 &&
		(q.UncountedConsumers || q.Stats.Unacked.Value > raw.Delivered)
	c.delivered.observe(raw.Delivered)
	c.redelivered.observe(raw.Redelivered)
	q.Completing = c.acked.observe(raw.Acked)+c.autoAcked.observe(raw.AutoAcked) > 0
	q.Stats.Counters.Value = model.Counters{
		Published: c.published.total, Delivered: c.delivered.total, Acked: c.acked.total,
		AutoAcked: c.autoAcked.total, Redelivered: c.redelivered.total,
	}
	q.observeStall(watched)
}

func (q *Queue) addSample(now int64) {
	clamp := func(n model.Count) uint32 { return uint32(min(n.Value, math.MaxInt32)) }
	c, previous := &q.counters, q.Latest
	q.Latest = model.Sample{
		At: now, Ready: clamp(q.Stats.Ready), Unacked: clamp(q.Stats.Unacked),
		Published: uint32(c.published.total), Delivered: uint32(c.delivered.total),
		Completed: uint32(c.acked.total + c.autoAcked.total), Redelivered: uint32(c.redelivered.total),
		Counted: q.Stats.Counters.Known, Wait: -1,
	}
	if q.Latest.Counted != previous.Counted {
		q.History = nil // a difference across this change would be the broker's whole count
	}
	q.Wait = q.estimateWait(previous)
	if q.Wait.Known {
		q.Latest.Wait = float32(q.Wait.Value.Seconds())
	}
	q.History = q.History.add(previous, q.Latest, int(q.thinOffset))
}

func (q *Queue) clearStats() { q.Stats, q.Wait = model.QueueStats{}, Wait{} }

// AwaitsTopology reports whether the topology does not cover the queue yet. Its role and owner may then be wrong.
func (q *Queue) AwaitsTopology() bool { return !q.Resolved && q.UnresolvedReason == "" }

// CollectsUnroutable reports whether the queue only stores the messages that could not be routed.
func (q *Queue) CollectsUnroutable() bool {
	return q.Unrouted && q.Role == model.WorkRole && !q.HadConsumers
}

// MustBeConsumed is NeedsConsumers, except for a queue that only stores the messages that could not be routed.
func (q *Queue) MustBeConsumed() bool { return q.NeedsConsumers() && !q.CollectsUnroutable() }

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
	return f
}
