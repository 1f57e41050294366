package window

import (
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// maxBaselineGap is how long after the first sweep a queue's first count may come. After a longer
// time without a count, fewer messages prove nothing: they may be new ones that came after a purge.
const maxBaselineGap = time.Minute

// backlogRules can be in breach only because a queue holds messages that nobody takes.
var backlogRules = model.Rules(model.Backlog, model.Wait, model.NoConsumers, model.QueueFull, model.Unroutable)

// firstStart holds the baselines of the queues that have had no new message since the first sweep ever.
type firstStart struct {
	// baselines is nil until that sweep, or until those of an earlier process are restored.
	baselines        map[model.QueueID]*baseline
	baselinesChanged bool
}

type baseline struct {
	model.Baseline
	// counted is when this process last had a count, and total is its own count of the queue's publishes.
	counted time.Time
	total   model.Count
}

// Leftover implements model.Scope.
func (w *Window) Leftover(f *model.Finding) bool {
	b, q := w.baselines[f.QueueID()], w.queueOf(f)
	if b == nil || q == nil || q.gotDeadLetters() {
		return false
	}
	return f.Rule == model.DeadLetters || backlogRules.Has(f.Rule) && !b.Failing
}

func (q *Queue) gotDeadLetters() bool {
	return q.arrivals != nil && !q.arrivals.last.IsZero() || q.Tap != nil && !q.Tap.last.IsZero()
}

// RestoreBaselines says that an earlier process made the first sweep, and gives the baselines that it had left.
// If this process has baselines too, only the queues that are unchanged for both keep theirs.
func (w *Window) RestoreBaselines(saved []model.Baseline) {
	own := w.baselines
	w.baselines, w.baselinesChanged = map[model.QueueID]*baseline{}, true
	for _, b := range saved {
		if own == nil {
			w.baselines[b.Queue] = &baseline{Baseline: b}
		} else if ours := own[b.Queue]; ours != nil && ours.Count.Value <= b.Count.Or(ours.Count.Value) {
			ours.Failing = ours.Failing || b.Failing
			w.baselines[b.Queue] = ours
		}
	}
}

// TakeBaselines returns the baselines, sorted by queue, if they have changed since the last call.
func (w *Window) TakeBaselines() (all []model.Baseline, changed bool) {
	if !w.baselinesChanged {
		return nil, false
	}
	w.baselinesChanged = false
	for _, id := range slices.SortedFunc(maps.Keys(w.baselines), model.QueueID.Compare) {
		all = append(all, w.baselines[id].Baseline)
	}
	return all, true
}

// observeBaselines takes the baselines at the first sweep ever, and compares each later sweep with them.
func (w *Window) observeBaselines() {
	if w.baselines == nil {
		w.baselines, w.baselinesChanged = map[model.QueueID]*baseline{}, true
		for _, q := range w.Queues {
			if !q.Stats.Down() {
				w.baselines[q.ID] = &baseline{Baseline: model.Baseline{Queue: q.ID, At: w.Now}}
			}
		}
	}
	for id := range w.baselines {
		if q := w.byID[id]; q != nil {
			q.updateBaseline()
		} else if !w.Hidden(id.Vhost) {
			w.dropBaseline(id)
		}
	}
}

func (w *Window) dropBaseline(id model.QueueID) {
	delete(w.baselines, id)
	w.baselinesChanged = true
}

// updateBaseline compares the latest sweep and probe with the queue's baseline, if it has one.
func (q *Queue) updateBaseline() {
	w := q.Window
	b := w.baselines[q.ID]
	if b == nil {
		return
	}
	before := b.Baseline
	if q.gotDeadLetters() || !b.observeCount(q) || !b.observePublishes(q) {
		w.dropBaseline(q.ID)
		return
	}
	b.Failing = b.Failing || q.consumerFails()
	w.baselinesChanged = w.baselinesChanged || b.Baseline != before
}

// observeCount reports whether the queue still holds old messages, and no others.
func (b *baseline) observeCount(q *Queue) bool {
	w, depth := q.Window, q.Stats.Depth()
	count := max(depth.Value+q.Stats.HeldDeadLetters.Value, q.Ready().Value)
	switch {
	case !b.Count.Known && w.Since(b.At) > maxBaselineGap:
		return false
	case !depth.Known && !q.Ready().Known:
		return true
	case !b.Count.Known:
		b.At, b.Failing = time.Time{}, q.hasConsumer()
	case q.BeingRead(): // a thumper dlq command moves the count both ways, and the arrivals allow for that
		b.counted = w.Now
		return true
	case count > b.Count.Value, count < b.Count.Value && w.Since(b.counted) > maxBaselineGap:
		return false
	}
	b.Count, b.counted = model.Some(count), w.Now
	return count > 0
}

// observePublishes reports whether nothing was published. A queue at its length limit shows that in no other way.
func (b *baseline) observePublishes(q *Queue) bool {
	if !q.Counted() {
		return true
	}
	c := &q.counters.published
	published := c.total > b.total.Value
	if !b.total.Known { // only the broker's own counter covers the time before this process; a restart sets it to 0
		published = b.Published.Known && b.Plugin == q.fromPlugin && c.Raw() != b.Published.Value && c.Raw() > 0
	}
	b.total, b.Published, b.Plugin = model.Some(c.total), model.Some(c.Raw()), q.fromPlugin
	return !published || q.Role == model.DeadLetterRole || q.BeingRead() // a thumper dlq command can publish copies
}

func (q *Queue) hasConsumer() bool {
	return q.Consumers().Value > 0 || q.Stats.Unacked.Value > 0 && !q.BeingRead()
}

// consumerFails reports whether a consumer has come for the old messages, and hangs, crash-loops or is gone again.
// One that works them off is no new problem.
func (q *Queue) consumerFails() bool {
	p, w := &q.Progress, q.Window
	attended := min(p.Stuck, w.Since(p.Returned))
	hangs := q.hasConsumer() && p.AbsentSince.IsZero() && attended > q.Contract.MaxProcessing+w.Lag()
	return hangs || p.Looping(w.Now) || q.HadConsumers && p.Absent > w.Lag()
}
