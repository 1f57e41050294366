package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// Two more causes of a departure are no loss, or not known to be one.
const (
	// refused publishes are counted, but never entered the queue.
	refused     model.LossCause = "refused"
	unexplained model.LossCause = "unexplained"
)

// explanations says, for each cause, how many of a queue's unproven departures it can explain at most. The evidence for
// a cause is gone after a few sweeps, but on a busy queue the proof of the last departures can come hours later.
type explanations struct {
	// These are about ready messages. uncounted ones may have been completed by a client that no counter shows.
	// ownTTL is only used for what nothing else explains, because its evidence may come from other queues.
	refused, uncounted, purged, expired, overflow, ownTTL int64
	// surelyPurged is the least of purged.
	surelyPurged int64
	// These are about delivered messages. The acks of some may have been missed, and some may have been
	// requeued and then removed.
	missedAcks, requeued int64
}

// limit lowers all to the departures that can still be unproven, and those about delivered messages to taken.
func (e *explanations) limit(all, taken int64) {
	for _, most := range [...]*int64{
		&e.refused, &e.uncounted, &e.purged, &e.expired, &e.overflow, &e.ownTTL, &e.surelyPurged,
	} {
		*most = min(*most, all)
	}
	e.missedAcks, e.requeued = min(e.missedAcks, taken), min(e.requeued, taken)
}

// ofReady is how many departures the evidence about ready messages can explain.
func (e *explanations) ofReady() int64 {
	return e.refused + e.uncounted + e.purged + e.expired + e.overflow
}

// use takes up to most from n, and returns how many.
func use(n, most *int64) int64 {
	used := min(*n, *most)
	*n, *most = *n-used, *most-used
	return used
}

// evidenceSpan reaches back to before the departures that the numbers show now.
func (q *Queue) evidenceSpan() time.Duration {
	w := q.Window
	span := 3*w.Lag() + 2*w.Sweep.Period
	if q.depthMayBeOld() {
		span += hangCheckTime
	}
	if w.Since(w.gapEnd) < span {
		span = max(span, w.Since(w.gapStart)+w.Lag())
	}
	return span
}

// recorder takes n departures of one cause. For an unknown cause, it also takes those that are possible.
type recorder func(cause model.LossCause, n int64, possible ...model.LossCause)

// recordDepartures finds why count messages have left, of which some had been delivered.
func (q *Queue) recordDepartures(count, delivered int64) {
	from, to := q.departureTimes(q.evidenceSpan())
	record := func(cause model.LossCause, n int64, possible ...model.LossCause) {
		if n > 0 {
			q.recordDeparture(model.Loss{Cause: cause, Count: n, From: from, To: to, Possible: possible})
		}
	}
	withoutChannel := q.Window.withoutChannel[q.ID] && q.Stats.Consumers.Value > int64(len(q.Channels()))
	if q.Uncounted || withoutChannel || q.isMQTTQueue() {
		record(unexplained, count)
		return
	}
	most := &q.account.events().most
	rejected, limited := q.failureTotals(delivered)
	if rejected.Known { // the others were requeued, and removed later
		failed := min(delivered, rejected.Value+limited.Value)
		delivered, most.requeued = failed, max(most.requeued-(delivered-failed), 0)
	}
	doubtful := q.explainRemovals(count-delivered, record)
	record(unexplained, doubtful-q.awaitLogins(doubtful, from, to))
	if doubtful > 0 && !q.fromPlugin {
		// The deliveries of a channel that closed were missed, so its last acks were too.
		most.missedAcks = max(most.missedAcks, delivered)
	}
	record(unexplained, use(&delivered, &most.missedAcks))
	record(model.LostByUnknown, use(&delivered, &most.requeued))
	if delivered > 0 {
		q.explainFailures(delivered, rejected, limited, record)
	}
}

// failureTotals are the nodes' recent rejects and deliveries over the limit. They are unknown if the n
// failures may be older.
func (q *Queue) failureTotals(n int64) (rejected, limited model.Count) {
	rejected, limited = q.removals(model.LostByReject, Recent), q.removals(model.LostByDeliveryLimit, Recent)
	none := q.noneRemovedSinceExact(model.LostByReject) && q.noneRemovedSinceExact(model.LostByDeliveryLimit)
	if rejected.Value+limited.Value < n && q.sinceExact() > Recent && !none {
		return model.Count{}, model.Count{}
	}
	return rejected, limited
}

// explainFailures divides delivered messages between rejects and the delivery limit.
func (q *Queue) explainFailures(n int64, rejected, limited model.Count, record recorder) {
	a, limit := &q.account, q.Effective.DeliveryLimit
	a.events().failedAt = q.Latest.At
	var mostLimited int64
	mostRejected := min(n, rejected.Or(n))
	if limit.Known && q.Type == model.Quorum {
		redelivered := int64(q.Latest.Redelivered - a.redelivered)
		mostLimited = min(n, limited.Or(n))
		if limit.Value > 0 && mostRejected > 0 {
			mostLimited = min(mostLimited, redelivered/limit.Value)
		}
		if mostLimited == n && redelivered == n*limit.Value && limit.Value > 0 {
			mostRejected = 0
		}
		a.redelivered += uint32(min(redelivered, mostLimited*limit.Value))
	}
	divide(n, []candidate{{model.LostByReject, &mostRejected}, {model.LostByDeliveryLimit, &mostLimited}}, record)
}

// candidate is a cause, and the most departures that it can explain.
type candidate struct {
	cause model.LossCause
	most  *int64
}

// divide gives each cause those of n departures that the others cannot explain. The cause of the rest is unknown.
func divide(n int64, candidates []candidate, record recorder) {
	var sum int64
	for _, c := range candidates {
		sum += *c.most
	}
	unclear := n
	var possible []model.LossCause
	for _, c := range candidates {
		own := max(min(*c.most, n-(sum-*c.most)), 0)
		record(c.cause, own)
		*c.most, unclear = *c.most-own, unclear-own
		if *c.most > 0 {
			possible = append(possible, c.cause)
		}
	}
	record(model.LostByUnknown, unclear, possible...)
	for _, c := range candidates {
		*c.most = max(*c.most-unclear, 0)
	}
}

// explainRemovals finds why n messages have left without a delivery. Deliveries that were not counted look the same,
// so it needs evidence for a cause. It returns how many had none.
func (q *Queue) explainRemovals(n int64, record recorder) (doubtful int64) {
	most := &q.account.events().most
	purged := use(&n, &most.surelyPurged)
	most.purged = max(most.purged-purged, 0)
	record(model.LostByPurge, purged)
	record(refused, use(&n, &most.refused))
	uncounted := use(&n, &most.uncounted)
	if most.purged > 0 && q.noneArrivedSinceExact() {
		most.expired, most.overflow = 0, 0
	}
	if n = most.divideRemovals(n, record); n > 0 {
		cause := q.causeWithoutEvidence(n)
		if cause == unexplained {
			uncounted += n
		} else {
			record(cause, n)
		}
	}
	return uncounted
}

// divideRemovals records those of n removals that a purge, an expiry or an overflow explains, and returns the rest.
func (e *explanations) divideRemovals(n int64, record recorder) int64 {
	explained := min(n, e.purged+e.expired+e.overflow)
	divide(explained, []candidate{
		{model.LostByPurge, &e.purged}, {model.LostByExpiry, &e.expired}, {model.LostByOverflow, &e.overflow},
	}, record)
	return n - explained
}

// causeWithoutEvidence is for n removals that no depth has shown, and that the queue's settings do not explain.
func (q *Queue) causeWithoutEvidence(n int64) model.LossCause {
	most, span := &q.account.events().most, q.evidenceSpan()
	expired, waited := q.removals(model.LostByExpiry, span), q.rangeOver(span).maxReady > 0
	countsComplete := q.Window.Since(q.Window.anyChannelClosedAt) >= q.sinceExact() || q.consumersStay()
	overflowed := q.removals(model.LostByOverflow, span)
	ownTTL := min(n, most.ownTTL)
	most.ownTTL -= ownTTL
	switch {
	case ownTTL == n && q.Window.Since(q.Window.ttlExpiredAt) > span && (waited || expired.Is(n)):
		return model.LostByExpiry
	case q.account.estimated, q.RejectsWhenFull():
	case overflowed.Is(n) && q.Latest.Ready > 0: // a new policy has set a limit, and has not been read yet
		return model.LostByOverflow
	case overflowed.Value >= n && q.Latest.Ready > 0 && !q.showsArrivals():
		return model.LostByUnknown
	case expired.Is(0) && ownTTL == 0 && q.Type == model.Classic && !q.hasLimits():
		return model.LostByPurge
	case (expired.Known || countsComplete) && q.noneArrivedSinceExact():
		return model.LostByPurge
	case expired.Known: // a quorum queue also drops the unconfirmed publishes of a channel that closes
		return model.LostByUnknown
	case !waited && q.account.consumers == 0 && !q.Periodic, countsComplete:
		return model.LostByUnknown
	}
	return unexplained
}

func (q *Queue) hasLimits() bool {
	s := q.Effective
	return s.MessageTTL.Known || s.MaxLength.Known || s.MaxLengthBytes.Known
}

// departureTimes returns the samples between which the level last rose.
func (q *Queue) departureTimes(span time.Duration) (from, to time.Time) {
	h, now := q.History, q.Latest
	oldest := max(h.indexAt(now.At-span.Milliseconds()), 0)
	last := len(h) - 1
	for last > oldest+1 && left(h[last-1]) == left(now) {
		last--
	}
	first := max(last-1, 0)
	for first > oldest && left(h[first])-q.account.left > 0 {
		first--
	}
	at := func(millis int64) time.Time { return q.Window.Now.Add(time.Duration(millis-now.At) * time.Millisecond) }
	shownAfter := defaultStatsInterval + q.Window.Slack()
	return at(max(h[first].At, now.At-span.Milliseconds())).Add(-shownAfter), at(h[last].At)
}
