package notify

import (
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"
)

// restore takes in a ledger: at the start, on taking the lead, and now and then while following.
func (p *planner) restore(now time.Time, l ledger, as role, shared bool) {
	wasSending := p.role != following && p.pass > 0
	p.role, p.changed, p.started = as, changes{}, now
	p.desk.restore(l)
	p.restoreClusters(l, wasSending)
	for _, r := range p.routes {
		stored := l.routes[r.key()]
		if stored != nil && (!wasSending || stored.AuditAt.After(r.memory.AuditAt)) {
			r.memory, r.audit = *stored, auditNews{}
		} else if wasSending {
			p.saveRoute(r)
		}
		delete(l.routes, r.key())
	}
	for key := range l.routes {
		p.changed[key] = nil
	}
	p.restoreDeliveries(now, l, wasSending, shared)
	if p.pass == 0 && as == leading {
		p.restored = nil
	}
}

// takeOver returns the former leader's tracker states, once, when this replica has begun to notify.
func (p *planner) takeOver(now time.Time) map[string]tracker.State {
	if p.role == following || p.restored == nil {
		return nil
	}
	restored := p.restored
	p.restored, p.started = nil, now
	return restored
}

func (p *planner) restoreClusters(l ledger, wasSending bool) {
	for _, c := range p.clusters {
		c.stored, c.newProgress = nil, c.published && c.Progress != nil
		if c.start != nil {
			p.changed[clusterKey(startPrefix, c.name)] = c.start
		}
	}
	for _, key := range slices.Sorted(maps.Keys(l.subjects)) {
		c := p.cluster(l.subjects[key].Subject.Cluster)
		c.stored = append(c.stored, l.subjects[key])
	}
	for _, progress := range l.progress {
		if c := p.cluster(progress.Cluster); !c.published {
			c.Progress = progress.Queues
		}
	}
	for key, start := range l.starts {
		if c := p.cluster(start.Cluster); c.start == nil || !wasSending || start.At.Before(c.start.At) {
			c.start = start
			delete(p.changed, key)
		}
	}
	p.restored = map[string]tracker.State{}
	for name, c := range p.clusters {
		p.restored[name] = tracker.State{Subjects: c.stored}
	}
	if p.pass > 0 {
		return
	}
	for _, c := range p.clusters {
		c.Tracker.Subjects = c.stored
		for _, s := range c.stored {
			c.recallLogged(s)
		}
	}
}

// restoreDeliveries keeps, for each slot, the ledger's delivery or ours.
func (p *planner) restoreDeliveries(now time.Time, l ledger, wasSending, shared bool) {
	stored := make(map[slot]*delivery, len(l.deliveries))
	for _, key := range slices.Sorted(maps.Keys(l.deliveries)) {
		d := l.deliveries[key]
		if earlier := stored[d.slot]; earlier != nil {
			p.changed[earlier.key()] = nil
		}
		stored[d.slot] = d
	}
	for ours := range p.all() {
		theirs := stored[ours.slot]
		if !p.prefers(now, ours, theirs, wasSending) {
			ours.gone = true
			delete(p.touched, ours)
			continue
		}
		if theirs != nil {
			p.changed[theirs.key()] = nil
			delete(stored, ours.slot)
		}
		ours.stray = ours.stray && p.role == following
		p.touch(ours)
	}
	messages := map[string]*message{}
	for d := range p.all() {
		if d.told() {
			messages[d.Message.ID] = d.Message
		}
	}
	for _, d := range stored {
		d.now, d.numbers, d.foreign = stageOf(d.Incident), d.evidence(), shared
		if d.told() {
			if messages[d.Message.ID] == nil {
				messages[d.Message.ID] = d.Message
			}
			d.Message = messages[d.Message.ID]
		}
		d.Doubt = d.Doubt || d.mayHaveGone()
		p.add(d)
		p.attach(d)
	}
}

// mayHaveGone reports whether an opening or a resolution was owed, which whoever saved d may have sent before dying.
func (d *delivery) mayHaveGone() bool {
	if d.now.Closed != 0 {
		return d.told() && !d.settled()
	}
	return d.Opening != FirstStart && (!d.told() || d.Told.Closed != 0)
}

// prefers reports whether our delivery knows more than the ledger's, which may be nil.
func (p *planner) prefers(now time.Time, ours, theirs *delivery, wasSending bool) bool {
	switch {
	case ours.busy:
		return true
	case p.role == following && ours.stray:
		// Nobody else knows of that message, so we see it through.
		return !ours.settled() || ours.Shown != ours.now && !clock.Elapsed(now, ours.Posted, time.Minute)
	case theirs == nil && !ours.told():
		// The leader may have died before it saw this one.
		return wasSending || ours.Incident.Open() || !ours.foreign && !clock.Elapsed(now, ours.Incident.Closed, replicaLag)
	case p.role == following:
		return false
	case theirs == nil:
		return wasSending || ours.stray
	}
	return ours.Posted.After(theirs.Posted) || wasSending && ours.Posted.Equal(theirs.Posted)
}
