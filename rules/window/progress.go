package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// minLoopRounds is how many sweeps must show redeliveries before that is a loop. One crash causes one round.
const minLoopRounds = 2

// maxRejectionGap is how long an empty queue can have no delivery and still count as failing.
const maxRejectionGap = time.Minute

// The history is thinned, so a flow can be wrong by one part in historyPrecision.
const historyPrecision = 20

// Progress is the one clock of a queue: it runs while the queue has work and completes none of it, whoever is
// attached. It also records what happens meanwhile, from which the rules tell the cause.
type Progress struct {
	model.Stall
	// Stuck is the time since Stall.Since, and Absent that since Stall.AbsentSince.
	Stuck, Absent time.Duration
}

// Rejecting reports whether the consumers reject all that they get. That holds until they hang on to a message.
func (q *Queue) Rejecting() bool {
	last := q.Progress.LastRejection
	return !last.IsZero() && (q.Stats.Unacked.Value == 0 || q.Window.Since(last) <= q.Contract.MaxProcessing)
}

// rejectionsProven reports whether consumers took many more messages than they hold, and the queue lost those.
func (q *Queue) rejectionsProven() bool {
	taken := q.Progress.Delivered - q.Progress.Redelivered
	return q.Progress.Stuck > q.Window.Lag() && taken > 2*q.Stats.Unacked.Value &&
		(taken > q.Stats.Depth().Value || q.ProvenUnfinished(q.Flow(q.Progress.Stuck)) > 0)
}

// Looping reports whether messages keep coming back.
func (p *Progress) Looping(now time.Time) bool {
	if p.Rounds < minLoopRounds {
		return false
	}
	usualPause := p.LastRound.Sub(p.Since) / time.Duration(p.Rounds-1)
	return now.Sub(p.LastRound) <= max(time.Minute, 2*usualPause)
}

// observeProgress advances the clock by the flow since the previous sweep. The time between
// two sweeps counts if nothing was completed in it, also if the queue could not be seen meanwhile.
func (q *Queue) observeProgress(flow Flow) {
	p, now := &q.Progress, q.Window.Now
	onlyOurs := q.read != nil && q.Consumers().Is(0) // what a thumper dlq command does is no progress
	if onlyOurs {
		flow = Flow{Span: flow.Span}
	}
	finished := flow.Completed > 0 || q.progressByDepth(flow)
	q.observeRhythm(flow, finished)
	if q.Stats.Depth().Value == 0 && q.Ready().Value == 0 {
		// A queue whose consumers reject all that they get is empty too. Its clock pauses between deliveries.
		if flow.Delivered > flow.Redelivered {
			p.LastRejection = now
		} else {
			p.skip(flow.Span)
		}
		if finished || !q.MustBeConsumed() || p.LastRejection.IsZero() ||
			q.Window.Since(p.LastRejection) >= min(q.Contract.MaxProcessing, maxRejectionGap) {
			*p = Progress{}
			return
		}
	}
	if finished {
		*p = Progress{Stall: model.Stall{Since: now}}
		return
	}
	if p.Since.IsZero() {
		p.Since, flow = now, Flow{}
	}
	p.Delivered, p.Redelivered = p.Delivered+flow.Delivered, p.Redelivered+flow.Redelivered
	if flow.Redelivered > 0 {
		p.Rounds, p.LastRound = p.Rounds+1, now
	}
	absent := onlyOurs || q.Consumers().Is(0) && q.Stats.Unacked.Value == 0 && q.Ready().Value > 0
	if !p.AbsentSince.IsZero() && (!absent || flow.Delivered > 0) {
		p.LongestAbsence = max(p.LongestAbsence, p.Absent)
		p.AbsentSince, p.Returned = time.Time{}, now
		p.Returns++
		if p.Returns == 1 {
			p.FirstReturn = now
		}
	}
	if absent && p.AbsentSince.IsZero() {
		p.AbsentSince = now
	}
	p.Stuck, p.Absent = now.Sub(p.Since), 0
	if flow.Delivered > flow.Redelivered && q.rejectionsProven() {
		p.LastRejection = now
	}
	if absent {
		p.Absent = now.Sub(p.AbsentSince)
	}
	if absent && p.Returns == 0 && p.Stuck-p.Absent <= q.Window.Lag() {
		p.Unattended = p.Absent
	}
}

// progressByDepth reports whether messages have left a queue whose counters do not show what leaves it.
func (q *Queue) progressByDepth(flow Flow) bool {
	// A consumer that needs no acks holds nothing, so only this shows that it is not counted.
	invisible := q.Consumers().Value > 0 && q.Stats.Unacked.Value == 0 && q.Progress.Delivered+flow.Delivered == 0
	if q.Counted() && !q.Uncounted && !invisible && q.NeedsConsumers() {
		return false
	}
	stall := q.Flow(q.Progress.Stuck)
	left := flow.Growth < 0 || !q.RejectsWhenFull() && q.ProvenUnfinished(stall) > stall.Published/historyPrecision
	q.Uncounted = q.Uncounted || left && invisible && q.Counted()
	return left
}

// skip leaves a period out of the clock, because the counters cannot say what happened in it.
func (p *Progress) skip(period time.Duration) {
	for _, t := range []*time.Time{&p.Since, &p.AbsentSince} {
		if !t.IsZero() {
			*t = t.Add(period)
		}
	}
}

// rhythm finds queues whose consumers come only now and then: they poll with basic.get, or connect to drain it.
type rhythm struct {
	// Periodic means that such a rhythm has been seen, so that it is normal for work to wait without a consumer.
	Periodic bool
	attached bool
	// served means that something was completed since the last change of attached.
	served bool
	// changed is when attached last changed, and lastAbsence how long there was no consumer before that.
	changed     time.Time
	lastAbsence time.Duration
	gets        int64
}

func (q *Queue) observeRhythm(flow Flow, finished bool) {
	r, consumers := &q.rhythm, q.Consumers()
	if !consumers.Known {
		return
	}
	if r.changed.IsZero() || r.attached && flow.Span > q.Window.Sweep.StaleAfter() { // a gap can hide an absence
		r.attached, r.changed = consumers.Value > 0, q.Window.Now
	}
	gets := q.Stats.Counters.Value.Gets
	polled := gets > r.gets && flow.Span > 0 && (flow.Completed > 0 || flow.Delivered == 0) // a peek completes nothing
	r.gets = gets
	r.served = r.served || finished
	attached, lasted := consumers.Value > 0, q.Window.Since(r.changed)
	switch {
	case attached && !r.attached:
		r.lastAbsence, r.served = lasted, finished
	case attached:
		r.Periodic = r.Periodic && lasted <= max(r.lastAbsence, q.Contract.MaxWait)
	case r.attached: // a short visit that left the queue empty
		emptied := q.Ready().Is(0) && q.Progress.Stuck > 0
		// The depth may be from before a very short visit.
		served := r.served && (q.Ready().Is(0) || min(q.Wait.Min, lasted) <= q.Window.Lag())
		r.Periodic = r.Periodic || lasted < r.lastAbsence && (served || emptied)
	case polled, finished && lasted > q.Window.Lag()+flow.Span:
		// It was a get, or a visit between two sweeps.
		r.Periodic = true
	}
	if attached != r.attached {
		r.attached, r.changed = attached, q.Window.Now
	}
}
