package notify

import (
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

const (
	// reopenWindow is how long after its end an incident reopens the same thread, and a rule is not posted again.
	reopenWindow = 30 * time.Minute
	// growthFactor is how much a count must grow to be posted again.
	growthFactor = 10
	day          = 24 * time.Hour
)

// lossBackoff is the wait between two replies about further losses, so that a slow series does not fill a channel.
var lossBackoff = retry.Backoff{Min: 2 * time.Minute, Max: 30 * time.Minute}

// sent is what the accepted posts have said, and when.
type sent struct {
	facts
	// At is the time of the latest post. Reminders count from RemindedAt, and escalation from AlertedAt.
	At         time.Time `json:"at,omitzero"`
	RemindedAt time.Time `json:"reminded,omitzero"`
	AlertedAt  time.Time `json:"alerted,omitzero"`
	// LossReplies counts the posts about further losses, of which the latest was at LossReplyAt.
	LossReplies int       `json:"loss_replies,omitempty"`
	LossReplyAt time.Time `json:"loss_reply,omitzero"`
	// ImprovedAt is when a rule that was sent ended, or the severity fell.
	ImprovedAt time.Time `json:"improved,omitzero"`
}

// plan returns the post that the delivery needs next, or "". It changes nothing.
func (d *delivery) plan(now time.Time) Kind {
	stateful := d.recipient.traits.Stateful
	switch {
	case d.finished():
		return ""
	case d.closed() && (d.Message == nil || d.State == unsent) && !stateful:
		return Missed
	case d.closed():
		// A stateful receiver gets only this if the opening was never sent, so nobody is paged for what has ended.
		return Resolved
	case d.State == open:
		return d.compare(now)
	case d.Current.Silenced:
		return ""
	case stateful:
		return Opened
	case d.Message != nil:
		return Reopened
	case d.Leftover:
		return FirstStart
	case d.Escalated:
		return Escalated
	case d.Current.Affected:
		return Affected
	}
	return Opened
}

// compare returns the most urgent post about the difference between what is true and what was sent.
func (d *delivery) compare(now time.Time) Kind {
	is, was, r := &d.Current, &d.Sent, d.recipient
	worse := !is.Silenced && (was.severityRose(is) || was.moreDeadLetters(now, is) || was.moreLost(now, is))
	switch {
	case r.traits.Stateful:
		// It gets the whole state for any difference, and again before it would expire.
		changed := worse || is.status != was.status || len(d.Alert.Severities) > 1
		if changed && !is.Silenced || r.traits.Resend > 0 && clock.Elapsed(now, was.At, r.traits.Resend) {
			return Refreshed
		}
		return ""
	case d.postedOnce():
	case worse:
		return Worsened
	case !is.Silenced && !is.Affected && was.addedRules(is) != 0:
		return RuleAdded
	case is.Acknowledged != 0 && is.Acknowledged != was.Acknowledged:
		return Acknowledged
	case is.Silenced && !was.Silenced:
		return Silenced
	case !is.Silenced && was.Silenced, d.unattended() && d.reminderDue(now):
		return Reminder
	}
	onlyIdleDeadLetters := is.Rules.RuleSet == model.Rules(model.DeadLetters) && is.Active.RuleSet == 0
	if onlyIdleDeadLetters && !is.Silenced && !d.Escalated && clock.Elapsed(now, was.At, day) {
		return Standing
	}
	return ""
}

// urgent reports whether the incident deserves mentions, reminders and escalation.
func (d *delivery) urgent() bool {
	is := &d.Current
	return is.Closed == 0 && is.Severity == model.Critical && !is.Silenced && !d.Leftover && !d.Subject.Drill()
}

// unattended reports whether the owner was notified of an urgent incident, and has not acknowledged it.
func (d *delivery) unattended() bool {
	return d.State == open && d.Sent.Severity == model.Critical && !d.Sent.Silenced &&
		d.Current.Acknowledged == 0 && d.Current.Active.RuleSet != 0 && d.urgent()
}

func (d *delivery) reminderDue(now time.Time) bool {
	period := d.recipient.owner.RemindAfter
	return period > 0 && clock.Elapsed(now, d.Sent.RemindedAt, period) ||
		d.Mention.Owed && clock.Elapsed(now, d.Mention.At, mentionPeriod)
}

func (was *sent) severityRose(is *facts) bool { return is.Severity.Rank() > was.Severity.Rank() }

func (was *sent) addedRules(is *facts) model.RuleSet { return is.Rules.RuleSet &^ was.Rules.RuleSet }

func (was *sent) grew(now time.Time, from, to tally) bool {
	return to.Count >= growthFactor*max(from.Count, 1) && clock.Elapsed(now, was.RemindedAt, burstLength)
}

func (was *sent) arrivingAgain(is *facts) bool {
	return was.Rules.Has(model.DeadLetters) && is.DeadLetters.Bursts > was.DeadLetters.Bursts
}

func (was *sent) moreDeadLetters(now time.Time, is *facts) bool {
	return was.arrivingAgain(is) || was.Rules.Has(model.DeadLetters) && was.grew(now, was.DeadLetters, is.DeadLetters)
}

func (was *sent) moreLost(now time.Time, is *facts) bool {
	if !was.Rules.Has(model.MessagesLost) || is.Lost.Count <= was.Lost.Count {
		return false
	}
	return was.grew(now, was.Lost, is.Lost) ||
		is.Lost.Bursts > was.Lost.Bursts && clock.Elapsed(now, was.LossReplyAt, lossBackoff.Delay(was.LossReplies))
}

// newTrouble reports whether the incident is no longer the problem that was sent, and perhaps acknowledged.
func (was *sent) newTrouble(is *facts) bool {
	return was.severityRose(is) || was.arrivingAgain(is) || differentFailure(was.Rules.RuleSet, is)
}

// after returns what has been sent once a post of this kind, about these facts, is accepted.
func (was sent) after(now time.Time, kind Kind, is facts) sent {
	next := was
	switch {
	case startsMessage(kind) || kind == Reopened:
		return sent{facts: is, At: now, RemindedAt: now, AlertedAt: now}
	case kind == Acknowledged:
		next.Acknowledged = is.Acknowledged
	case is.Silenced:
		next.Silenced = kind == Silenced || was.Silenced
	case kind == Refreshed:
		next.status = is.status
	case kind == Worsened || kind == RuleAdded:
		next.Rules.RuleSet |= is.Rules.RuleSet
		next.Severity = model.Worse(was.Severity, is.Severity)
	}
	if kind == Worsened || kind == Reminder {
		next.RemindedAt, next.Silenced = now, false
		if was.Silenced {
			next.AlertedAt = now
		}
	}
	// A count is the base for further growth only if the post was about it.
	if kind == Worsened || kind == RuleAdded || kind == Refreshed && !is.Silenced {
		if !was.Rules.Has(model.DeadLetters) || was.moreDeadLetters(now, &is) {
			next.DeadLetters = is.DeadLetters
		}
		if was.moreLost(now, &is) {
			next.Lost, next.LossReplies, next.LossReplyAt = is.Lost, was.LossReplies+1, now
		} else if !was.Rules.Has(model.MessagesLost) {
			next.Lost = is.Lost
		}
	}
	next.At = now
	return next
}

// forget returns what still counts as sent. What is forgotten is posted again if it returns.
func (was sent) forget(now time.Time, is *facts, silenced model.RuleSet) sent {
	was.Rules.RuleSet &^= silenced
	switch {
	case was.Rules.RuleSet&^is.Rules.RuleSet == 0 && was.Severity.Rank() <= is.Severity.Rank():
		was.ImprovedAt = time.Time{}
	case was.ImprovedAt.IsZero():
		was.ImprovedAt = now
	case clock.Elapsed(now, was.ImprovedAt, reopenWindow):
		was.Rules.RuleSet &= is.Rules.RuleSet
		if !was.severityRose(is) {
			was.Severity = is.Severity
		}
	}
	if count := is.DeadLetters.Count; count > 0 && !is.Active.Has(model.DeadLetters) {
		was.DeadLetters.Count = min(was.DeadLetters.Count, count) // someone has removed messages
	}
	if is.Active.RuleSet == 0 {
		// A nightly maintenance window should not cause two replies a night about an idle dead-letter queue.
		was.Silenced = is.Silenced
	}
	return was
}
