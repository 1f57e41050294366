package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
)

const (
	// A post waits this long at most for its opening or closing to be saved.
	openingSaveTimeout    = 250 * time.Millisecond
	resolutionSaveTimeout = 2 * time.Second
	// A digest's resolutions are collected for resolutionDelay. Until the last, they get one reply per digestReplyPeriod.
	resolutionDelay   = time.Minute
	digestReplyPeriod = 5 * time.Minute
	// refusedRetryDelay is how long a refused post waits, so that the others can go.
	refusedRetryDelay = 5 * time.Minute
)

// pending returns the most urgent post that the delivery still needs, or "".
func (d *delivery) pending(now time.Time) Kind {
	switch {
	case d.finished():
		return ""
	case !d.closed() && !d.notifiedOpen() && d.current.Silenced:
		// It is kept only because an earlier attempt may have arrived, and would then need its resolution.
		return ""
	case d.recipient.traits.Stateful:
		return d.pendingState(now)
	case !d.posted() && (!d.closed() || d.Opening == FirstStart):
		return d.Opening
	case d.posted() && d.Incident.Notice():
		return ""
	case d.closed() && d.notifiedOpen():
		return Resolved
	case d.closed():
		return Missed
	case d.Opening == FirstStart:
		return ""
	case !d.notifiedOpen() || d.Uncertain:
		return Reopened
	}
	return d.pendingReply(now)
}

// pendingReply is for an incident that the owner knows to be open.
func (d *delivery) pendingReply(now time.Time) Kind {
	silenced, remindAfter := d.current.Silenced, d.recipient.owner.RemindAfter
	switch {
	case !silenced && (d.severityRose() || d.Worse != ""):
		return Worsened
	case d.Opening == Affected:
		return ""
	case !silenced && d.addedRules() != 0:
		return RuleAdded
	case d.current.Acknowledged != 0 && d.current.Acknowledged != d.Notified.Acknowledged:
		return Acknowledged
	case silenced && !d.Notified.Silenced:
		return Silenced
	case !silenced && d.Notified.Silenced,
		remindAfter > 0 && d.needsAttention(now) && clock.Elapsed(now, d.RemindedAt, remindAfter):
		return Reminder
	}
	return ""
}

// pendingState is for a stateful receiver. An incident that closed before it could
// be sent is sent only as resolved, so that nobody is paged for what has ended.
func (d *delivery) pendingState(now time.Time) Kind {
	resend, is, was := d.recipient.traits.Resend, d.current, d.Notified
	changed := is.Rules != was.Rules || is.Findings != was.Findings || is.Severity != was.Severity ||
		is.Acknowledged != was.Acknowledged || d.Worse != "" || len(d.Held) > 1
	switch {
	case d.Opening == FirstStart:
		return ""
	case d.closed():
		return Resolved
	case !d.notifiedOpen() || d.Uncertain:
		return Opened
	case changed && !is.Silenced, resend > 0 && clock.Elapsed(now, d.PostedAt, resend):
		return Refreshed
	}
	return ""
}

// blocked reports whether a pending post cannot go yet, for a reason other than the ledger.
func (p *planner) blocked(now time.Time, d *delivery, kind Kind) bool {
	return d.sending || d.refusal != "" && !clock.Elapsed(now, d.refusedAt, refusedRetryDelay) ||
		kind == FirstStart && p.clusters[d.Subject.Cluster].collectingFirstStart(now)
}

// waitsForSave reports whether the ledger lacks the delivery's latest opening or closing, and is worth waiting for.
// After a crash, nobody would resolve an unsaved opening, and an unsaved closing would hide a reopening.
func (p *planner) waitsForSave(now time.Time, d *delivery, timeout time.Duration) bool {
	return p.storeWorks && p.savedBatch < d.transitionBatch && !clock.Elapsed(now, d.transitionAt, timeout)
}

// index is what each pass derives from the deliveries, in addition to each recipient's lists.
type index struct {
	indexVersion  uint64
	indexOutdated bool
	editable      []*message
	// saveDeadline is when the first post that waits for a write goes without it.
	saveDeadline time.Time
}

// buildIndex lists the deliveries under their recipients and messages, and deletes the removed ones.
func (p *planner) buildIndex(now time.Time) {
	clear(p.editable)
	p.index = index{indexVersion: p.indexVersion + 1, editable: p.editable[:0]}
	for _, r := range p.recipients {
		clear(r.due)
		clear(r.deliveries)
		r.deliveries, r.status.Pending, r.limit.reserved = r.deliveries[:0], 0, false
	}
	for subject, all := range p.deliveries {
		live := slices.DeleteFunc(all, func(d *delivery) bool { return d.removed })
		if len(live) == 0 {
			delete(p.deliveries, subject)
		} else if len(live) != len(all) {
			p.deliveries[subject] = live
		}
		for _, d := range live {
			p.addToIndex(now, d)
		}
	}
	for _, r := range p.recipients {
		if !r.traits.Stateful {
			r.due[Resolved] = dueResolutions(now, r.due[Resolved])
		}
	}
}

func (p *planner) addToIndex(now time.Time, d *delivery) {
	r := d.recipient
	r.deliveries = append(r.deliveries, d)
	if m := d.Message; m != nil {
		if m.indexVersion != p.indexVersion {
			m.indexVersion, m.members = p.indexVersion, m.members[:0]
			if r.traits.Threads && m.Ref != (MessageRef{}) && !m.ReadOnly {
				p.editable = append(p.editable, m)
			}
		}
		m.members = append(m.members, d)
	}
	kind := d.pending(now)
	if kind == "" || p.role == following {
		return
	}
	r.status.Pending++
	resolves, timeout := kind == Resolved && d.posted(), openingSaveTimeout
	if resolves {
		timeout = resolutionSaveTimeout
	}
	switch {
	case p.blocked(now, d, kind):
	case kind != FirstStart && p.waitsForSave(now, d, timeout):
		p.saveDeadline = earliest(p.saveDeadline, d.transitionAt.Add(timeout))
		r.limit.reserved = r.limit.reserved || !resolves
	case kind == Missed:
		// Closed incidents share a digest with open ones.
		r.due[Opened] = append(r.due[Opened], d)
	default:
		r.due[kind] = append(r.due[kind], d)
	}
}

// dueResolutions leaves out the resolutions of a digest that is still partly open, so that they come in few replies.
func dueResolutions(now time.Time, resolved []*delivery) []*delivery {
	due, partlyOpen := map[*message]bool{}, map[*message]bool{}
	for _, d := range resolved {
		m := d.Message
		if _, known := partlyOpen[m]; !known {
			partlyOpen[m] = m.anyOpen()
		}
		waited := clock.Elapsed(now, d.Incident.Closed, resolutionDelay) &&
			clock.Elapsed(now, m.repliedAt, digestReplyPeriod)
		due[m] = due[m] || !partlyOpen[m] || waited
	}
	return slices.DeleteFunc(resolved, func(d *delivery) bool { return !due[d.Message] })
}

func (m *message) anyOpen() bool {
	return slices.ContainsFunc(m.members, func(d *delivery) bool { return !d.closed() })
}

// earliest returns the earlier time, or b if a is zero.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}
