package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// rhythm finds queues whose consumers come only now and then: they poll with basic.get, or connect to drain it.
type rhythm struct {
	// Periodic means that such a rhythm has been seen, so that it is normal for work to wait without a consumer.
	Periodic bool
	attached bool
	// These describe the latest visit: something was completed, it emptied the queue, and it was shorter than the
	// absence before it. Its completions can show after it has ended.
	served, emptied, short bool
	// consumersChanged is when attached last changed, and lastAbsence how long there was no consumer before that.
	consumersChanged time.Time
	lastAbsence      time.Duration
	gets             int64
}

func (q *Queue) observeRhythm(flow Flow, progress time.Time) {
	r, consumers, lag, finished := &q.rhythm, q.Consumers(), q.Window.Lag(), !progress.IsZero()
	if !consumers.Known {
		return
	}
	if r.consumersChanged.IsZero() || r.attached && flow.Span > q.Window.Sweep.StaleAfter() { // a gap can hide an absence
		r.attached, r.consumersChanged = consumers.Value > 0, q.Window.Now
	}
	gets := q.Stats.Counters.Value.Gets
	polled := gets != r.gets && gets > 0 && flow.Span > 0 && (flow.Completed > 0 || flow.Delivered == 0) // not a peek
	// Without counters, only the framework shows that its workers poll.
	polled = polled || q.Workers.Poll && !q.Counted()
	r.gets, r.served = gets, r.served || finished
	attached, lasted := consumers.Value > 0, q.Window.Since(r.consumersChanged)
	if q.byDepth() && !q.Probed() && flow.Growth < 0 { // the depth and the consumers are from one sample
		lag = 0
	}
	switch {
	case attached && !r.attached:
		r.lastAbsence, r.served, r.emptied, r.short = lasted, finished, q.Ready().Is(0), false
	case attached:
		r.Periodic, r.emptied = r.Periodic && lasted <= max(r.lastAbsence, q.Contract.MaxWait), q.Ready().Is(0)
	case r.attached:
		r.short = lasted < r.lastAbsence && r.lastAbsence >= min(q.Contract.ForRule(model.NoConsumers), q.Window.Lag())
		// The depth may be from before a very short visit.
		r.emptied = r.emptied || q.Ready().Is(0) || min(q.Wait.Max, lasted) <= q.Window.Lag()
		r.served = r.served || q.Ready().Is(0) && q.Progress.Stuck > 0
	case polled, finished && progress.Sub(r.consumersChanged) >= lag+flow.Span: // a get, or a visit between two sweeps
		r.Periodic = true
	}
	r.Periodic = r.Periodic || r.short && r.served && r.emptied
	if attached != r.attached {
		r.attached, r.consumersChanged = attached, q.Window.Now
	}
}
