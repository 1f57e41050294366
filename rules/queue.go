package rules

import (
	"math"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// queue is what the window holds of one queue.
type queue struct {
	*model.Profile
	w     *Window
	group *group

	// stats are the latest sweep's, with counters that never fall; all unknown while it cannot be seen.
	stats    model.QueueStats
	counters struct{ published, delivered, acked, autoAcked, redelivered counter }
	latest   model.Sample
	history  history
	wait     estimate
	gap      gap
	live     model.Probe
	liveAt   time.Time

	lead  *lead
	stall stall
	// silent is the watched time since the last publish.
	silent time.Duration
	// completing means that the latest sweep saw messages complete.
	completing bool
	// uncounted means that consumers hold deliveries that the broker never counted, as with AMQP 1.0.
	uncounted    bool
	hadConsumers bool
	bound        bool
	pathWorked   bool
	// turn spreads the thinning of histories over several sweeps.
	turn uint8

	// arrivals is kept for a dead-letter queue, and tap for one that has had a tap.
	arrivals *arrivals
	tap      *tap
	attached *attachments
	// read is set while a thumper dlq command can show in the statistics.
	read *ownRead

	// recast is the first sweep since its role last changed.
	recast          uint32
	breachedByGuess model.RuleSet

	unknown model.RuleSet
	report  *model.QueueReport
}

// attachments are what the topology lane saw attached to a queue.
type attachments struct {
	channels []*channel
	links    []model.Link
}

func (q *queue) observe(stats model.QueueStats, watched time.Duration) {
	if !q.stats.Ready.Known {
		watched = 0
	}
	if q.Type == model.Quorum && q.changingHands(&stats) {
		stats = model.QueueStats{State: stats.State, Node: stats.Node, Members: stats.Members, Online: stats.Online}
	}
	stats.Consumers = q.userConsumers(stats.Consumers)
	q.stats, q.completing = stats, false
	q.hadConsumers = q.hadConsumers || stats.Consumers.Value > 0
	if !stats.Depth().Known || q.Role == model.StreamRole && !stats.Counters.Known {
		q.wait, q.stats.Counters = estimate{}, model.Maybe[model.Counters]{}
		return
	}
	if stats.Counters.Known {
		q.count(watched)
	}
	if now := q.w.clock.millis(); watched == 0 && q.latest.At != 0 && now-q.latest.At > counterLag.Milliseconds() {
		q.gap = gap{q.latest.At, now}
	}
	q.sample()
	if q.Role == model.DeadLetterRole {
		q.observeArrivals()
	}
}

// count takes in the sweep's counters, and replaces them with our own.
func (q *queue) count(watched time.Duration) {
	raw, c := q.stats.Counters.Value, &q.counters
	if !c.published.seen {
		q.resume(raw)
	}
	q.silent += watched
	if c.published.observe(raw.Published) > 0 {
		q.silent = 0
	}
	delivering := raw.Delivered != c.delivered.raw()
	c.delivered.observe(raw.Delivered)
	q.uncounted = !delivering && q.stats.Consumers.Value > 0 && (q.uncounted || q.stats.Unacked.Value > raw.Delivered)
	c.redelivered.observe(raw.Redelivered)
	q.completing = c.acked.observe(raw.Acked)+c.autoAcked.observe(raw.AutoAcked) > 0
	q.stats.Counters.Value = model.Counters{
		Published: c.published.total, Delivered: c.delivered.total, Acked: c.acked.total,
		AutoAcked: c.autoAcked.total, Redelivered: c.redelivered.total,
	}
	q.observeStall(watched)
}

func (q *queue) sample() {
	clamp := func(n model.Count) uint32 { return uint32(min(n.Value, math.MaxInt32)) }
	c, before := &q.counters, q.latest
	q.latest = model.Sample{
		At: q.w.clock.millis(), Ready: clamp(q.stats.Ready), Unacked: clamp(q.stats.Unacked),
		Published: uint32(c.published.total), Delivered: uint32(c.delivered.total),
		Completed: uint32(c.acked.total + c.autoAcked.total), Redelivered: uint32(c.redelivered.total),
		Counted: q.stats.Counters.Known, Wait: -1,
	}
	if q.latest.Counted != before.Counted {
		q.history = nil // differences across the change would be the broker's whole count
	}
	q.wait = q.estimateWait(before)
	if q.wait.Known {
		q.latest.Wait = float32(q.wait.Value.Seconds())
	}
	q.history = q.history.add(before, q.latest, int(q.turn))
}

func (q *queue) lose() { q.stats, q.wait = model.QueueStats{}, estimate{} }

// probe takes in a live answer, and reports whether it is news.
func (q *queue) probe(p model.Probe) (changed bool) {
	before := q.ready()
	if q.liveAt.IsZero() {
		q.w.probed = append(q.w.probed, q)
	}
	q.live, q.liveAt = p, q.w.clock.now
	// Ready also rises when an inspection returns what it held, but not past the depth.
	// During our own read the sweep decides, because it can count our copies.
	a := q.arrivals
	if a != nil && q.read == nil && before.Known && p.Ready > max(before.Value, q.stats.Depth().Value, a.liveDepth) {
		a.arrivedLive(q.liveAt, p.Ready)
	}
	return q.ready() != before
}

func (q *queue) probed() bool {
	return !q.liveAt.IsZero() && q.w.up(liveID) && q.w.clock.since(q.liveAt) <= q.w.sources[liveID].staleAfter() && !q.doubtsProbe()
}

// doubtsProbe reports whether a probe's lower count must wait for the sweep to
// agree. The broker says "no messages, no consumers" for a quorum queue whose
// leader has not answered in 250 ms, and a leader that is cut off says what it last knew.
func (q *queue) doubtsProbe() bool {
	return q.Type == model.Quorum && q.live.Ready < q.stats.Ready.Or(1) &&
		(q.live.Ready == 0 && q.live.Consumers == 0 || q.w.anyNodeDown())
}

// ready is the live lane's count while that is fresh, since a sweep's can be 9 s old.
func (q *queue) ready() model.Count {
	if q.probed() {
		return model.Some(q.live.Ready)
	}
	return q.stats.Ready
}

// consumers falls back on the live lane, which still counts them with statistics off.
func (q *queue) consumers() model.Count {
	if !q.stats.Consumers.Known && q.probed() {
		return q.userConsumers(model.Some(q.live.Consumers))
	}
	return q.stats.Consumers
}

// guessed reports whether the topology has yet to cover the queue.
func (q *queue) guessed() bool { return !q.Resolved && q.UnresolvedReason == "" }

// worked is Worked, but for a queue that only collects what could not be routed.
func (q *queue) worked() bool { return q.NeedsConsumers() && !q.catching() }

// catching reports whether the queue only collects what could not be routed.
func (q *queue) catching() bool { return q.Unrouted && q.Role == model.WorkRole && !q.hadConsumers }

func (q *queue) bestEffort() bool { return q.Contract.Tier == model.BestEffortTier }

// finding starts a finding about the queue.
func (q *queue) finding(rule model.Rule) model.Finding {
	f := q.Finding(rule)
	f.Host = q.stats.Node
	return f
}

// ctl is a rabbitmqctl listing in the queue's vhost.
func (q *queue) ctl(command, columns string) string {
	return "rabbitmqctl " + command + " -p " + display.ShellQuote(q.ID.Vhost) + " " + columns
}
