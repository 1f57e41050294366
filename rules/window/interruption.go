package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// keepDeleted is how long a deleted queue's losses are reported.
const keepDeleted = time.Hour

// interruption is a restart or a deletion of a queue that held messages. Its cost is known once the numbers are back.
type interruption struct {
	cause model.LossCause
	// from is the last sweep before it, and to the first after.
	from, to time.Time
	// held is how many messages the queue must have had, and atRisk how many of them can be lost.
	held, atRisk int64
	// doubtful is how many of those a consumer may have completed after the last sweep.
	doubtful int64
	// first is the first sample after it. earlier is what was published minus what was completed before that.
	first   model.Sample
	earlier int64
	// delivered and vhostDelivered count the deliveries of the queue and of its vhost at from.
	delivered      int64
	vhostDelivered uint32
	// countsKept means that the queue's last deliveries are in its counters. The management API removes them.
	countsKept bool
}

// transientMessages counts those that a restart of the queue's node removes. It counts all if that is not known.
func (q *Queue) transientMessages() int64 {
	s := &q.Stats
	switch {
	case q.Type != model.Classic:
		return 0
	case q.Durable:
		return max(s.Depth().Value-s.Persistent.Value, 0)
	}
	return s.Depth().Value
}

// startInterruption is called with the history up to the last sample before it. It returns nil if nothing was at risk.
// Consumers may have worked until the last moment, so it allows for twice their fastest recent rate.
func (q *Queue) startInterruption(cause model.LossCause) *interruption {
	a, w := &q.account, q.Window
	if a.comparableFrom == 0 && a.Since == 0 || len(q.History) == 0 || q.Uncounted || q.Periodic || q.read != nil {
		return nil
	}
	unseen := time.Duration(w.millis()-q.Latest.At) * time.Millisecond
	held := depthOf(q.Latest)
	if flow := q.flowAgo(min(2*w.Lag(), q.HistoryLength()), 0); a.consumers > 0 || flow.Delivered > 0 {
		held = min(held, depthOf(q.Ago(2*w.Lag())))
		held -= 2 * q.rangeOver(2*w.Lag()).completed * int64(unseen+w.Lag()) / int64(max(w.Sweep.Period, time.Second))
	}
	i := &interruption{cause: cause, from: w.Now.Add(-unseen), to: w.Now, held: held, atRisk: held}
	i.delivered, i.vhostDelivered, i.countsKept = q.counters.delivered.Raw(), a.vhostDelivered, q.fromPlugin
	if cause == model.LostByRestart {
		i.atRisk, i.doubtful = int64(a.transient)-(depthOf(q.Latest)-held), q.mayHaveCompleted(held)
	}
	if i.atRisk <= 0 {
		return nil
	}
	return i
}

// mayHaveCompleted is how many of the held messages consumers may have completed between the last sweep and a
// restart, beyond their recent rate. The restart removes the counters that would show it.
func (q *Queue) mayHaveCompleted(held int64) int64 {
	a, span := &q.account, 2*q.Window.Lag()
	// The rate of a consumer that has only just begun to work is not known yet.
	attached := a.consumersChangedAt > a.consumersLeftAt && q.Latest.At-a.consumersChangedAt <= span.Milliseconds()
	active := q.Flow(span).Delivered+q.Flow(span).Completed > 0 || q.probedWorkBeforeRestart()
	wasIdle := q.flowAgo(min(time.Minute+span, q.HistoryLength()), min(span, q.HistoryLength())).Completed == 0
	switch {
	case wasIdle && (attached || active):
		return held
	case q.Progress.Stuck <= q.Contract.MaxProcessing || q.Contract.MaxProcessing == 0:
		return max(int64(q.Latest.Unacked)-(depthOf(q.Latest)-held), 0)
	}
	return 0
}

// findInterruption compares a sweep with the last sample, and reports whether the queue has started again since then.
// Call it before the sweep's counters are recorded.
func (q *Queue) findInterruption(reductions int64) (found bool) {
	a, w := &q.account, q.Window
	since := w.Now.Add(-time.Duration(w.millis()-q.Latest.At) * time.Millisecond)
	host := w.Nodes[q.Stats.Node]
	raw, c := q.Stats.Counters.Value, &q.counters
	// The management API can list a new queue as empty before its process has reported.
	younger := reductions < a.reductions && (reductions > 0 || raw.Published < c.published.Raw())
	// A quorum queue's process is also new if it has another leader, but then it keeps its messages.
	newProcess := younger && w.sourceChanged <= q.Latest.At &&
		(q.Type == model.Classic || q.leader.since <= q.Latest.At && !w.unstableAt.After(since))
	var cause model.LossCause
	switch {
	case a.Since == 0 || !q.Accountable():
		return false
	case host != nil && host.RestartedAt.After(since), newProcess && w.unstableAt.After(since):
		cause = model.LostByRestart
	case newProcess && q.Role != model.DeadLetterRole:
		cause = model.LostByDeletion
	default:
		return newProcess
	}
	if cause == model.LostByDeletion {
		a.events().redeclaredAt = w.Now
	}
	if i := q.startInterruption(cause); i != nil && a.events().restart == nil {
		if last, ok := w.Snapshot.DeletedCounters[q.ID]; ok {
			raw = last
		}
		published, completed := raw.Published-c.published.Raw(), raw.Completed()-c.acked.Raw()-c.autoAcked.Raw()
		if !q.fromPlugin || w.sourceChanged > q.Latest.At || min(published, completed) < 0 { // they have started again
			published, completed, i.countsKept = raw.Published, raw.Completed(), false
			if len(w.Nodes) > 1 { // the other nodes may have kept their counts
				published = 0
			}
		}
		i.earlier, a.unusual.restart = published-completed, i
	}
	return true
}

// settleInterruption records the messages that did not come back.
func (q *Queue) settleInterruption() {
	u, w := q.account.unusual, q.Window
	if u == nil || u.restart == nil {
		return
	}
	i := u.restart
	if i.first.At == 0 {
		i.first = q.Latest
	}
	if w.Since(i.to) < w.Lag() {
		return
	}
	u.restart = nil
	// The depth may not show the latest publishes, and the counters may not show the latest completions.
	r := q.rangeOver(w.Lag())
	expected := i.held + i.earlier + int64(r.minNet-net(i.first)) - 2*r.completed
	q.recordInterruption(i, min(i.atRisk, expected-r.maxDepth), q)
}

// recordInterruption gives the missing messages to owner, which is the queue or its successor of the same name.
// A consumer may have emptied the queue just before it was deleted.
func (q *Queue) recordInterruption(i *interruption, missing int64, owner *Queue) {
	w, doubtful := q.Window, int64(0)
	switch vhost := w.deliveredIn[q.ID.Vhost]; {
	case i.cause == model.LostByRestart:
		doubtful = min(i.doubtful, missing)
	case q.Effective.Expires.Known && w.byID[q.ID] != q: // it expires only while nobody uses it
	case q.uncountedDeliveries(w.Since(i.from)+w.Lag()) > 0, !i.countsKept && !vhost.Known:
		doubtful = missing
	case !i.countsKept:
		doubtful = min(max(int64(int32(uint32(vhost.Value)-i.vhostDelivered)), 0), missing)
	}
	for cause, n := range map[model.LossCause]int64{i.cause: missing - doubtful, unexplained: doubtful} {
		if n > 0 {
			owner.addLoss(model.Loss{Cause: cause, Count: n, From: i.from, To: i.to})
		}
	}
}

// observeDeletion keeps a queue that the inventory no longer has, if it held messages or has lost some.
func (w *Window) observeDeletion(q *Queue) {
	if w.listed(q.ID) || w.Hidden(q.ID.Vhost) || !w.Cluster.Vhosts.Match(q.ID.Vhost) || q.Subject.Drill() {
		return
	}
	u, expires := q.account.events(), q.Effective.Expires.Known
	byDesign := q.AutoDelete || q.Exclusive || q.Role == model.DeadLetterRole && !expires && q.Durable
	u.restart, u.downtime = nil, nil
	if !byDesign && q.account.Since != 0 {
		u.restart = q.startInterruption(model.LostByDeletion)
	}
	if u.restart != nil || len(q.RecentLosses()) > 0 {
		q.Profile, q.Group, q.report = new(*q.Profile), nil, nil // so that the old inventory can be freed
		q.clearStats()
		w.Deleted[q.Subject], w.deletedByID[q.ID] = append(w.Deleted[q.Subject], q), q
	}
}

// adoptLosses gives a new queue the losses of the deleted one of its name.
func (w *Window) adoptLosses(q *Queue, id model.QueueID) {
	if old := w.deletedByID[id]; old != nil && old.account.Losses != nil {
		q.account.Losses, old.account.Losses = old.account.Losses, nil
	}
}

// observeDeleted records what deleted queues took with them, and forgets them later.
func (w *Window) observeDeleted() {
	for subject, deleted := range w.Deleted {
		w.Deleted[subject] = slices.DeleteFunc(deleted, func(q *Queue) bool {
			q.settleDeletion()
			losses := q.RecentLosses()
			done := !q.Unsettled() && (len(losses) == 0 || w.Since(losses[len(losses)-1].To) > keepDeleted)
			if done && w.deletedByID[q.ID] == q {
				delete(w.deletedByID, q.ID)
			}
			return done
		})
		if len(w.Deleted[subject]) == 0 {
			delete(w.Deleted, subject)
		}
	}
}

func (q *Queue) settleDeletion() {
	u, w := q.account.unusual, q.Window
	i := u.restart
	if i == nil {
		return
	}
	if last, ok := w.Snapshot.DeletedCounters[q.ID]; ok && q.fromPlugin {
		i.earlier = min(i.earlier, i.delivered-last.Delivered)
	}
	if w.Since(i.to) < w.Lag() || w.AnyNodeDown && w.Since(i.to) < Recent { // the queue may return with its node
		return
	}
	u.restart = nil
	if w.unstableAt.After(i.from) {
		if q.Durable {
			return
		}
		i.cause = model.LostByRestart
	}
	q.recordInterruption(i, i.held+i.earlier, cmp.Or(w.byID[q.ID], q))
}

// LostByRestart adds up what restarts have cost since that time.
func (w *Window) LostByRestart(since time.Time) (lost, queues int64) {
	add := func(q *Queue) {
		before := lost
		for _, l := range q.RecentLosses() {
			if l.Cause == model.LostByRestart && !l.Proven.Before(since) {
				lost += l.Count
			}
		}
		queues += min(lost-before, 1)
	}
	for _, q := range w.Queues {
		add(q)
	}
	for _, deleted := range w.Deleted {
		for _, q := range deleted {
			add(q)
		}
	}
	return lost, queues
}
