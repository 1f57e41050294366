package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// minLoopRounds is how many sweeps must show redeliveries before that is a loop. One crash causes one round.
const minLoopRounds = 2

// minLoopPause is how long a loop can always pause between two rounds.
const minLoopPause = time.Minute

// Progress is the one clock of a queue: it runs while the queue has work and completes none of it, whoever is
// attached. It also records what happens meanwhile, from which the rules tell the cause.
type Progress struct {
	model.Stall
	// Stuck is the time since Stall.Since, and Absent that since Stall.AbsentSince.
	Stuck, Absent time.Duration
	// Unchanged means that the latest sweep showed work and no progress. Stuck can be 0 then, if the clock has just begun.
	Unchanged bool
	// ambiguous means that messages have left which the broker may have dropped.
	ambiguous bool
}

// Looping reports whether messages keep coming back.
func (p *Progress) Looping(now time.Time) bool {
	if p.Rounds < minLoopRounds {
		return false
	}
	usualPause := p.LastRound.Sub(p.Since) / time.Duration(p.Rounds-1)
	return now.Sub(p.LastRound) <= max(minLoopPause, 2*usualPause)
}

// bridge handles a break that can hide a completion: a reset, or a gap on a queue whose progress only the depth shows.
// The clock leaves out a gap whose publishes are still in the queue. Otherwise it starts again, unless it was overdue.
func (q *Queue) bridge(flow Flow, reset, gap bool) {
	p := &q.Progress
	if reset && (q.Rejects.Taken < minRejected || q.Failing() <= q.Contract.MaxProcessing) {
		q.Rejects = model.Rejects{}
	}
	switch {
	case p.Late || p.Since.IsZero() || !reset && (!gap || !q.byDepth()):
	case reset || flow.Growth < flow.Published && 2*flow.Growth <= flow.Published:
		*p = Progress{}
	default:
		p.Since, p.AbsentSince = p.Since.Add(flow.Span), time.Time{}
	}
}

// observeProgress advances the clock by the flow since the previous sweep. The time between
// two sweeps counts if nothing was completed in it, also if the queue could not be seen meanwhile.
func (q *Queue) observeProgress(flow Flow) {
	p, now := &q.Progress, q.Window.Now
	onlyOurs := q.read != nil && q.Consumers().Is(0) // what a thumper dlq command does is no progress
	if onlyOurs {
		flow = Flow{Span: flow.Span}
	}
	last := q.lastProgress(flow)
	q.observeRhythm(flow, last)
	empty := q.Stats.Depth().Value == q.Stats.Delayed.Value && q.Ready().Value == 0 // nobody can take a delayed message
	// What expires or overflows while there is no consumer is still work that nobody takes.
	expired := !p.AbsentSince.IsZero() && q.Counted() && q.onlyDrops() && flow.Delivered == 0 && !onlyOurs
	q.observeRejects(flow, !last.IsZero())
	switch {
	case empty && (!last.IsZero() || !expired):
		*p = Progress{}
		return
	case q.OnlyHoldsDelayed() && flow.Redelivered == 0 && now.Sub(p.LastRound) > minLoopPause && !p.Looping(now):
		*p = Progress{Stall: model.Stall{Since: now}} // the clock is kept, so that the next redelivery is counted
		return
	case !last.IsZero() && p.AbsentSince.After(last): // the proof came late
		*p, flow = Progress{Stall: model.Stall{Since: last, AbsentSince: p.AbsentSince}}, Flow{}
	case !last.IsZero():
		*p, flow = Progress{Stall: model.Stall{Since: last}}, Flow{}
	case p.Since.IsZero():
		p.Since, flow = now, Flow{}
	case flow.Growth < 0 && q.absenceWasOld():
		p.AbsentSince = time.Time{}
	}
	p.Delivered, p.Redelivered = p.Delivered+flow.Delivered, p.Redelivered+flow.Redelivered
	if flow.Redelivered > 0 {
		p.Rounds, p.LastRound = p.Rounds+1, now
	}
	p.Stuck, p.Unchanged = now.Sub(p.Since), last.IsZero()
	q.observeAbsence(flow, onlyOurs || empty || q.Consumers().Is(0) && q.Stats.Unacked.Value == 0 && q.Ready().Value > 0)
	c := q.Contract
	stuckFor := min(c.ForRule(model.Stalled), c.ForRule(model.RedeliveryLoop))
	p.Late = p.Late || p.Stuck-p.Unattended > c.MaxProcessing+stuckFor && q.StallProven() ||
		p.Absent > c.MaxWait+c.ForRule(model.NoConsumers)
}

// lastProgress returns when the queue last made progress, if this sweep shows any. Otherwise it returns zero.
func (q *Queue) lastProgress(flow Flow) time.Time {
	if flow.Completed > 0 {
		return q.Window.Now
	}
	return q.lastDeparture(flow)
}

// absenceWasOld reports whether the numbers that started an absence can be from before the latest completions.
// Those of the last moments before the first sweep were never seen.
func (q *Queue) absenceWasOld() bool {
	lag := q.Window.Lag()
	return q.Progress.Stuck <= lag && q.Latest.At-q.completedAt <= lag.Milliseconds()
}

// observeAbsence measures the times in which work is ready and nobody takes any.
func (q *Queue) observeAbsence(flow Flow, absent bool) {
	p, now := &q.Progress, q.Window.Now
	halved := -flow.ReadyGrowth > q.Stats.Ready.Value && !q.onlyDrops() // the counters may show the visit later
	if !p.AbsentSince.IsZero() && (!absent || flow.Delivered > 0 || q.probe != nil && q.probe.visited || halved) {
		if p.Returned.After(q.ValidSince) { // a gap can hide a return
			p.Cycles, p.CycleTime = p.Cycles+1, p.CycleTime+now.Sub(p.Returned)
		}
		p.LongestAbsence, p.AbsentSince, p.Returned = max(p.LongestAbsence, p.Absent), time.Time{}, now
	}
	if !absent {
		p.Absent = 0
		return
	}
	if p.AbsentSince.IsZero() {
		p.AbsentSince = now
	}
	p.Absent = now.Sub(p.AbsentSince)
	if p.Returned.IsZero() && p.Stuck-p.Absent <= q.Window.Lag() {
		p.Unattended = p.Absent
	}
}

// progressStopped estimates when the queue last made progress, or returns zero if it still does. The management API
// shows a completion up to two statistics intervals late, so one is subtracted. delay is its part above the default.
func (q *Queue) progressStopped() (at time.Time, delay time.Duration) {
	switch {
	case !q.Progress.Unchanged:
		return at, 0
	case q.fromPlugin:
		return q.Progress.Since, 0
	}
	delay = q.Window.Slack()
	return q.Progress.Since.Add(-defaultStatsInterval - delay), delay
}
