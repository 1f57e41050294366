package api

import (
	"fmt"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// lossEvidence describes the unintended losses of the last day, by the key of the promise that they broke.
// It covers the work queue, and the retry and dead-letter queues that keep its promises.
func (v *View) lossEvidence(q *Row) map[string][]string {
	work, evidence := q.workQueue().Profile, map[string][]string{}
	ids := slices.Concat([]model.QueueID{work.ID}, work.RetryQueues, work.DeadLetterQueues)
	if !slices.Contains(ids, q.Profile.ID) {
		ids = append(ids, q.Profile.ID)
	}
	for _, id := range ids {
		queue := q.Report.Queue(id)
		if queue == nil || queue.Account.Losses == nil {
			continue
		}
		name, losses := id.Name, v.recentLosses(queue)
		if id == q.Profile.ID {
			name = "It"
		}
		for _, cause := range model.LossCauses {
			var key string
			var sum model.Loss
			for _, l := range losses {
				broken := promiseBrokenBy(l.Loss, queue.Profile.Role)
				if l.Cause != cause || l.Intended || broken == "" {
					continue
				}
				if key == "" {
					key, sum.To = broken, l.To
				}
				sum.Count, sum.From = sum.Count+l.Count, l.From
			}
			if key != "" {
				evidence[key] = append(evidence[key], fmt.Sprintf("%s lost %s %s, %s.", name,
					display.Plural(sum.Count, "message"), display.Period(sum.From, sum.To), display.LostBy(cause)))
			}
		}
	}
	return evidence
}

// promiseBrokenBy returns the key of the promise that a loss breaks, or "". No promise is about a purge, for example.
func promiseBrokenBy(l model.Loss, role model.Role) string {
	switch {
	case l.Cause == model.LostByRestart:
		return survivesKey
	case l.Cause == model.LostByReject, l.Cause == model.LostByDeliveryLimit:
		return failuresKey
	case lostByLimit(l) && (l.FullDLQ != "" || role == model.DeadLetterRole || role == model.RetryRole):
		return failuresKey // they had failed
	}
	return ""
}

// lostByLimit reports whether a TTL or a length limit caused the loss.
func lostByLimit(l model.Loss) bool {
	return l.Cause == model.LostByExpiry || l.Cause == model.LostByOverflow
}
