package rules

import (
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// diagnosis is why a queue makes no progress. stalled, no-consumers and redelivery-loop are the three causes of that
// one condition. At most one of them is in breach, and they share the time for which it has been overdue.
type diagnosis struct {
	found   bool
	rule    model.Rule
	overdue time.Duration
}

// diagnose reads the queue's progress clock.
func diagnose(q *window.Queue) diagnosis {
	c, p, now := q.Contract, &q.Progress, q.Window.Now
	if p.Since.IsZero() || !q.MustBeConsumed() || !q.Stats.Depth().Known {
		return diagnosis{}
	}
	// Statistics that are updated rarely show the end of a stall that much later.
	slack := q.Window.Lag() - window.CounterLag
	absenceIsFault := !c.OnDemand && !q.BestEffort() && !c.Disable.Has(model.NoConsumers) && !c.MinConsumers.Is(0)
	var allowedAbsence, excused time.Duration
	if !q.Probed() {
		allowedAbsence = slack
	}
	if q.Periodic || !absenceIsFault {
		excused = p.Unattended // once a consumer has come and completed nothing, further absences count
		absenceIsFault = absenceIsFault && c.MaxWait > 0
		if absenceIsFault {
			allowedAbsence, excused = slack+c.MaxWait, min(excused, c.MaxWait)
		}
	}
	if p.Redelivered > 0 && absenceIsFault { // the work has failed, so it did not only wait for a visit
		excused = 0
	}
	overdue := p.Stuck - excused - slack - c.MaxProcessing
	late := c.MaxProcessing > 0 && overdue > 0 && provable(q)
	if !late {
		overdue = 0
	}
	absent := !p.AbsentSince.IsZero()
	// An absence that has fired ends with the first completion, and not with the consumer's return.
	wasAbandoned := p.Returns > 0 && p.LongestAbsence-allowedAbsence >= c.For &&
		(absent || c.MaxProcessing == 0 || now.Sub(p.Returned) <= c.MaxProcessing || !late)
	abandoned := absenceIsFault && (absent && (late || p.Absent >= allowedAbsence) || wasAbandoned)
	if abandoned {
		overdue = max(overdue, p.Absent-allowedAbsence, p.LongestAbsence-allowedAbsence)
	}
	switch {
	case late && p.Looping(now) && !c.Disable.Has(model.RedeliveryLoop):
		return diagnosis{true, model.RedeliveryLoop, overdue}
	case abandoned:
		return diagnosis{true, model.NoConsumers, overdue}
	}
	return diagnosis{late, model.Stalled, overdue}
}

func (d diagnosis) is(rule model.Rule) bool { return d.found && d.rule == rule }

// provable reports whether a running clock means that nothing was completed. Consumers
// that the counters miss can hold the same number of messages while they work.
func provable(q *window.Queue) bool {
	if !q.Counted() || !q.Uncounted {
		return q.Counted()
	}
	flow := q.Flow(q.Progress.Stuck)
	publishesStay := q.RejectsWhenFull() || 2*flow.Unfinished() < max(flow.Published, 1)
	return publishesStay && (q.Stats.Ready.Value > 0 || flow.Growth > 0)
}

// markStuck keeps a finding from ending while the clock runs and no other diagnosis has taken its place.
func markStuck(j *model.Judgement, q *window.Queue) {
	if q.Progress.Stuck == 0 || !q.MustBeConsumed() {
		return
	}
	if d := diagnose(q); d.found && d.overdue >= q.Contract.For {
		return
	}
	j.Stuck, j.StuckSince = model.Rules(model.RedeliveryLoop, model.NoConsumers)&^q.Contract.Disable, q.Progress.Since
	if q.Contract.OnDemand {
		j.Stuck &^= model.Rules(model.NoConsumers)
	}
}

// stuckFinding starts a finding about the time without progress.
func stuckFinding(q *window.Queue, d diagnosis) model.Finding {
	f := durationFinding(q, d.rule, q.Progress.Stuck, q.Contract.MaxProcessing)
	f.Overdue, f.OwnClock = d.overdue, true
	return f
}
