package window

import (
	"cmp"
	"math"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// pluginLag is how much older than the plugin's counters a depth can be that was reported after their last change.
	pluginLag = defaultStatsInterval + 2*time.Second
	// hangCheckTime is how long the collector can take to find that a queue hangs, and that its depth is therefore old.
	hangCheckTime = 35 * time.Second
)

// account finds the messages that leave a queue without being completed. It follows two levels that only those raise:
//
//	left  = published − completed − depth
//	taken = first deliveries − completed − what consumers hold
//
// The counters and the depth differ in age, so a level is exact only while the queue rests. Otherwise bounds.go gives
// a range. The baseline of a level is its lowest upper bound, so that arrivals which no counter shows lower it. What a
// lower bound exceeds the baseline by is proven: causes.go finds why it left, and departures.go where it went.
//
// Levels wrap around, like the counters of a sample. Times are those of samples.
type account struct {
	model.Account
	// firstCompleted is the counter of completions at Since.
	firstCompleted int64
	// left and taken are the baselines. anchored means that left has been set.
	left, taken int32
	anchored    bool
	// estimated means that left is not that of a rest.
	estimated bool
	// settled means that the queue has rested since its last change, and that all is recorded.
	settled bool
	// comparableFrom is the first sample after the latest break. It is 0 during one.
	comparableFrom int64
	// exactAt is the latest rest or break, and examinedAt the latest sample that was searched for evidence.
	exactAt, examinedAt int64
	// countedAt is when a counter last changed, and reportedAt when the queue's process last reported its depth.
	countedAt, reportedAt, reductions int64
	// consumersChangedAt is when the number of consumers last changed, and consumersLeftAt when it last fell.
	consumersChangedAt, consumersLeftAt int64
	consumers                           int32
	// transient is how many of the messages a restart would remove.
	transient int32
	// vhostDelivered is the vhost's counter of deliveries when the queue last held messages.
	vhostDelivered uint32
	// redelivered is the counter of redeliveries when the queue last rested empty, or last lost a delivered message.
	redelivered uint32
	// requeued is how many ready messages had been delivered, as of the last rest. inherited is how many more
	// may have been, because they were ready at the latest break.
	requeued, inherited int32
	redeliveredAtRest   uint32
	// unclaimed counts the arrivals without a publish that are not yet attributed to a queue that dead-letters here.
	unclaimed   int32
	unclaimedAt int64
	// takenPeak is the highest value of taken, with what consumers hold. takenSwing is the most it has fallen from that.
	takenPeak, takenSwing int32
	raised                raisedLevels
	// balancedAt is when the counters last left no message unaccounted for. A loss that is not proven yet came later.
	balancedAt int64
	// unusual is nil for most queues.
	unusual *unusualEvents
}

// unusualEvents is the part of an account that few queues need.
type unusualEvents struct {
	most explanations
	// withoutLogins is what most would be if no recent AMQP 1.0 login was that of a consumer of this queue.
	// awaitingLogins are losses in that case, and wait until a list of connections shows whether it holds.
	withoutLogins  explanations
	awaitingLogins []model.Loss
	// unexplainedAt is when messages last left without evidence, and failedAt when deliveries last failed.
	unexplainedAt, failedAt int64
	// unexplainedSince is the start of the series that unexplainedAt belongs to.
	unexplainedSince int64
	// unrouted wait until the topology shows whether their dead-letter route still existed.
	unrouted []model.Loss
	// unconfirmed wait until the list of channels shows that they were not acked.
	unconfirmed []model.Loss
	// inCycle wait until they would be back in the queue.
	inCycle  []model.Loss
	restart  *interruption
	downtime *downtime
	// redeclaredAt is when a sweep last found that the queue had been deleted and declared again.
	redeclaredAt time.Time
}

func (a *account) events() *unusualEvents {
	if a.unusual == nil {
		a.unusual = new(unusualEvents)
	}
	return a.unusual
}

// times lists the fields that move when the wall clock jumps.
func (a *account) times() []*int64 {
	times := []*int64{
		&a.Since, &a.comparableFrom, &a.countedAt, &a.reportedAt, &a.consumersChangedAt, &a.unclaimedAt,
		&a.consumersLeftAt, &a.exactAt, &a.examinedAt, &a.balancedAt,
	}
	if a.unusual != nil {
		times = append(times, &a.unusual.unexplainedAt, &a.unusual.unexplainedSince, &a.unusual.failedAt)
	}
	return times
}

// interrupt gives up the baselines. What left since the last proof is then never counted.
func (a *account) interrupt() { a.comparableFrom, a.anchored, a.settled = 0, false, false }

// Accountable reports whether the queue has the counters that an account needs.
// On RabbitMQ 3, the plugin forgets what a channel did once that has closed.
func (q *Queue) Accountable() bool {
	s := q.Window.Snapshot
	return q.Counted() && q.Type != model.Stream && (!s.Plugin.InUse || s.Broker.Version.AtLeast(4, 0))
}

// observeAccount adds the latest sample. broken means that its counters cannot be compared with those before.
func (q *Queue) observeAccount(flow Flow, reductions int64, broken bool) {
	a, w, now := &q.account, q.Window, q.Latest.At
	if !q.Accountable() {
		a.interrupt()
		return
	}
	first := a.Since == 0
	q.observeActivity(flow, reductions)
	q.settleInterruption()
	if broken && !first || q.read != nil || q.InMinority() || w.Unstable() {
		a.interrupt()
	}
	if a.comparableFrom == 0 {
		a.comparableFrom, a.taken, a.takenPeak, a.redelivered = now, taken(q.Latest), taken(q.Latest), q.Latest.Redelivered
		a.exactAt, a.examinedAt, a.balancedAt = now, now, now
		a.raised.restart()
		a.requeued, a.inherited, a.redeliveredAtRest = 0, int32(q.Latest.Ready), q.Latest.Redelivered
		// Without completions, no more can have left than were published.
		a.left, a.anchored = net(q.Latest), first && q.Latest.Completed == 0 && !w.Unstable()
		a.estimated = !a.anchored
	}
}

// observeAccounts proves departures. It runs after all queues have their samples, because it looks for arrivals too.
func (w *Window) observeAccounts() {
	for _, q := range w.Queues {
		a := &q.account
		if a.settled && a.unusual == nil || q.Latest.At != w.millis() || !q.Accountable() {
			continue
		}
		q.settleDowntime()
		q.routeWaitingLosses()
		q.confirmLosses()
		q.confirmDespiteLogins()
		q.finishCycles()
		switch {
		case a.settled, a.comparableFrom == q.Latest.At, q.AwaitsTopology():
		case q.atRest():
			q.settle()
		default:
			q.proveWhileBusy()
		}
	}
}

func (q *Queue) observeActivity(flow Flow, reductions int64) {
	a, s, now := &q.account, &q.Stats, q.Latest.At
	if a.Since == 0 {
		a.Since, a.firstCompleted, a.consumers = now, s.Counters.Value.Completed(), int32(s.Consumers.Value)
		flow = Flow{}
	}
	a.Completed = s.Counters.Value.Completed() - a.firstCompleted
	if flow.Published+flow.Delivered+flow.Completed > 0 {
		a.countedAt = now
	}
	if reductions != a.reductions || reductions == 0 {
		a.reportedAt, a.reductions = now, cmp.Or(reductions, a.reductions)
	}
	if depthOf(q.Latest) > 0 {
		a.vhostDelivered = uint32(q.Window.deliveredIn[q.ID.Vhost].Value)
	}
	if consumers := int32(s.Consumers.Value); consumers != a.consumers {
		if consumers < a.consumers {
			a.consumersLeftAt = now
		}
		a.consumersChangedAt, a.consumers = now, consumers
	}
	if a.settled {
		a.exactAt = now
	}
	a.settled = a.settled && flow == Flow{Span: flow.Span}
	a.transient = int32(min(q.transientMessages(), math.MaxInt32))

	if arrived := -flow.Unfinished(); arrived > 0 {
		a.unclaimed, a.unclaimedAt = int32(min(int64(a.unclaimed)+arrived, math.MaxInt32)), now
	} else if now-a.unclaimedAt > Recent.Milliseconds() {
		a.unclaimed = 0
	}
	if fall := a.takenPeak - taken(q.Latest); fall < 0 {
		a.takenPeak -= fall
	} else if a.comparableFrom != 0 {
		a.takenSwing = max(a.takenSwing, fall)
	}
	a.taken = lower(a.taken, taken(q.Latest))
	if a.settled || a.taken == taken(q.Latest) && left(q.Latest)-a.left <= 0 {
		a.balancedAt = now
	}
}

// atRest reports whether nothing has changed for so long that the depth and the counters are of the same moment.
func (q *Queue) atRest() bool {
	a, w := &q.account, q.Window
	lastChange := max(q.History[len(q.History)-1].At, a.comparableFrom)
	unchanged := min(time.Duration(q.Latest.At-lastChange)*time.Millisecond, w.Since(w.gapEnd))
	switch {
	case q.depthMayBeOld():
		return unchanged >= hangCheckTime+2*w.Slack()
	case a.reportedAt > a.countedAt && q.fromPlugin:
		return unchanged >= pluginLag+2*w.Slack()
	}
	return unchanged >= w.Lag()
}

// depthMayBeOld reports whether the queue's process has not reported since its counters last changed. It may hang.
func (q *Queue) depthMayBeOld() bool {
	return q.account.reportedAt < q.account.countedAt-q.counterDelay()
}

// settle records all that has left a queue at rest, and makes the baselines exact.
func (q *Queue) settle() {
	a, s := &q.account, q.Latest
	held := taken(s) - int32(s.Unacked)
	// Requeued messages are among the ready ones, and have been taken too.
	returned := max(int64(held-a.taken), 0)
	count := max(returned-int64(s.Ready), 0)
	if a.anchored {
		count = max(count, int64(left(s)-a.left))
	}
	q.gatherEvidence(count)
	if count > 0 {
		// Those that waited at the last rest need a redelivery to fail. So do those that were there first,
		// of which any number may have been requeued. The evidence for removals decides between the two limits.
		redelivered := int64(s.Redelivered - a.redeliveredAtRest)
		least := max(returned-max(int64(a.requeued)-redelivered, 0), 0)
		if a.events().most.refused > 0 { // refused publishes can be all that has left
			least = max(returned-int64(s.Ready), 0)
		}
		most := returned + min(int64(a.inherited), redelivered)
		delivered := min(count, most, max(least, count-a.events().most.ofReady()))
		q.recordDepartures(count, delivered)
		returned -= count
	}
	a.requeued, a.redeliveredAtRest = int32(min(max(returned, 0), int64(s.Ready))), s.Redelivered
	a.left, a.taken, a.takenPeak, a.anchored, a.settled = left(s), held-a.requeued, taken(s), true, true
	a.estimated = false
	a.balancedAt = s.At
	a.raised.restart()
	a.inherited = min(a.inherited, int32(s.Ready))
	if depthOf(s) == 0 {
		a.redelivered = s.Redelivered
	}
	if a.unusual != nil {
		a.unusual.most, a.unusual.withoutLogins = explanations{}, explanations{}
	}
}

// proveWhileBusy records what must have left, however old the depth is.
func (q *Queue) proveWhileBusy() {
	a := &q.account
	low, high, ok := q.boundsOfLeft()
	switch {
	case !ok && a.anchored:
		r := q.rangeOver(q.evidenceSpan())
		q.gatherEvidence(int64(r.maxNet-a.left) + 2*r.published)
		return
	case !ok:
		return
	case a.anchored && a.unusual != nil && q.Latest.At-a.unusual.failedAt <= q.Window.Lag().Milliseconds():
		// The bounds can be from before the failures that the baseline includes.
	case a.anchored:
		a.left, a.estimated = lower(a.left, high), a.estimated || high-a.left < 0
	default:
		a.left, a.anchored = high, true
	}
	// The bounds are about a moment that can be a lag ago. The latest depth may show more.
	q.gatherEvidence(int64(higher(high, left(q.Latest)) - a.left))
	failed, removed := q.provenByRaisedLevels()
	if n := max(q.provenAfterDelivery(), failed); n > 0 {
		q.recordDepartures(n, n)
		a.left, a.taken = a.left+int32(n), a.taken+int32(n)
		a.raised.restartTaken()
	}
	if n := max(int64(low-a.left)-int64(taken(q.Latest)-a.taken), removed); n > 0 {
		q.recordDepartures(n, 0)
		a.left += int32(n)
		a.raised.left.restart()
	}
}

// Unsettled reports whether the depth has just fallen by more than was completed, and the account does not say why yet.
func (q *Queue) Unsettled() bool {
	a := &q.account
	if a.unusual != nil && (a.unusual.restart != nil || a.unusual.downtime != nil) {
		return true
	} else if a.settled || !a.anchored || !q.Accountable() {
		return false
	}
	span := q.evidenceSpan()
	fall := q.rangeOver(span).maxDepth - depthOf(q.Latest)
	return fall > 0 && 2*min(int64(left(q.Latest)-a.left), q.Flow(span).Unfinished()) > fall
}

// Unexplained reports whether messages have recently left of which it is unknown whether they were completed.
func (q *Queue) Unexplained() bool {
	const longest = 2 * time.Minute
	u := q.account.unusual
	return u != nil && q.Window.millis()-u.unexplainedAt <= min(q.evidenceSpan(), longest).Milliseconds()
}

// UnexplainedOnce reports whether one such event is all that the account lacks. That is no lasting gap.
func (q *Queue) UnexplainedOnce() bool {
	u := q.account.unusual
	return q.Unexplained() && u.unexplainedAt-u.unexplainedSince < time.Minute.Milliseconds() &&
		q.Accountable() && !q.PassesUnseen()
}

// PassesUnseen reports whether messages can leave the queue without a trace in its numbers:
// its consumers are not counted, or it may be dropping messages whose publishes are not.
func (q *Queue) PassesUnseen() bool {
	s, ready := q.Effective, q.Stats.Ready.Value
	mayDrop := ready > 0 && (s.MessageTTL.Known || ready >= s.MaxLength.Or(ready+1) && !q.RejectsWhenFull())
	// After a reset, the counters only lack the deliveries that a channel still holds.
	onChannels := len(q.Channels()) > 0 && q.Stats.Consumers.Is(int64(len(q.Channels())))
	return q.Uncounted && !onChannels || q.ArrivalsUnseen() ||
		mayDrop && q.counters.published.total == 0 && q.Role == model.WorkRole && !s.DeadLetterExchange.Known
}

// Account is what has become of the queue's messages.
func (q *Queue) Account() model.Account { return q.account.Account }
