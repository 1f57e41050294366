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
	if p.Since.IsZero() && q.Rejects.Rejected == 0 || !q.MustBeConsumed() || !q.Stats.Depth().Known {
		return diagnosis{}
	}
	slack, needed := q.Window.Slack(), absenceIsFault(q)
	// Only the wait for the first consumer is excused. Once one has come and completed nothing, further absences count.
	var allowedAbsence, excused time.Duration
	switch {
	case !needed:
		excused = p.Unattended
	case q.Periodic && p.Redelivered == 0:
		allowedAbsence, excused = slack+c.MaxWait, min(p.Unattended, c.MaxWait)
	case q.Periodic:
		allowedAbsence = slack + c.MaxWait
	case !q.Probed():
		allowedAbsence = slack
	}
	overdue := max(p.Stuck-excused, q.Failing()) - slack - c.MaxProcessing
	late := c.MaxProcessing > 0 && overdue > 0 && q.StallProven()
	if !late {
		overdue = 0
	}
	absent, absenceFor := !p.AbsentSince.IsZero(), c.ForRule(model.NoConsumers)
	// An absence that has fired ends with the first completion, and not with the consumer's return.
	wasAbandoned := !p.Returned.IsZero() && p.LongestAbsence-allowedAbsence >= absenceFor &&
		(absent || c.MaxProcessing == 0 || now.Sub(p.Returned) <= c.MaxProcessing || !late)
	// A short absence during an incident, such as a restart, is no new diagnosis.
	brief := overdue-p.Absent >= min(c.ForRule(model.Stalled), absenceFor) && p.Absent < absenceFor
	abandoned := needed && (absent && !brief && (late || p.Absent >= allowedAbsence) || wasAbandoned)
	if abandoned {
		overdue = max(overdue, p.Absent-allowedAbsence, p.LongestAbsence-allowedAbsence)
	}
	switch {
	case late && p.Looping(now) && !c.Disable.Has(model.RedeliveryLoop):
		return diagnosis{true, model.RedeliveryLoop, overdue}
	case abandoned:
		return diagnosis{true, model.NoConsumers, overdue}
	}
	return diagnosis{late && (!q.OnlyHoldsDelayed() || q.Failing() > 0), model.Stalled, overdue}
}

func (d diagnosis) is(rule model.Rule) bool { return d.found && d.rule == rule }

// awaitingProgress returns the rules whose findings must not end: their condition may be gone only because the
// work has moved to a consumer that does not finish it. That lasts until there is progress or a diagnosis fires.
func awaitingProgress(q *window.Queue) (rules model.RuleSet) {
	c := q.Contract
	if !q.Progress.Unchanged {
		return 0
	}
	if !q.MustBeConsumed() {
		if q.Role == model.RetryRole && c.MaxWait > 0 && q.Progress.Stuck <= c.MaxWait {
			rules = model.Rules(model.Wait)
		}
		return rules &^ c.Disable
	}
	if d := diagnose(q); d.found && d.overdue >= c.ForRule(d.rule) {
		return 0
	}
	rules = model.Rules(model.RedeliveryLoop, model.NoConsumers)
	if c.OnDemand {
		rules = model.Rules(model.RedeliveryLoop)
	}
	if c.MaxProcessing > 0 && (q.Progress.AbsentSince.IsZero() || absenceIsFault(q)) {
		rules |= model.Rules(model.Stalled, model.Wait, model.FallingBehind)
	}
	return rules &^ c.Disable
}

// absenceIsFault reports whether the contract expects a consumer while there is work.
func absenceIsFault(q *window.Queue) bool {
	c := q.Contract
	return !c.OnDemand && !q.BestEffort() && !c.Disable.Has(model.NoConsumers) && !c.MinConsumers.Is(0) &&
		(!q.Periodic || c.MaxWait > 0)
}

// stuckFinding starts a finding about the time without progress.
func stuckFinding(q *window.Queue, d diagnosis) model.Finding {
	f := durationFinding(q, d.rule, max(q.Progress.Stuck, q.Failing()), q.Contract.MaxProcessing)
	f.Overdue, f.OwnClock = d.overdue, true
	return f
}
