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
	// relapseWindow is how long after its resolution an incident reopens the same thread.
	relapseWindow = 30 * time.Minute
	// replicaLag is how far one replica's verdicts may trail another's.
	replicaLag = 30 * time.Second
	// unclaimed is how long after the start a cluster in the ledger may stay unpublished before it counts as removed.
	unclaimed = 15 * time.Minute
)

// reconcile brings every delivery up to date with the incidents, and lists on each route what it is owed.
func (p *planner) reconcile(now time.Time) {
	p.pass++
	p.desk.refresh(now, p.routing.Maintenance)
	for _, c := range p.clusters {
		if !c.published && clock.Elapsed(now, p.started, unclaimed) {
			p.forget(now, c.name)
		}
		p.noteStart(now, c)
		for _, incident := range c.ended {
			p.reconcileIncident(now, c, incident)
			p.voidAcknowledgement(incident.Subject)
		}
		c.ended = nil
		for _, incident := range c.open {
			p.reconcileIncident(now, c, incident)
		}
	}
	for d := range p.all() {
		if d.followed != p.pass && d.Incident.Open() {
			p.orphaned(now, d)
		}
	}
	p.list(now)
	for _, r := range p.routes {
		for _, d := range r.held {
			p.escalate(now, d)
			p.fallBack(now, d)
		}
	}
	if p.added {
		p.list(now)
	}
	p.prune(now)
	p.reviewAudit(now)
}

func (p *planner) reconcileIncident(now time.Time, c *cluster, incident *model.Incident) {
	symptoms := p.affected(now, c, incident)
	for _, d := range p.deliveries[incident.Subject] {
		if d.gone || d.settled() {
			continue
		}
		p.noteMove(d, incident)
		switch {
		case slices.Contains(incident.Owners, d.For):
			if d.Opening == Affected {
				d.Opening = Opened
			}
			p.follow(now, d, p.view(now, incident, d.For, symptoms[d.For]))
		case d.Opening == Affected:
			p.followCause(now, d, p.view(now, incident, d.For, symptoms[d.For]))
		case d.MovedTo == "" || !d.Incident.Open():
		case d.unheard():
			p.remove(d)
		default:
			p.follow(now, d, view{Incident: closedAs(d.Incident, now, model.Unwatched)})
		}
	}
	for _, owner := range incident.Owners {
		v := p.view(now, incident, owner, symptoms[owner])
		latest := incident.Closed
		if incident.Open() {
			latest = now
		}
		// An owner's part may have ended so long ago that its delivery is pruned.
		if v.Open() || latest.Sub(v.Closed) < tracker.KeepClosed {
			p.offerOwner(now, owner, v, c.opening(v.Incident))
		}
	}
	for owner := range symptoms {
		if !slices.Contains(incident.Owners, owner) {
			p.offerOwner(now, owner, p.view(now, incident, owner, symptoms[owner]), Affected)
		}
	}
}

func (p *planner) offerOwner(now time.Time, owner string, v view, opening Kind) {
	reader, note := p.reader(owner), ""
	if reader != owner {
		note = fmt.Sprintf("Sent to the default owner, because no owner is named %q.", owner)
	}
	if opening != "" {
		p.offer(now, owner, reader, v, opening, note)
	}
}

// offer makes sure that each of reader's receivers that wants the incident has a live delivery of it.
func (p *planner) offer(now time.Time, owner, reader string, v view, opening Kind, note string) {
	for _, r := range p.routesOf[reader] {
		if !r.wants(v.Incident) {
			continue
		}
		s := slot{Subject: v.Subject, For: owner, Owner: reader, Receiver: r.receiver.Kind}
		d := p.find(s)
		switch {
		case d == nil:
		case !d.settled() || !d.isNews(now, v.Incident):
			continue
		case !clock.Elapsed(now, d.Incident.Closed, relapseWindow) && d.Opening == opening && opening != FirstStart && d.Message.Began != Missed:
			d.Note, d.MovedTo, d.foreign = note, "", false
			p.follow(now, d, v)
			p.added = true
			continue
		default:
			p.remove(d)
		}
		d = &delivery{slot: s, Episode: v.Opened.UnixMilli(), Incident: v.Incident, Opening: opening, Note: note}
		d.route, d.symptoms, d.now, d.followed = r, v.symptoms, stageOf(v.Incident), p.pass
		d.Level, d.Arrival = d.level(), lastArrival(v.Incident)
		if opening == FirstStart {
			d.Told = d.now
			d.Told.Closed = 0
		}
		p.add(d)
		p.turn(now, d)
		p.added = true
	}
}

// wants reports whether an incident is worth an opening on this route.
func (r *route) wants(incident *model.Incident) bool {
	return incident.SilencedBy == nil && incident.FoldedInto == nil && r.accepts(incident.Severity) &&
		(!r.traits.Pages || !incident.Subject.Drill())
}

// isNews reports whether incident is a later trouble than the one that d has settled.
func (d *delivery) isNews(now time.Time, incident *model.Incident) bool {
	if d.foreign && !incident.Since.After(d.Incident.Closed) {
		// Another replica resolved it first. That stands unless we go on seeing the breach.
		seen := func(f *model.TrackedFinding) bool { return !f.Clearing && !f.Unknown }
		return anyUnresolved(incident, seen) && clock.Elapsed(now, d.Incident.Closed, replicaLag)
	}
	return incident.Open() || incident.Closed.UnixMilli() != d.now.Closed
}

// follow brings a live delivery up to date.
func (p *planner) follow(now time.Time, d *delivery, v view) {
	d.followed = p.pass
	takenOn := d.Opening == Escalated && v.Acknowledged != nil
	if d.unheard() && (takenOn || !d.route.wants(v.Incident)) {
		if !d.Incident.Open() {
			return
		}
		if v.Open() {
			p.remove(d)
			return
		}
	}
	if !v.Open() && d.MovedTo != "" {
		// The rest of it is over, but what moved has not recovered.
		v.Incident = closedAs(v.Incident, v.Closed, model.Unwatched)
	}
	before, was := d.now, d.Incident
	d.Incident, d.now = v.Incident, stageOf(v.Incident)
	if v.symptoms != nil || d.Opening != Affected {
		d.symptoms = v.symptoms
	}
	if before.Closed != d.now.Closed {
		p.turn(now, d)
		if before.Closed != 0 && !d.told() {
			d.Repeats++
		}
	}
	if v.Open() {
		d.Forwarded = false
		p.weigh(now, d, was, v.muted)
	} else if d.Opening == FirstStart && (d.told() || d.route.traits.Stateful) {
		// What was never news needs no reply; the digest is edited.
		d.Told.Closed = d.now.Closed
	}
	if before != d.now {
		p.touch(d)
	}
}

// followCause keeps an affected owner's delivery going after the symptoms have gone.
func (p *planner) followCause(now time.Time, d *delivery, v view) {
	if v.symptoms == nil {
		if !d.Incident.Open() {
			return
		}
		v.Severity = d.Incident.Severity
	}
	p.follow(now, d, v)
}

// noteMove finds out whether a reload has given one of the delivery's findings to another owner.
func (p *planner) noteMove(d *delivery, incident *model.Incident) {
	if d.Opening == Affected || !d.Incident.Open() {
		return
	}
	if len(incident.Owners) == 1 && incident.Owners[0] == d.For {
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
			p.touch(d)
		}
	}
}

// orphaned handles an open delivery whose incident this replica does not have.
func (p *planner) orphaned(now time.Time, d *delivery) {
	c := p.cluster(d.Subject.Cluster)
	switch {
	case c.forgotten:
		p.follow(now, d, view{Incident: closedAs(d.Incident, now, model.Unwatched)})
	case !c.published || p.role == following && !d.stray:
	case d.Subject.Kind == model.ConfigSubject:
		// This replica's config has loaded, so there is nothing to watch.
		p.follow(now, d, view{Incident: closedAs(d.Incident, now, model.Recovered)})
	case clock.Elapsed(now, p.started, unclaimed):
		// The restored state did not have it either, so no verdict will come.
		p.follow(now, d, view{Incident: closedAs(d.Incident, now, model.Unwatched)})
	}
}
