package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// The broker collects a channel's counters for the management API every few seconds, and removes those of closed
// channels every two minutes. If that comes first, the last acks are never counted, and look like rejects.

// consumersLeft reports whether the number of consumers has fallen in the last span.
func (q *Queue) consumersLeft(span time.Duration) bool {
	return q.Latest.At-q.account.consumersLeftAt <= span.Milliseconds()
}

// consumersMayHaveLeft includes consumers that came and went between two sweeps.
func (q *Queue) consumersMayHaveLeft(span time.Duration) bool {
	return q.account.consumers == 0 || q.consumersLeft(span)
}

// replacedChannel reports whether the list of channels shows that a consumer may have been replaced since that time.
func (q *Queue) replacedChannel(since time.Time) bool {
	return q.Window.channelClosedAt[q.ID].After(since)
}

// consumersStay reports whether the queue has shown no sign of a client that comes and goes.
func (q *Queue) consumersStay() bool {
	return !q.Periodic && q.Stats.Counters.Value.Gets == 0 && !q.consumersLeft(Retention) &&
		!q.replacedChannel(q.Window.Now.Add(-Recent)) && (q.account.consumers > 0 || q.Latest.Delivered == 0)
}

// allowForMissedAcks accepts that what consumers held may have been acked, if a channel has closed.
func (q *Queue) allowForMissedAcks(most *explanations, r sampleRange, span time.Duration) {
	a := &q.account
	closedAt := a.consumersLeftAt
	if listed, ok := q.Window.channelClosedAt[q.ID]; ok {
		closedAt = max(closedAt, q.Latest.At-q.Window.Since(listed).Milliseconds())
	}
	switch {
	case !q.mayMissCounts(span + q.Window.TopologySource.Period):
	case q.Periodic && q.consumersMayHaveLeft(span) && !q.Stats.Counters.Value.MostlyGets():
		most.missedAcks = max(most.missedAcks, r.maxDepth+r.published)
	case closedAt > a.examinedAt+q.counterDelay():
		most.missedAcks = max(most.missedAcks, r.maxUnacked, r.takenStep)
	case q.Periodic && a.consumers == 0:
		most.missedAcks = max(most.missedAcks, r.maxUnacked)
	}
}

// mayMissCounts reports whether the numbers are those of the management API, and any channel closed in the last span.
func (q *Queue) mayMissCounts(span time.Duration) bool {
	return !q.fromPlugin && q.Window.Since(q.Window.anyChannelClosedAt) <= span
}

// holdBack keeps as many losses as missed counts can explain, until a new list of channels shows that none has closed.
func (q *Queue) holdBack(l model.Loss) (held int64) {
	if !q.mayMissCounts(min(q.sinceExact(), Recent)) || l.Cause == unexplained || len(q.Channels()) == 0 {
		return 0
	}
	u := q.account.events()
	r := q.rangeOver(q.evidenceSpan())
	if l.Cause == model.LostByReject {
		held = r.maxUnacked
	} else if r.maxReady == 0 && l.Cause != model.LostByDeliveryLimit { // no depth has shown them
		held = q.missableDeliveries(r)
	}
	for _, earlier := range u.unconfirmed {
		held -= earlier.Count
	}
	if l.Count = min(l.Count, held); l.Count > 0 {
		u.unconfirmed = append(u.unconfirmed, l)
	}
	return max(l.Count, 0)
}

// confirmLosses decides about those that were held back.
func (q *Queue) confirmLosses() {
	u, w := q.account.unusual, q.Window
	if u == nil {
		return
	}
	u.unconfirmed = slices.DeleteFunc(u.unconfirmed, func(l model.Loss) bool {
		listed := w.Clients != nil && w.ClientsAt.Sub(l.To) >= w.Lag()
		if !listed && w.Since(l.To) < Recent {
			return false
		}
		if !listed || q.replacedChannel(l.From) {
			l.Cause = unexplained
		}
		q.addLoss(l)
		return true
	})
}
