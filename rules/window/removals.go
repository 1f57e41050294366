package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// gatherEvidence adds what the latest numbers say to the explanations. At most unproven departures need one.
func (q *Queue) gatherEvidence(unproven int64) {
	a, span := &q.account, q.evidenceSpan()
	var most explanations
	if a.unusual != nil {
		most = a.unusual.most
	}
	outstanding := max(int64(taken(q.Latest)-a.taken), 0)
	if unproven = max(unproven, outstanding); unproven > 0 {
		r := q.rangeOver(span)
		q.explainReady(&most, unproven, r, span, q.uncountedDeliveries(span))
		if most.uncounted > 0 {
			q.explainWithoutLogins(unproven, r, span)
		}
		if most.purged+most.expired+most.overflow > 0 &&
			(q.consumersMayHaveLeft(span) || q.replacedChannel(q.Window.Now.Add(-span)) || q.Flow(span).Redelivered > 0) {
			most.requeued = outstanding
			if most.refused > 0 { // or refused publishes would be counted as the requeued messages, a second time
				most.surelyPurged, most.purged = max(most.surelyPurged-outstanding, 0), max(most.purged-outstanding, 0)
			}
		}
		q.allowForMissedAcks(&most, r, span)
	}
	most.limit(unproven, outstanding)
	if a.unusual != nil || most != (explanations{}) {
		a.events().most = most
	}
	a.examinedAt = q.Latest.At - q.counterDelay()
}

// counterDelay is how many milliseconds later than a depth the counters can show the same moment.
func (q *Queue) counterDelay() int64 {
	if q.fromPlugin {
		return 0
	}
	return q.Window.Lag().Milliseconds()
}

// explainReady looks for the reasons why n messages can have left without a delivery.
// Clients that no counter shows can have taken up to uncounted.
func (q *Queue) explainReady(most *explanations, n int64, r sampleRange, span time.Duration, uncounted int64) {
	overflow, expired := q.mayOverflow(r), q.mayExpire(span)
	if !overflow && !expired && r.maxReady == 0 && r.published == 0 {
		return
	}
	uncounted = max(uncounted, q.movedByShovel(r, span))
	if q.mayMissCounts(span) && q.Role != model.DeadLetterRole { // the purge of a DLQ alerts nobody
		if q.Periodic || q.consumersLeft(span) || q.probedBriefConsumer(span) {
			uncounted = max(uncounted, q.missableDeliveries(r))
		}
		if r.maxReady == 0 && q.account.consumers > 0 && q.replacedChannel(q.Window.Now.Add(-Recent)) {
			overflow, expired = overflow && q.RejectsWhenFull(), false
		}
	}
	expiredOnNodes := q.removals(model.LostByExpiry, span)
	expired = expired && !expiredOnNodes.Is(0)
	overflowedOnNodes := q.removals(model.LostByOverflow, span)
	overflow = overflow && (q.RejectsWhenFull() || !overflowedOnNodes.Is(0))
	if uncounted > 0 { // the numbers must then show more than that it was possible
		if overflow && !q.RejectsWhenFull() && r.maxReady < q.Effective.MaxLength.Or(r.maxReady+1) {
			// The nodes' total explains only those that the clients cannot have taken.
			overflow, most.overflow = false, max(most.overflow, min(n, overflowedOnNodes.Value))
		}
		expired = expired && (expiredOnNodes.Value >= uncounted || q.Role == model.RetryRole)
	}
	switch {
	case overflow && q.RejectsWhenFull():
		most.refused = n
	case overflow:
		most.overflow = n
	}
	switch {
	case expired:
		most.expired = n
		if !q.Effective.DeadLetterExchange.Known {
			q.Window.ttlExpiredAt = q.Window.Now
		}
	case expiredOnNodes.Value > 0:
		most.ownTTL = max(most.ownTTL, expiredOnNodes.Value)
	}
	if (!overflow || q.RejectsWhenFull()) && !expired {
		most.uncounted = max(most.uncounted, uncounted)
	}
	h := q.History
	for i := h.indexAt(q.account.examinedAt) + 1; i < len(h) && h[i].At <= q.Latest.At-q.counterDelay(); i++ {
		if i > 0 && h[i].Ready < h[i-1].Ready {
			q.explainFall(most, i, uncounted)
		}
	}
}

// missableDeliveries bounds those that the management API can have missed when a channel closed.
func (q *Queue) missableDeliveries(r sampleRange) int64 {
	if q.Periodic || q.probedBriefConsumer(q.evidenceSpan()) {
		return anyNumber
	}
	return r.delivered + r.maxUnacked
}

// mayOverflow reports whether the queue can have reached its length limit.
func (q *Queue) mayOverflow(r sampleRange) bool {
	s := q.Effective
	// A burst can be divided between two steps, and the depth can be from before it.
	return s.MaxLength.Known && r.maxDepth+2*r.published > s.MaxLength.Value || s.MaxLengthBytes.Known && r.published > 0
}

// mayExpire reports whether some ready message can have reached the queue's TTL in the last span.
func (q *Queue) mayExpire(span time.Duration) bool {
	ttl, h, lag := q.Effective.MessageTTL, q.History, q.Window.Lag().Milliseconds()
	if !ttl.Known {
		return q.Role == model.RetryRole && q.Effective.DeadLetterExchange.Known // each message has its own
	} else if ttl.Value <= 2*lag {
		return true
	}
	// The youngest messages are the last to leave, so one is old if the queue held more than was published since.
	for i := max(h.indexAt(q.Latest.At-span.Milliseconds()), 0); i < len(h); i++ {
		until := q.Latest.At
		if i+1 < len(h) {
			until = h[i+1].At
		}
		if int64(h[i].Ready) > q.publishedBetween(until-ttl.Value+lag, h[i].At-lag) && q.hasOldMessages(i, until) {
			return true
		}
	}
	return false
}

// hasOldMessages reports whether any message was there a TTL before that time. Their ages are unknown at the start.
func (q *Queue) hasOldMessages(i int, until int64) bool {
	h := q.History
	since := until - q.Effective.MessageTTL.Value + q.Window.Lag().Milliseconds()
	return q.publishedBetween(since, h[min(i+1, len(h)-1)].At) < int64(h[i].Ready) || depthOf(h.At(since)) > 0 ||
		since < h[0].At && depthOf(h[0]) > 0
}

func (q *Queue) publishedBetween(from, to int64) int64 {
	if from = max(from, q.History[0].At); from >= to {
		return 0
	}
	return flowBetween(q.History.At(from), q.History.At(to)).Published
}

// explainFall finds out whether a purge lowered the ready messages in the step to sample i.
func (q *Queue) explainFall(most *explanations, i int, uncounted int64) {
	h, lag := q.History, q.Window.Lag().Milliseconds()
	before, after := h[i-1], h[i]
	around := flowBetween(h[max(h.indexAt(before.At-lag), 0)], q.Latest)
	if limit := q.Effective.MaxLength; limit.Known && !q.RejectsWhenFull() { // the rest was an overflow
		before.Ready = uint32(min(int64(before.Ready), limit.Value))
	}
	fall := int64(before.Ready) - int64(after.Ready) - around.Delivered
	if fall <= 0 || int64(after.Ready) > around.Published {
		return
	}
	if uncounted > 0 {
		most.uncounted = max(most.uncounted, min(uncounted, int64(before.Ready)+around.Published))
		if fall <= uncounted {
			return
		}
	}
	// The part that no TTL explains is certain.
	expired := q.removals(model.LostByExpiry, time.Duration(q.Latest.At-before.At+lag)*time.Millisecond)
	sure, fitsTTL := fall, false
	if ttl := q.Effective.MessageTTL; ttl.Known && !expired.Is(0) {
		young := q.publishedBetween(after.At-ttl.Value+lag, before.At)
		sure -= max(int64(before.Ready)-young, 0)
		fitsTTL = after.At-ttl.Value >= h[0].At || int64(before.Ready) <= q.publishedBetween(h[0].At, after.At)
	} else if !ttl.Known && (expired.Value >= fall || most.expired > 0 && !expired.Known) {
		sure, fitsTTL = 0, expired.Is(fall) || q.Role == model.RetryRole
		most.expired = max(most.expired, int64(before.Ready)+around.Published)
	}
	if !fitsTTL && sure <= 0 && q.showsArrivals() {
		sure = fall - q.arrivedInTargets()
	}
	overflowed := q.removals(model.LostByOverflow, q.evidenceSpan())
	if after.Ready > 0 && !q.Effective.MaxLength.Known && overflowed.Value >= fall {
		sure, most.overflow = 0, max(most.overflow, int64(before.Ready)) // a new policy may have set a limit
	}
	if sure > 0 || !fitsTTL {
		if uncounted == 0 {
			most.surelyPurged += max(sure, 0)
		}
		most.purged += int64(before.Ready) + around.Published
	}
}
