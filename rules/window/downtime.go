package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// downtime is a time in which Thumper did not run, and after which a queue lacks most of the backlog that it had.
// What was ready or published, and was neither delivered nor is ready now, was removed.
type downtime struct {
	saved *model.BacklogLevel
	// first is the first sample after it, and to the time of that.
	first model.Sample
	to    time.Time
	// published and delivered count from the saved level to first.
	published, delivered int64
}

// savedBacklog is nil unless messages wait in the queue, and its counters show all that are taken.
func (q *Queue) savedBacklog() *model.BacklogLevel {
	a := &q.account
	switch {
	case a.unusual != nil && a.unusual.downtime != nil:
		return a.unusual.downtime.saved
	case q.Latest.Ready == 0, a.comparableFrom == 0, q.Uncounted, q.read != nil, q.Role == model.RetryRole:
		return nil
	case !a.settled && q.Wait.Min <= CounterLag:
		return nil
	}
	ready := int64(q.Latest.Ready)
	if !a.settled { // the depth and the counters differ in age
		flow := q.flowAgo(min(2*q.Window.Lag(), q.HistoryLength()), 0)
		ready -= flow.Published + flow.Delivered
	}
	if ready <= 0 {
		return nil
	}
	return &model.BacklogLevel{
		At: max(q.History[len(q.History)-1].At, a.comparableFrom), Ready: ready, Plugin: q.fromPlugin,
		Published: q.counters.published.Raw(), Delivered: q.counters.delivered.Raw(),
	}
}

// restoreBacklog compares the first sample with the saved level, unless the broker's counters have started again.
func (q *Queue) restoreBacklog(saved *model.BacklogLevel, raw model.Counters) {
	if saved == nil || !q.Accountable() || saved.Plugin != q.fromPlugin {
		return
	}
	w, host := q.Window, q.Window.Nodes[q.Stats.Node]
	d := &downtime{saved, q.Latest, w.Now, raw.Published - saved.Published, raw.Delivered - saved.Delivered}
	if min(d.published, d.delivered) < 0 || host == nil || !host.Uptime.Known || w.minUptime < w.Since(d.from()) {
		return
	}
	if d.mostOfBacklog(d.removed(q, int64(q.Latest.Ready))) {
		q.account.events().downtime = d
	}
}

func (d *downtime) from() time.Time {
	return d.to.Add(time.Duration(min(d.saved.At-d.first.At, 0)) * time.Millisecond)
}

// removed counts the messages that left without a delivery, if at most ready are still there.
func (d *downtime) removed(q *Queue, ready int64) int64 {
	n := d.saved.Ready - ready - d.delivered - flowBetween(d.first, q.Latest).Delivered
	if q.RejectsWhenFull() { // the broker counts a refused publish too
		return n
	}
	return n + d.published
}

// mostOfBacklog leaves out small differences, which counts that the broker has missed can cause.
func (d *downtime) mostOfBacklog(n int64) bool {
	return float64(n) >= minShareOfLast*float64(d.saved.Ready)
}

// settleDowntime waits for a depth that is newer than the first counters, and for counters that are newer than that.
func (q *Queue) settleDowntime() {
	u, w := q.account.unusual, q.Window
	if u == nil || u.downtime == nil || w.Since(u.downtime.to) < 2*w.Lag() {
		return
	}
	d := u.downtime
	u.downtime = nil
	n := d.removed(q, max(q.rangeOver(w.Since(d.to)).maxReady, int64(d.first.Ready))) - q.mayBeDeadLettered()
	if !d.mostOfBacklog(n) || q.AwaitsTopology() || q.resetAt > d.first.At || w.unstableAt.After(d.to) {
		return
	}
	l := model.Loss{Count: n, From: d.from(), To: d.to}
	l.Cause, l.Possible = q.causeInDowntime(d, n)
	if l.Cause == model.LostByPurge && q.Role == model.DeadLetterRole {
		q.recordDeparture(l)
	} else {
		q.addLoss(l)
	}
}

// mayBeDeadLettered is the most ready messages that can have become dead letters since the last process saved.
func (q *Queue) mayBeDeadLettered() (n int64) {
	switch {
	case !q.Effective.DeadLetterExchange.Known:
		return 0
	case !q.showsArrivals():
		if q.hasLimits() || q.Role == model.RetryRole || !q.totalSinceStart(expiredToDLX).Is(0) {
			return anyNumber
		}
		return 0
	}
	for _, target := range q.deadLetterTargets() {
		if target.arrived == nil || !target.hasRoom() {
			return anyNumber
		}
		n = max(n, target.arrived.level.count)
	}
	return n
}

var expiredToDLX = model.NodeCounter{Cause: model.LostByExpiry, DeadLettered: true}

// totalSinceStart is one of the nodes' totals for the queue's type.
func (q *Queue) totalSinceStart(counter model.NodeCounter) model.Count {
	if len(q.Window.totals) == 0 {
		return model.Count{}
	}
	counter.Type = q.Type
	return model.Some(q.Window.totals.Last().Value[counter])
}

// causeInDowntime says why n messages were removed. No sweep has seen how, so only the queue's settings can tell.
func (q *Queue) causeInDowntime(d *downtime, n int64) (cause model.LossCause, possible []model.LossCause) {
	if q.mayHaveHadUncountedClient() || !q.fromPlugin && (q.Periodic || n <= d.delivered) {
		return unexplained, nil
	}
	s := q.Effective
	expired := q.totalSinceStart(model.NodeCounter{Cause: model.LostByExpiry})
	if !s.DeadLetterExchange.Known && (expired.Value >= n || s.MessageTTL.Known && !expired.Is(0)) {
		possible = append(possible, model.LostByExpiry)
	}
	overflowed := s.MaxLength.Known && d.saved.Ready+d.published > s.MaxLength.Value ||
		s.MaxLengthBytes.Known && d.published > 0
	if !s.DeadLetterExchange.Known && overflowed && !q.RejectsWhenFull() {
		possible = append(possible, model.LostByOverflow)
	}
	if len(possible) == 0 {
		return model.LostByPurge, nil
	}
	// A purge cannot be told from the drops that a queue is meant to have.
	accepted := func(cause model.LossCause) bool { return !q.HasContract || q.Contract.Intends(cause) }
	if i := slices.IndexFunc(possible, accepted); i >= 0 {
		return possible[i], nil
	}
	return model.LostByUnknown, append(possible, model.LostByPurge)
}

// mayHaveHadUncountedClient reports whether one can have taken messages at any time since the nodes started.
func (q *Queue) mayHaveHadUncountedClient() bool {
	w := q.Window
	amqp10 := w.amqp10Logins > 0 || w.amqp10LoginAt.Equal(w.Now)
	return q.Uncounted || q.isMQTTQueue() || len(w.Links[q.ID]) > 0 ||
		amqp10 && !q.totalSinceStart(model.NodeCounter{Protocol: model.AMQP10}).Is(0) ||
		q.totalSinceStart(model.NodeCounter{Protocol: model.OtherProtocol}).Value > 0
}
