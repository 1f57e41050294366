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

// evidenceSpan reaches back to before the departures that are proven now, unless they were too few to prove earlier.
func (q *Queue) evidenceSpan() time.Duration {
	w := q.Window
	span := 3*w.Lag() + 2*w.Sweep.Period
	if q.account.reportedAt < q.account.countedAt {
		span += hangCheckTime
	}
	if w.Since(w.gapEnd) < span {
		span = max(span, w.Since(w.gapStart)+w.Lag())
	}
	return span
}

// recordDepartures finds why count messages have left, of which some had been delivered.
func (q *Queue) recordDepartures(count, delivered int64) {
	a, span := &q.account, q.evidenceSpan()
	from, to := q.departureTimes(span)
	record := func(cause model.LossCause, n int64) {
		if n > 0 {
			q.recordDeparture(model.Loss{Cause: cause, Count: n, From: from, To: to})
		}
	}
	if q.Uncounted || q.OtherProtocol() && q.Stats.Consumers.Value > int64(len(q.Channels())) || q.isMQTTQueue() {
		record(unexplained, count)
		return
	}
	rejected, limited := q.removals(model.LostByReject, Recent), q.removals(model.LostByDeliveryLimit, Recent)
	if rejected.Known { // the others were requeued, and removed later
		delivered = min(delivered, rejected.Value+limited.Value)
	}
	doubtful := q.explainRemovals(count-delivered, span, record)
	consumersChanged := q.Latest.At-a.consumersChangedAt <= span.Milliseconds()
	if !rejected.Known && (doubtful || consumersChanged) && (!q.fromPlugin || q.mayHaveUncountedConsumer(span)) {
		// The management API sometimes misses the last acks of a channel that closes.
		missed := min(delivered, q.rangeOver(span).maxUnacked)
		record(unexplained, missed)
		delivered -= missed
	}
	if delivered > 0 {
		q.explainFailures(delivered, rejected, limited, record)
	}
}

// explainFailures divides delivered messages between rejects and the delivery limit.
func (q *Queue) explainFailures(n int64, rejected, limited model.Count, record func(model.LossCause, int64)) {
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
	divide(n, model.LostByReject, mostRejected, model.LostByDeliveryLimit, mostLimited, record)
}

// divide gives each of two causes what the other cannot explain. The cause of the rest is unknown.
func divide(
	n int64, a model.LossCause, mostA int64, b model.LossCause, mostB int64, record func(model.LossCause, int64),
) {
	onlyA, onlyB := max(min(mostA, n-mostB), 0), max(min(mostB, n-mostA), 0)
	record(a, onlyA)
	record(b, onlyB)
	record(model.LostByUnknown, n-onlyA-onlyB)
}

// explainRemovals finds why n messages have left without a delivery. Deliveries that were not counted look the same,
// so it needs evidence for a cause. It reports whether some had none.
func (q *Queue) explainRemovals(n int64, span time.Duration, record func(model.LossCause, int64)) (doubtful bool) {
	if n <= 0 {
		return false
	}
	u := q.account.events()
	remember := func(cause model.LossCause, n int64) {
		if n > 0 {
			u.lastRemoval = cause
			record(cause, n)
		}
	}
	r, uncounted := q.rangeOver(span), q.mayHaveUncountedConsumer(span)
	overflow := q.mostOverflowed(n, r)
	if q.RejectsWhenFull() && overflow > 0 {
		remember(refused, n)
		return false
	}
	expired, ageUnknown := q.mostExpired(n, span)
	// A busy queue's departures are proven late, so not all of them need be recent.
	recent := min(n, max(q.Flow(span).Unfinished(), 0))
	var purged int64
	if q.wasEmptied(r) && !uncounted {
		purged = recent
	}
	byNodes := q.removals(model.LostByExpiry, span)
	switch {
	case byNodes.Known:
		overflow = min(overflow, q.removals(model.LostByOverflow, span).Value)
		if expired == 0 && overflow == 0 && !uncounted && (purged == 0 || byNodes.Value >= n) {
			// Messages can have a TTL of their own. The nodes' total can also be that of other queues.
			expired, ageUnknown = recent, byNodes.Value > n
		}
		expired = min(expired, byNodes.Value)
	case uncounted && q.Role != model.RetryRole:
		overflow, expired = 0, 0
	}
	if ageUnknown && purged > 0 && !byNodes.Is(n) || purged > 0 && r.maxReady == 0 && !byNodes.Known && overflow+expired == 0 {
		remember(model.LostByUnknown, purged)
		n, purged, expired, overflow = n-purged, 0, 0, 0
	}
	if overflow > 0 { // an overflow never lowers the depth
		purged = min(purged, max(r.maxReady-q.Flow(span).Delivered, 0))
	}
	purged = min(purged, n-expired)
	remember(model.LostByPurge, purged)
	bySettings := min(n-purged, expired+overflow)
	divide(bySettings, model.LostByExpiry, expired, model.LostByOverflow, overflow, remember)

	rest := n - purged - bySettings
	if earlier := min(rest, n-recent); u.lastRemoval != "" && earlier > 0 {
		record(u.lastRemoval, earlier)
		rest -= earlier
	}
	record(unexplained, rest)
	return rest > 0
}

// mostOverflowed is how many of n messages the queue's length limit can have removed or refused.
func (q *Queue) mostOverflowed(n int64, r sampleRange) int64 {
	s := q.Effective
	// A burst can be divided between two steps, and the depth can be from before it.
	reached := s.MaxLength.Known && r.maxDepth+2*r.published > s.MaxLength.Value
	switch {
	case reached && r.published == 0 && !q.RejectsWhenFull(): // the limit was lowered
		return min(n, r.maxDepth-s.MaxLength.Value)
	case reached, s.MaxLengthBytes.Known && r.published > 0:
		return n
	}
	return 0
}

// mostExpired is how many of n messages were old enough for the queue's TTL.
// ageUnknown means that this includes messages which were there before Thumper watched.
func (q *Queue) mostExpired(n int64, span time.Duration) (most int64, ageUnknown bool) {
	ttl, h, lag := q.Effective.MessageTTL, q.History, q.Window.Lag().Milliseconds()
	if !ttl.Known {
		if q.Role == model.RetryRole && q.Effective.DeadLetterExchange.Known { // each message has its own
			return n, false
		}
		return 0, false
	}
	oldest := max(h.indexAt(q.Latest.At-ttl.Value-span.Milliseconds()-lag), 0)
	youngest := max(h.indexAt(q.Latest.At-ttl.Value+lag), 0)
	if youngest+1 < len(h) && q.ageOfLastSweepBefore(youngest+1) > 0 && h[youngest].At <= q.Latest.At-ttl.Value+lag {
		youngest++ // the samples between the two may have been dropped
	}
	var present int64
	for _, s := range h[oldest : youngest+1] {
		present = max(present, depthOf(s))
	}
	present += flowBetween(h[oldest], h[youngest]).Published
	// Younger messages that are neither here nor delivered were removed by something else.
	young := flowBetween(h[youngest], q.Latest)
	missing := max(young.Published-young.Delivered-depthOf(q.Latest), 0)
	if q.Effective.MaxLength.Known || q.Effective.MaxLengthBytes.Known {
		missing = 0
	}
	most = max(min(present, n-missing), 0)
	return most, most > 0 && depthOf(h[0]) > 0 && q.Latest.At-ttl.Value < h[0].At
}

// wasEmptied reports whether the numbers look like those after a purge, and not like the work of a brief consumer.
func (q *Queue) wasEmptied(r sampleRange) bool {
	a, span := &q.account, q.evidenceSpan()
	cameAndTookNone := q.Latest.At-a.consumersChangedAt <= span.Milliseconds() && a.consumers > 0 &&
		q.Flow(span).Delivered == 0
	if !q.removals(model.LostByExpiry, span).Known && (cameAndTookNone || !q.fromPlugin && q.Periodic) {
		return false
	}
	h := q.History
	for i := max(h.indexAt(q.Latest.At-span.Milliseconds()), 0) + 1; i < len(h); i++ {
		if h[i].Ready < h[i-1].Ready && int64(h[i].Ready) <= 2*r.published && 2*h[i].Ready < h[i-1].Ready {
			return true
		}
	}
	return r.maxReady == 0 && (a.consumers == 0 || q.fromPlugin) // it was filled and emptied between two samples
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
	return at(max(h[first].At, now.At-span.Milliseconds())), at(h[last].At)
}
