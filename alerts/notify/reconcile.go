package notify

import (
	"fmt"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

const (
	// reopenWindow is how long after its resolution an incident reopens the same thread.
	reopenWindow = 30 * time.Minute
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
		p.updateFirstStart(now, c)
		for _, incident := range c.newlyClosed {
			p.reconcileIncident(now, c, incident)
			p.expireAcknowledgement(incident.Subject)
		}
		c.newlyClosed = nil
		for _, incident := range c.open {
			p.reconcileIncident(now, c, incident)
		}
	}
	for d := range p.allDeliveries() {
		if d.seenInPass != p.pass && d.Incident.Open() {
			p.reconcileOrphan(now, d)
		}
	}
	p.buildIndex(now)
	for _, r := range p.recipients {
		for _, d := range r.deliveries {
			p.escalate(now, d)
			p.fallBack(now, d)
		}
	}
	p.prune(now)
	if p.indexOutdated {
		p.buildIndex(now)
	}
	p.reviewAudit(now)
}

func (p *planner) reconcileIncident(now time.Time, c *cluster, incident *model.Incident) {
	symptoms := p.symptomsByOwner(now, c, incident)
	viewOf := func(owner string) view { return p.view(now, incident, owner, symptoms[owner]) }
	for _, d := range p.deliveries[incident.Subject] {
		if d.removed || d.finished() {
			continue
		}
		p.detectMove(d, incident)
		switch {
		case slices.Contains(incident.Owners, d.For):
			if d.Opening == Affected {
				d.Opening = Opened
			}
			p.refresh(now, d, viewOf(d.For))
		case d.Opening == Affected:
			p.refreshAffected(now, d, viewOf(d.For))
		case d.MovedTo == "" || !d.Incident.Open():
		case d.mayShowOpen():
			p.closeWithoutVerdict(now, d, model.Unwatched)
		default:
			p.remove(d)
		}
	}
	latest := incident.Closed
	if incident.Open() {
		latest = now
	}
	for _, owner := range incident.Owners {
		// An owner's part may have ended so long ago that its delivery was pruned.
		if v := viewOf(owner); v.Open() || latest.Sub(v.Closed) < tracker.KeepClosed {
			p.deliverToOwner(now, owner, v, c.openingKind(v.Incident))
		}
	}
	for owner := range symptoms {
		if !slices.Contains(incident.Owners, owner) {
			p.deliverToOwner(now, owner, viewOf(owner), Affected)
		}
	}
}

// reconcileOrphan handles an open delivery whose incident is in no update.
func (p *planner) reconcileOrphan(now time.Time, d *delivery) {
	c := p.ensureCluster(d.Subject.Cluster)
	switch {
	case c.removed:
		p.closeWithoutVerdict(now, d, model.Unwatched)
	case !c.published || p.restored != nil:
		// The tracker may get the incident when it is restored.
	case d.Subject.Kind == model.ConfigSubject:
		// It was another replica's config that failed to load. Ours has loaded.
		p.closeWithoutVerdict(now, d, model.Recovered)
	case clock.Elapsed(now, p.startedAt, unclaimedTimeout):
		// The restored tracker state did not have it either, so no verdict will come.
		p.closeWithoutVerdict(now, d, model.Unwatched)
	}
}

func (p *planner) closeWithoutVerdict(now time.Time, d *delivery, how model.Ending) {
	p.refresh(now, d, view{Incident: closedAs(d.Incident, now, how)})
}

func (p *planner) deliverToOwner(now time.Time, owner string, v view, opening Kind) {
	to, note := p.ownerOrDefault(owner), ""
	if to != owner {
		note = fmt.Sprintf("Sent to the default owner, because no owner is named %q.", owner)
	}
	if opening != "" {
		p.deliver(now, owner, to, v, opening, note)
	}
}

// deliver makes sure that each receiver of to that wants the incident has an unfinished delivery of it.
func (p *planner) deliver(now time.Time, owner, to string, v view, opening Kind, note string) {
	for _, r := range p.recipientsOf[to] {
		if !r.wants(v.Incident) {
			continue
		}
		t := target{Subject: v.Subject, For: owner, Owner: to, Receiver: r.receiver.Kind}
		d := p.find(t)
		switch {
		case d == nil:
		case !d.finished() || !d.isLater(now, v.Incident):
			continue
		case d.canReopen(now, opening):
			d.Note, d.MovedTo, d.fromSharedLedger = note, "", false
			p.refresh(now, d, v)
			p.indexOutdated = true
			continue
		default:
			p.remove(d)
		}
		d = &delivery{target: t, Episode: v.Opened.UnixMilli(), Incident: v.Incident, Opening: opening, Note: note}
		d.transient = transient{recipient: r, symptoms: v.symptoms, current: summarize(v.Incident), seenInPass: p.pass}
		d.NotifiedDepth, d.LastArrival = d.depth(), lastArrival(v.Incident)
		d.Losses.Count, d.Losses.Findings = countLosses(v.Incident)
		d.Losses.Notified, d.Losses.RoseAt = d.Losses.Count, now
		if opening == FirstStart {
			d.Notified = d.current
			d.Notified.Closed = 0
		}
		p.add(d)
		p.markTransition(now, d)
	}
}

// wants reports whether the recipient should get an opening for the incident.
func (r *recipient) wants(incident *model.Incident) bool {
	return incident.SilencedBy == nil && incident.FoldedInto == nil && r.accepts(incident.Severity) &&
		(!r.traits.Pages || !incident.Subject.Drill() && !incident.Notice())
}

// isLater reports whether incident is a later one than that of the finished delivery d.
func (d *delivery) isLater(now time.Time, incident *model.Incident) bool {
	if d.fromSharedLedger && !incident.Since.After(d.Incident.Closed) {
		// Another replica resolved it first. We accept that, unless we continue to see the breach.
		seen := func(f *model.TrackedFinding) bool { return !f.Clearing && !f.Unknown }
		return anyUnresolved(incident, seen) && clock.Elapsed(now, d.Incident.Closed, replicaLag)
	}
	return incident.Open() || incident.Closed.UnixMilli() != d.current.Closed
}

// canReopen reports whether a new incident continues in the thread of the finished delivery d.
func (d *delivery) canReopen(now time.Time, opening Kind) bool {
	return !clock.Elapsed(now, d.Incident.Closed, reopenWindow) &&
		d.Opening == opening && opening != FirstStart && d.Message.Began != Missed && !d.Incident.Notice()
}

// refresh brings an unfinished delivery up to date.
func (p *planner) refresh(now time.Time, d *delivery, v view) {
	d.seenInPass = p.pass
	needlessEscalation := d.Opening == Escalated && v.Acknowledged != nil
	if !d.mayShowOpen() && (needlessEscalation || !d.recipient.wants(v.Incident)) {
		if !d.Incident.Open() {
			return
		}
		if v.Open() {
			p.remove(d)
			return
		}
	}
	if !v.Open() && d.MovedTo != "" {
		// The other findings have ended, but the one that moved has not recovered.
		v.Incident = closedAs(v.Incident, v.Closed, model.Unwatched)
	}
	before, previous := d.current, d.Incident
	d.Incident, d.current = v.Incident, summarize(v.Incident)
	if v.symptoms != nil || d.Opening != Affected {
		d.symptoms = v.symptoms
	}
	if before.Closed != d.current.Closed {
		p.markTransition(now, d)
		if before.Closed != 0 && !d.posted() {
			d.Repeats++
		}
	}
	if v.Open() {
		d.Forwarded = false
		p.detectWorsening(now, d, previous, v.silencedRules)
	} else if d.Opening == FirstStart && (d.posted() || d.recipient.traits.Stateful) {
		// An old problem gets no reply when it ends; the digest is edited.
		d.Notified.Closed = d.current.Closed
	}
	d.skipNoticeResolution()
	if before != d.current {
		p.markChanged(d)
	}
}

// refreshAffected keeps an affected owner's delivery open after its symptoms have ended, until the cause ends.
func (p *planner) refreshAffected(now time.Time, d *delivery, v view) {
	if v.symptoms == nil {
		if !d.Incident.Open() {
			return
		}
		v.Severity = d.Incident.Severity
	}
	p.refresh(now, d, v)
}

// detectMove records that a reload has given one of the delivery's findings to another owner.
func (p *planner) detectMove(d *delivery, incident *model.Incident) {
	if d.Opening == Affected || !d.Incident.Open() {
		return
	}
	if ownedOnlyBy(incident, d.For) {
		d.MovedTo = ""
		return
	}
	for f := range unresolved(d.Incident) {
		to := ""
		for i := range incident.Findings {
			if other := &incident.Findings[i]; tracker.CompareBreach(&f.Finding, &other.Finding) == 0 && to != d.For {
				to = other.Owner
			}
		}
		if to != "" && to != d.For && to != d.MovedTo {
			d.MovedTo = to
			p.markChanged(d)
		}
	}
}
