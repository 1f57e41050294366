package window

import (
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// lossBucket is the longest time that one entry of the recent losses covers.
const lossBucket = 10 * time.Minute

// recordDeparture finds where some messages went: to a dead-letter queue, or nowhere.
func (q *Queue) recordDeparture(l model.Loss) {
	s, reach := q.Effective, q.DeadLetterRoute.Reach
	switch {
	case l.Cause == refused && (s.Overflow != "reject-publish-dlx" || !s.DeadLetterExchange.Known):
		return
	case l.Cause == model.LostByPurge && q.Role == model.DeadLetterRole:
		l.Proven = q.Window.Now
		q.changeLosses(func(all *model.Losses) {
			all.Discarded, all.RecentDiscards = all.Discarded+l.Count, withLoss(all.RecentDiscards, l)
		})
		return
	case !s.DeadLetterExchange.Known && l.Cause == model.LostByReject && q.rejectsAfterCopy():
		q.account.DeadLettered += l.Count
		return
	case !s.DeadLetterExchange.Known:
		q.recordLoss(l)
		return
	}
	if wait, drops := q.CycleDrops(); drops && droppedInCycle[l.Cause] {
		l.Proven = q.Window.Now.Add(wait)
		q.account.events().inCycle = withLoss(q.account.events().inCycle, l)
		return
	}
	// Messages whose own TTL ends at the same time look like a purge, until they arrive.
	if l.Cause != model.LostByPurge || q.arrivedInTargets() >= l.Count && !q.removals(model.LostByExpiry, Recent).Is(0) {
		l.Count -= q.claimArrivals(l)
	}
	targets := q.deadLetterTargets()
	switch {
	case l.Count == 0, l.Cause == refused:
	case l.Cause == model.LostByPurge, l.Cause == unexplained:
		q.recordLoss(l)
	case s.DeadLetterStrategy == topology.AtLeastOnce: // the queue keeps them until they arrive
		q.account.DeadLettered += l.Count
	case reach == model.ReachNever:
		q.recordLoss(l)
	case len(targets) == 0 || slices.ContainsFunc(targets, (*Queue).hidesArrivals):
		q.recordUnseenArrivals(l)
	case !slices.ContainsFunc(targets, (*Queue).hasRoom):
		l.Cause, l.FullDLQ = model.LostByOverflow, targets[0].ID.Name
		q.recordLoss(l)
	case reach == model.ReachAlways:
		u := q.account.events()
		u.unrouted = withLoss(u.unrouted, l)
	case reach == model.ReachSomeKeys && q.Flow(q.evidenceSpan()).Unfinished() >= l.Count:
		q.recordLoss(l)
	default:
		q.recordUnseenArrivals(l)
	}
}

// recordUnseenArrivals relies on the topology, for messages whose arrival could not have been seen.
func (q *Queue) recordUnseenArrivals(l model.Loss) {
	if q.DeadLetterRoute.Reach == model.ReachAlways || q.Role == model.RetryRole {
		q.account.DeadLettered += l.Count
		return
	}
	l.Cause = unexplained
	q.recordLoss(l)
}

// routeWaitingLosses decides about dead letters that did not arrive, once the topology is newer than they are.
func (q *Queue) routeWaitingLosses() {
	u, w := q.account.unusual, q.Window
	if u == nil || len(u.unrouted) == 0 {
		return
	}
	broken := q.DeadLetterRoute.Reach == model.ReachNever || q.DeadLetterRoute.Reach == model.ReachUnset
	u.unrouted = slices.DeleteFunc(u.unrouted, func(l model.Loss) bool {
		if broken {
			q.addLoss(l)
			return true
		}
		checked := w.TopologySource.Up && !w.topologyWaits && w.Since(l.From) > w.TopologySource.Period+w.Lag() &&
			w.TopologySource.LastSuccess.After(l.From)
		if checked {
			q.account.DeadLettered += l.Count
		}
		return checked
	})
}

// deadLetterTargets are the watched queues that the broker may send this queue's dead letters to.
// If the route is broken, they are those that it will lead to once it is repaired.
func (q *Queue) deadLetterTargets() (targets []*Queue) {
	if q.DeadLetterRoute.Reach == model.ReachNever {
		isDLQ := func(other *Queue) bool { return other != q && other.Role == model.DeadLetterRole }
		return slices.DeleteFunc(slices.Clone(q.Group.Queues), func(other *Queue) bool { return !isDLQ(other) })
	}
	for _, id := range q.DeadLetterRoute.Queues {
		if target := q.Window.byID[id]; target != nil && target != q {
			targets = append(targets, target)
		}
	}
	return targets
}

// hidesArrivals reports whether messages can arrive in the queue without a trace in its numbers.
func (q *Queue) hidesArrivals() bool {
	s := q.Effective
	return q.Role != model.DeadLetterRole || !q.Accountable() || !q.account.anchored || q.Uncounted ||
		s.MessageTTL.Known || s.DeadLetterExchange.Known || s.MaxLengthBytes.Known ||
		q.Flow(q.evidenceSpan()).Unfinished() > 0 || q.rangeOver(q.evidenceSpan()).maxDepth > depthOf(q.Latest)
}

// showsArrivals reports whether each of the queue's dead letters would raise the depth or the counters of a DLQ.
func (q *Queue) showsArrivals() bool {
	targets := q.deadLetterTargets()
	return q.DeadLetterRoute.Reach == model.ReachAlways && len(targets) > 0 &&
		!slices.ContainsFunc(targets, (*Queue).hidesArrivals)
}

// noneArrivedSinceExact reports whether the queue is known to have had no dead letters since its account was exact.
func (q *Queue) noneArrivedSinceExact() bool {
	arrived := func(target *Queue) bool { return target.account.unclaimedAt >= q.account.exactAt }
	return q.showsArrivals() && !slices.ContainsFunc(q.deadLetterTargets(), arrived)
}

func (q *Queue) hasRoom() bool {
	limit := q.Effective.MaxLength
	return !limit.Known || int64(q.Latest.Ready) < limit.Value
}

func (q *Queue) arrivedInTargets() (sum int64) {
	for _, target := range q.deadLetterTargets() {
		sum += int64(target.account.unclaimed)
	}
	return sum
}

// deathReasons gives the broker's word for each cause of a dead letter.
var deathReasons = map[model.LossCause]string{
	model.LostByReject: "rejected", model.LostByDeliveryLimit: "delivery_limit", model.LostByExpiry: "expired",
	model.LostByOverflow: "maxlen", refused: "maxlen",
}

// claimArrivals matches messages that have left with those that arrived in the dead-letter targets.
func (q *Queue) claimArrivals(l model.Loss) (claimed int64) {
	copies := q.DeadLetterRoute.Reach == model.ReachAlways // each target may get every message
	for _, target := range q.deadLetterTargets() {
		shared := len(target.SourceQueues) > 1
		if shared && l.Cause == unexplained { // the arrivals may be those of another queue
			continue
		}
		open := l.Count
		if !copies {
			open -= claimed
		}
		n := min(open, int64(target.account.unclaimed))
		target.account.unclaimed -= int32(n)
		claimed = min(claimed+n, l.Count)
		if a := target.arrivals; a != nil && n > 0 && shared {
			reason, known := deathReasons[l.Cause]
			if !known {
				reason = "unknown"
			}
			a.sources.Deaths = model.Deaths{Source: q.ID.Name, Reason: reason, Count: n, Since: l.From}.AddTo(a.sources.Deaths)
		}
	}
	q.account.DeadLettered += claimed
	return claimed
}

func (q *Queue) recordLoss(l model.Loss) {
	l.From = q.earliestStart(l)
	if l.Count -= q.holdBack(l); l.Count > 0 {
		q.addLoss(l)
	}
}

func (q *Queue) addLoss(l model.Loss) {
	if l.Cause == unexplained {
		q.markUnexplained()
		q.changeLosses(func(all *model.Losses) { all.Unexplained += l.Count })
		return
	}
	l.FirstProven, l.Proven = q.Window.Now, q.Window.Now
	q.changeLosses(func(all *model.Losses) {
		totals := map[model.LossCause]int64{}
		maps.Copy(totals, all.Totals)
		totals[l.Cause] += l.Count
		all.Totals, all.Recent = totals, withLoss(all.Recent, l)
	})
}

func (q *Queue) markUnexplained() {
	u := q.account.events()
	if !q.Unexplained() {
		u.unexplainedSince = q.Window.millis()
	}
	u.unexplainedAt = q.Window.millis()
}

// changeLosses replaces the losses, because reports share them.
func (q *Queue) changeLosses(change func(*model.Losses)) {
	next := new(model.Losses)
	if q.account.Losses != nil {
		*next = *q.account.Losses
	}
	change(next)
	q.account.Losses = next
}

// withLoss returns a new list that includes l, and none that is older than Retention.
func withLoss(list []model.Loss, l model.Loss) []model.Loss {
	list = slices.DeleteFunc(slices.Clone(list), func(old model.Loss) bool { return l.To.Sub(old.To) > Retention })
	for i := len(list) - 1; i >= 0 && l.To.Sub(list[i].From) < lossBucket; i-- {
		if old := &list[i]; old.Cause == l.Cause && old.FullDLQ == l.FullDLQ &&
			slices.Equal(old.Possible, l.Possible) && l.From.Sub(old.To) <= time.Minute {
			old.Count, old.Proven = old.Count+l.Count, l.Proven
			if l.To.After(old.To) {
				old.To = l.To
			}
			return list
		}
	}
	return append(list, l)
}

// RecentLosses are those of the last Retention, oldest first.
func (q *Queue) RecentLosses() []model.Loss {
	if q.account.Losses == nil {
		return nil
	}
	return q.Window.retained(q.account.Losses.Recent)
}

// RecentDiscards is the same for the dead letters that were purged from a DLQ.
func (q *Queue) RecentDiscards() []model.Loss {
	if q.account.Losses == nil {
		return nil
	}
	return q.Window.retained(q.account.Losses.RecentDiscards)
}

func (w *Window) retained(losses []model.Loss) []model.Loss {
	for len(losses) > 0 && w.Since(losses[0].To) > Retention {
		losses = losses[1:]
	}
	return losses
}

// minDeliveries is how many deliveries give a share of failures.
const minDeliveries = 20

// FailingShare estimates the part of the Recent deliveries that consumers took and did not complete.
func (q *Queue) FailingShare() model.Maybe[float64] {
	u, flow := q.account.unusual, q.Flow(Recent)
	if u == nil || q.Latest.At-u.failedAt > Recent.Milliseconds() {
		return model.Maybe[float64]{}
	}
	first := flow.Delivered - flow.Redelivered
	failed := first - flow.Completed - (flow.Growth - flow.ReadyGrowth)
	if !q.Accountable() || q.Uncounted || first < minDeliveries || failed <= 0 {
		return model.Maybe[float64]{}
	}
	return model.Some(min(float64(failed)/float64(first), 1))
}

// rejectsAfterCopy reports whether a reject loses nothing, because the worker has published a copy. The queue of
// another application can have the same layout, so the workers must also poll as the framework's do.
func (q *Queue) rejectsAfterCopy() bool {
	return q.Workers.RejectAfterCopy && q.Workers.Poll == (q.Stats.Counters.Value.Gets > 0)
}
