package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
)

const (
	// awaitLedger is the longest that a resolution waits for its closing to be saved, and awaitOpening the same for an opening.
	awaitOpening = 250 * time.Millisecond
	awaitLedger  = 2 * time.Second
	// A digest's resolutions gather for gatherResolved, and come at most every digestReplies until the last.
	gatherResolved = time.Minute
	digestReplies  = 5 * time.Minute
	// retryRefused is how long a refused post steps aside for the others.
	retryRefused = 5 * time.Minute
)

// owed returns the most urgent post that the delivery lacks, or "".
func (d *delivery) owed(now time.Time) Kind {
	open, heardOpen := d.now.Closed == 0, d.told() && d.Told.Closed == 0
	switch {
	case d.settled():
		return ""
	case open && !heardOpen && d.now.Silenced:
		// It is kept only because an earlier try may have arrived, and would then need its resolution.
		return ""
	case d.route.traits.Stateful:
		return d.owedState(now)
	case !d.told() && (open || d.Opening == FirstStart):
		return d.Opening
	case !open && heardOpen:
		return Resolved
	case !open:
		return Missed
	case d.Opening == FirstStart:
		return ""
	case !heardOpen || d.Doubt:
		return Reopened
	}
	return d.owedReply(now)
}

// owedReply is for an incident that the owner knows to be open.
func (d *delivery) owedReply(now time.Time) Kind {
	own, remindAfter := d.Opening != Affected, d.route.owner.RemindAfter
	switch {
	case !d.now.Silenced && (d.now.Severity.Rank() > d.Told.Severity.Rank() || d.Worse != ""):
		return Worsened
	case !own:
		return ""
	case !d.now.Silenced && d.now.Rules.RuleSet&^d.Told.Rules.RuleSet != 0:
		return RuleAdded
	case d.now.Acknowledged != 0 && d.now.Acknowledged != d.Told.Acknowledged:
		return Acknowledged
	case d.now.Silenced && !d.Told.Silenced:
		return Silenced
	case !d.now.Silenced && d.Told.Silenced,
		remindAfter > 0 && d.pressing(now) && clock.Elapsed(now, d.Reminded, remindAfter):
		return Reminder
	}
	return ""
}

// owedState is for a receiver that keeps the incident's state. What came and
// went is sent as resolved only: nobody should be paged for what is over.
func (d *delivery) owedState(now time.Time) Kind {
	resend := d.route.traits.Resend
	changed := d.now.Rules != d.Told.Rules || d.now.Findings != d.Told.Findings || d.now.Severity != d.Told.Severity ||
		d.now.Acknowledged != d.Told.Acknowledged || d.Worse != "" || len(d.Held) > 1
	switch {
	case d.Opening == FirstStart:
		return ""
	case d.now.Closed != 0:
		return Resolved
	case !d.told() || d.Told.Closed != 0 || d.Doubt:
		return Opened
	case changed && !d.now.Silenced, resend > 0 && clock.Elapsed(now, d.Posted, resend):
		return Refreshed
	}
	return ""
}

// due reports whether a post that is owed should go now.
func (p *planner) due(now time.Time, d *delivery, kind Kind) bool {
	switch {
	case d.busy || p.role == following && !d.stray, d.refused != "" && !clock.Elapsed(now, d.refusedAt, retryRefused):
		return false
	case kind == FirstStart:
		return p.cluster(d.Subject.Cluster).gathered(now)
	case kind == Resolved && d.told():
		// Were we to crash with the resolution sent and the closing unsaved, a relapse would look like no news.
		return p.saved(now, d, awaitLedger)
	}
	// Were we to crash with the opening sent and unsaved, nobody would know to resolve it.
	if !p.saved(now, d, awaitOpening) {
		d.route.lane.reserved = p.lists
		return false
	}
	return true
}

// saved reports whether the ledger has the delivery's latest opening or closing, or is not worth waiting for.
func (p *planner) saved(now time.Time, d *delivery, longest time.Duration) bool {
	if !p.durable || p.written >= d.turnedIn || clock.Elapsed(now, d.turnedAt, longest) {
		return true
	}
	if until := d.turnedAt.Add(longest); p.awaitUntil.IsZero() || until.Before(p.awaitUntil) {
		p.awaitUntil = until
	}
	return false
}

// list sorts the deliveries onto their routes and messages, and sweeps up those that are gone.
func (p *planner) list(now time.Time) {
	p.added, p.awaitUntil = false, time.Time{}
	p.lists++
	clear(p.messages)
	p.messages = p.messages[:0]
	for _, r := range p.routes {
		clear(r.owed)
		clear(r.held)
		r.held, r.status.Pending = r.held[:0], 0
	}
	for subject, deliveries := range p.deliveries {
		if live := slices.DeleteFunc(deliveries, func(d *delivery) bool { return d.gone }); len(live) == 0 {
			delete(p.deliveries, subject)
			continue
		} else if len(live) != len(deliveries) {
			p.deliveries[subject], deliveries = live, live
		}
		for _, d := range deliveries {
			p.listDelivery(now, d)
		}
	}
	for _, r := range p.routes {
		if !r.traits.Stateful {
			r.owed[Resolved] = dueResolutions(now, r.owed[Resolved])
		}
	}
}

func (p *planner) listDelivery(now time.Time, d *delivery) {
	r := d.route
	r.held = append(r.held, d)
	if m := d.Message; m != nil {
		if m.listed != p.lists {
			m.listed, m.members = p.lists, m.members[:0]
			if r.traits.Threads && m.Ref != (MessageRef{}) && !m.Frozen && (p.role != following || d.stray) {
				p.messages = append(p.messages, m)
			}
		}
		m.members = append(m.members, d)
	}
	kind := d.owed(now)
	if kind == "" {
		return
	}
	if p.role != following {
		r.status.Pending++
	}
	if !p.due(now, d, kind) {
		return
	}
	if kind == Missed {
		// What is over shares a digest with what is not.
		kind = Opened
	}
	r.owed[kind] = append(r.owed[kind], d)
}

// dueResolutions holds back the resolutions of a digest that is still partly open, so that they come in few replies.
func dueResolutions(now time.Time, resolved []*delivery) []*delivery {
	due, lingers := map[*message]bool{}, map[*message]bool{}
	for _, d := range resolved {
		m := d.Message
		if _, known := lingers[m]; !known {
			lingers[m] = m.anyOpen()
		}
		if !lingers[m] || clock.Elapsed(now, d.Incident.Closed, gatherResolved) && clock.Elapsed(now, m.repliedAt, digestReplies) {
			due[m] = true
		}
	}
	return slices.DeleteFunc(resolved, func(d *delivery) bool { return !due[d.Message] })
}

func (m *message) anyOpen() bool {
	return slices.ContainsFunc(m.members, func(d *delivery) bool { return d.now.Closed == 0 })
}
