package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// deadLetterTotal counts all that reaches a DLQ. The level, the tap and the source queues' accounts
// each give a lower bound, so the total is the highest of them.
type deadLetterTotal struct {
	// saved comes from the last process. It is kept until started.
	saved   *model.DLQLevel
	started bool
	level   levelRises
	// previous is the last sample that was counted.
	previous model.Sample
	// consumed counts completions. ownDepth is by how much our own reads of a quorum queue have changed the depth.
	consumed, ownDepth int64
	tapped, accounted  int64
	// total is the highest count, and assigned the part of it that is in some queue's deadLetters.
	total, assigned int64
	changedAt       time.Time
	// claims are the dead letters whose source is known, by the source's name.
	claims map[string]int64
	// waiting is how many have had no source since waitingSince.
	waiting      int64
	waitingSince time.Time
}

// countArrivals adds a sweep. rise and consumed are from advanceLevel, which allows for our own copies if copying.
func (q *Queue) countArrivals(rise, consumed int64, copying bool) {
	if q.arrived == nil {
		q.arrived = new(deadLetterTotal)
	}
	t, w := q.arrived, q.Window
	flow := flowBetween(t.previous, q.Latest)
	switch {
	case !t.started && q.read != nil && (t.saved != nil || q.startedEmpty):
		return // the depth and the counters cannot be compared with the saved ones yet
	case !t.started:
		t.start(q)
	case copying:
		t.consumed, t.ownDepth = t.consumed+consumed, t.ownDepth+flow.Growth-(rise-consumed)
	case t.previous.Counted && q.Latest.Counted:
		t.consumed += flow.Completed
	}
	t.previous = q.Latest
	if w.Since(w.lastRejoin) < w.Lag() && depthOf(q.Latest) == 0 {
		return // a queue that has just started can be listed as empty
	}
	t.level.observe(w.Now, depthOf(q.Latest)-t.ownDepth, t.consumed, w.Lag(), w.Since(w.gapEnd) >= w.Lag())
}

// start continues from the saved level. Without one, what the DLQ holds now is not counted, unless it is new.
func (t *deadLetterTotal) start(q *Queue) {
	saved := t.saved
	t.saved, t.started = nil, true
	if saved == nil {
		t.level.anchored = q.startedEmpty
		return
	}
	pending := saved.Pending
	t.level = levelRises{count: pending, settledCount: pending, offset: pending - saved.Depth, anchored: !saved.Unknown}
	raw := q.Stats.Counters.Value
	completed, published := raw.Completed()-saved.Completed.Value, raw.Published-saved.Published
	if saved.Completed.Known && q.Counted() && saved.Plugin == q.fromPlugin && min(completed, published) >= 0 {
		if q.Type == model.Quorum { // a thumper dlq command may have copied messages to the tail
			completed -= min(published, completed)
		}
		t.consumed = completed
	}
}

// savedLevel is nil for a DLQ that is empty and has never had a consumer.
func (q *Queue) savedLevel() *model.DLQLevel {
	t := q.arrived
	switch {
	case t != nil && t.saved != nil:
		return t.saved
	case t == nil && q.Role != model.DeadLetterRole, (t == nil || !t.started) && q.startedEmpty:
		return nil
	case t == nil || !t.started:
		return &model.DLQLevel{Unknown: true}
	}
	c := &q.counters
	saved := model.DLQLevel{
		Depth: t.total - t.level.offset - t.consumed + t.ownDepth, Pending: t.total - t.assigned,
		Unknown: q.read != nil && q.Type == model.Quorum,
	}
	if saved == (model.DLQLevel{}) && !q.HadConsumers {
		return nil
	}
	saved.Completed = model.Count{Value: c.acked.Raw() + c.autoAcked.Raw(), Known: t.previous.Counted}
	saved.Published, saved.Plugin = c.published.Raw(), q.fromPlugin
	return &saved
}

// addTapped counts what the DLQ's tap has seen. source is nil unless it belongs to another subject.
func (t *deadLetterTotal) addTapped(now time.Time, source *Queue, count int64) {
	t.tapped, t.changedAt = t.tapped+count, now
	if source != nil {
		t.claim(source, count)
	}
}

func (t *deadLetterTotal) claim(source *Queue, count int64) {
	if t.claims == nil {
		t.claims = map[string]int64{}
	}
	t.claims[source.ID.Name] += count
}

// observeDeadLetterTotals runs after the accounts of all queues have been updated.
func (w *Window) observeDeadLetterTotals() {
	for _, q := range w.Queues {
		roleKnown := !q.AwaitsTopology() || w.TopologySource.Problem != nil
		if t := q.arrived; t != nil && t.started && q.Role == model.DeadLetterRole && roleKnown {
			sourcesBusy := t.observeSources(q)
			t.updateTotal(q)
			t.assign(q, sourcesBusy)
		}
	}
	if w.Topology != nil {
		w.countedVhosts = slices.DeleteFunc(w.countedVhosts, func(name string) bool { return !w.Hidden(name) })
		for name := range w.Vhosts {
			if !w.Hidden(name) {
				w.countedVhosts = append(w.countedVhosts, name)
			}
		}
		slices.Sort(w.countedVhosts)
	}
}

// observeSources adds what the source queues' accounts have proven, and reports whether they may prove more.
func (t *deadLetterTotal) observeSources(q *Queue) (busy bool) {
	for _, id := range q.SourceQueues {
		source := q.Window.byID[id]
		if source == nil || !source.deadLettersOnlyTo(q) {
			continue
		}
		a := &source.account
		busy = busy || source.Accountable() && (!a.settled || a.unusual != nil && len(a.unusual.unrouted) > 0)
		if n := a.DeadLettered - source.deadLetteredBefore; n > 0 {
			t.accounted, t.changedAt = t.accounted+n, q.Window.Now
			if len(q.SourceQueues) > 1 && !q.tapActive() {
				t.claim(source, n)
			}
		}
	}
	return busy && !q.tapActive()
}

func (t *deadLetterTotal) updateTotal(q *Queue) {
	w, s := q.Window, q.Effective
	total := max(t.total, t.level.count, t.tapped)
	onlyRejects := q.arrivals.rejections.passed > 0 && len(q.arrivals.consumed.recent(w.Now)) == 0
	// An account can take a purge for dead letters, so it counts only where the level misses arrivals.
	if s.MessageTTL.Known || !q.hasRoom() || s.MaxLengthBytes.Known || onlyRejects {
		total = max(total, t.accounted)
	}
	if total > t.total {
		t.total, t.changedAt = total, w.Now
	}
	// At rest, no count is still to show these messages, so each continues from the total.
	if min(w.Since(t.changedAt), w.Since(w.gapEnd)) > 3*w.Lag() && len(t.level.recent) == 0 && q.read == nil {
		t.level.raise(t.total)
		t.claims, t.accounted = nil, min(t.accounted, t.total)
		if q.tapActive() {
			t.tapped = t.total
		}
	}
}

// assign gives new dead letters to their source queues. The rest go to the DLQ once no source can claim them.
func (t *deadLetterTotal) assign(q *Queue, sourcesBusy bool) {
	w := q.Window
	give := func(to *Queue, n int64) {
		to.deadLetters, t.assigned, t.waiting = to.deadLetters+n, t.assigned+n, max(t.waiting-n, 0)
	}
	for _, id := range q.SourceQueues {
		n := min(t.claims[id.Name], t.total-t.assigned)
		if n > 0 && w.byID[id] != nil {
			t.claims[id.Name] -= n
			give(w.byID[id], n)
		}
	}
	if len(q.SourceQueues) < 2 || !sourcesBusy && w.Since(t.changedAt) > w.Lag() {
		give(q, t.total-t.assigned)
	} else if w.Since(t.waitingSince) > Recent {
		give(q, t.waiting)
	}
	if t.waiting == 0 {
		t.waiting, t.waitingSince = t.total-t.assigned, w.Now
	}
}
