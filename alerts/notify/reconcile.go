package notify

import (
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

const (
	// replicaLag is how far one replica's verdicts may be behind another's.
	replicaLag = 30 * time.Second
	// unclaimedTimeout is how long after the start a cluster or an incident
	// from the ledger may be missing from the updates before it counts as unwatched.
	unclaimedTimeout = 15 * time.Minute
)

// reconcile brings every delivery up to date with the incidents, and lists each recipient's due posts.
func (p *planner) reconcile(now time.Time) {
	p.pass++
	p.silences.Refresh(now, p.routing.Maintenance)
	for _, c := range p.clusters {
		if !c.published && clock.Elapsed(now, p.startedAt, unclaimedTimeout) {
			p.removeCluster(now, c.name)
		}
		for _, incident := range c.newlyClosed {
			p.reconcileIncident(now, c, incident)
		}
		c.newlyClosed = nil
		for _, incident := range c.open {
			p.reconcileIncident(now, c, incident)
		}
	}
	for d := range p.allDeliveries() {
		switch {
		case d.seenInPass != p.pass && !d.closed():
			p.reconcileOrphan(now, d)
		case !d.recipient.retired:
			p.escalate(now, d)
			p.fallBack(now, d)
		}
	}
	p.buildIndex(now)
	p.prune(now)
	p.reviewAudit(now)
}

// reconcileIncident makes the subject's deliveries follow their parts, ends those
// that no longer have a part or an address, and starts those that are missing.
func (p *planner) reconcileIncident(now time.Time, c *cluster, incident *model.Incident) {
	var few [2]part
	parts := p.appendParts(few[:0], now, c, incident)
	for _, d := range p.deliveries[incident.Subject] {
		if d.removed || d.finished() {
			continue
		}
		p.detectMove(d, incident)
		switch i := indexOfPart(parts, d.For, d.Leftover); {
		case d.recipient.retired:
			p.withdraw(now, d, "Thumper no longer sends this owner's alerts here.")
		case i >= 0:
			p.follow(now, d, parts[i])
		case d.closed():
		case d.Current.Affected && d.State.mayShowOpen():
			// Its symptoms have ended, and it stays open until the cause ends.
			pt := affectedPart(incident, d.For, nil)
			pt.Severity, pt.Acknowledged = d.Current.Severity, d.Incident.Acknowledged
			p.follow(now, d, pt)
		case d.Leftover && indexOfPart(parts, d.For, false) >= 0:
			p.remove(d) // it is new trouble now, and has a message of its own
		default:
			p.withdraw(now, d, "Its contract now has notify: false.")
		}
	}
	for _, pt := range parts {
		if !pt.Open() && !pt.leftover {
			p.expireAcknowledgement(pt.owner, pt.Subject)
		}
		// A closed part is new only if its incident opened and closed between two passes.
		if (pt.Open() || pt.Closed.Equal(incident.Closed) && !pt.leftover) && !p.awaitsJudgement(now, pt) {
			to, note := p.route(pt.owner)
			p.deliver(now, pt, to, false, note)
		}
	}
}

// reconcileOrphan handles an open delivery whose incident is in no update.
func (p *planner) reconcileOrphan(now time.Time, d *delivery) {
	switch c := p.ensureCluster(d.Subject.Cluster); {
	case !c.removed && (!c.published || p.restored != nil):
		// The tracker may get the incident when it is restored.
	case d.Subject.Kind == model.ConfigSubject:
		// It was another replica's config that failed to load. Ours has loaded.
		p.follow(now, d, d.part(closedAs(d.Incident, now, model.Recovered)))
	case c.removed || clock.Elapsed(now, p.startedAt, unclaimedTimeout):
		// The restored tracker state did not have it either, so no verdict will come.
		p.follow(now, d, d.part(closedAs(d.Incident, now, model.Unwatched)))
	}
}

func (d *delivery) part(incident *model.Incident) part {
	return part{Incident: incident, owner: d.For, leftover: d.Leftover, symptoms: d.symptoms, affected: d.Current.Affected}
}

// withdraw ends a delivery whose incident goes on elsewhere.
func (p *planner) withdraw(now time.Time, d *delivery, reason string) {
	switch {
	case d.closed():
	case !d.State.mayShowOpen():
		p.retract(d)
	default:
		if d.EndNote == "" {
			d.EndNote = reason
		}
		p.follow(now, d, d.part(closedAs(d.Incident, now, model.Unwatched)))
	}
}

// retract undoes an opening that has not been sent. The latest mention is kept, because it still limits the next.
func (p *planner) retract(d *delivery) {
	if d.Mention.At.IsZero() && d.Message == nil {
		p.remove(d)
		return
	}
	d.State, d.Incident = resolved, closedAs(d.Incident, d.Incident.Opened, model.Unwatched)
	d.Current.Closed = d.Incident.Closed.UnixMilli()
	d.Shown = d.Current.status
	p.markChanged(d)
}

// deliver makes sure that each receiver of to that wants the part has an unfinished delivery of it.
func (p *planner) deliver(now time.Time, pt part, to string, escalated bool, note string) {
	for _, r := range p.recipientsOf[to] {
		t := target{Subject: pt.Subject, For: pt.owner, Leftover: pt.leftover, destination: r.destination}
		d := p.find(t)
		if d != nil && (!d.finished() || !d.precedes(now, pt)) || !p.wants(r, pt, escalated) {
			continue
		}
		if d == nil || !d.canReopen(now, pt, escalated) {
			next := &delivery{target: t, State: unsent, Mention: p.lastMention(t), Escalated: escalated, recipient: r}
			if r.traits.Stateful {
				next.Alert = newAlert(t)
			}
			if d != nil {
				p.remove(d)
			}
			d = next
			p.add(d)
		}
		d.Note, d.EndNote, d.fromSharedLedger = note, "", false
		p.observe(now, d, pt)
	}
}

// wants reports whether the recipient should get an opening for the part.
func (p *planner) wants(r *recipient, pt part, escalated bool) bool {
	return pt.SilencedBy == nil && r.accepts(pt.Severity) && !p.folded(pt) && (!escalated || pt.Acknowledged == nil) &&
		(!r.traits.Stateful || !pt.leftover) && (!r.traits.Pages || !pt.Subject.Drill() && !pt.Notice())
}

// lastMention returns the owner's latest mention about the target's incident, also at a former address.
func (p *planner) lastMention(t target) (last mention) {
	for _, d := range p.deliveries[t.Subject] {
		if d.For == t.For && d.Owner == t.Owner && d.Receiver == t.Receiver && d.Mention.At.After(last.At) {
			last = mention{At: d.Mention.At, Rules: d.Mention.Rules}
		}
	}
	return last
}

// precedes reports whether the part is a later incident than that of the finished delivery d.
func (d *delivery) precedes(now time.Time, pt part) bool {
	switch {
	case !pt.Open():
		return pt.Opened.After(d.Incident.Closed)
	case d.fromSharedLedger && !pt.Since.After(d.Incident.Closed):
		// Another replica resolved it first. We accept that, unless we continue to see the breach.
		seen := func(f model.TrackedFinding) bool { return f.Ended.IsZero() && !f.Clearing && !f.Unknown }
		return slices.ContainsFunc(pt.Findings, seen) && clock.Elapsed(now, d.Incident.Closed, replicaLag)
	}
	return true
}

// canReopen reports whether the part continues in the thread of the finished delivery d.
func (d *delivery) canReopen(now time.Time, pt part, escalated bool) bool {
	return pt.Open() && !d.recipient.traits.Stateful && d.Message != nil && d.Message.Began != Missed &&
		!d.postedOnce() && d.Escalated == escalated && d.Current.Affected == pt.affected &&
		!clock.Elapsed(now, d.Incident.Closed, reopenWindow)
}

// follow brings an unfinished delivery up to date.
func (p *planner) follow(now time.Time, d *delivery, pt part) {
	switch {
	case d.State.mayShowOpen() || p.wants(d.recipient, pt, d.Escalated):
	case d.closed():
		return // the earlier incident is still to be posted
	case pt.Open():
		p.retract(d)
		return
	}
	if !pt.Open() && d.EndNote != "" {
		if d.closed() {
			return
		}
		// The other findings have ended, but the one that moved has not recovered.
		pt.Incident = closedAs(pt.Incident, pt.Closed, model.Unwatched)
	}
	if d.closed() && pt.Open() {
		d.EndNote = ""
		if d.Message == nil {
			d.Repeats++
		}
	}
	p.observe(now, d, pt)
}

// observe stores what is true of the delivery's incident now.
func (p *planner) observe(now time.Time, d *delivery, pt part) {
	before, was := d.Current, d.Sent
	if d.closed() && pt.Open() {
		before, d.State, d.Forwarded = facts{}, d.State.reopened(), false
	}
	d.Incident, d.Current, d.seenInPass = pt.Incident, observe(now, pt, before), p.pass
	if pt.symptoms != nil || !pt.affected {
		d.symptoms = pt.symptoms
	}
	if d.State == open && pt.Open() {
		if !d.Leftover && was.newTrouble(&d.Current) && !was.newTrouble(&before) {
			d.Sent.AlertedAt, d.Sent.RemindedAt = now, now
			p.expireAcknowledgement(d.For, d.Subject)
			for i := range d.symptoms {
				p.expireAcknowledgement(d.For, d.symptoms[i].Subject)
			}
		}
		d.Sent = d.Sent.forget(now, &d.Current, pt.silencedRules)
	}
	if d.Current.Affected && d.closed() {
		p.expireAcknowledgement(d.For, d.Subject)
	}
	before.DeadLetters.Count = d.Current.DeadLetters.Count // it changes at every sweep, and need not be saved
	if before != d.Current || was != d.Sent {
		p.markChanged(d)
	}
}

// detectMove records that a reload has given one of the delivery's findings to another owner.
func (p *planner) detectMove(d *delivery, incident *model.Incident) {
	if d.Current.Affected || d.closed() {
		return
	}
	if len(incident.Owners) == 1 && p.currentName(incident.Owners[0]) == d.For {
		d.EndNote = ""
		return
	}
	for f := range unresolved(d.Incident) {
		to := ""
		for i := range incident.Findings {
			if other := &incident.Findings[i]; tracker.CompareBreach(&f.Finding, &other.Finding) == 0 && to != d.For {
				to = p.currentName(other.Owner)
			}
		}
		if to != "" && to != d.For {
			d.EndNote = movedNote(to)
			p.markChanged(d)
		}
	}
}

func movedNote(owner string) string {
	return "It now belongs to " + owner + ", who gets further updates."
}
