package alerts

import (
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// Progress is one record for a cluster, so a long list is saved less often.
const (
	saveProgress     = 2 * time.Second
	saveLongProgress = 30 * time.Second
	longProgress     = 500
)

// unsaved is what the planner knows and the store does not.
type unsaved struct {
	changed changes
	touched map[*delivery]bool
	// batches counts those handed out, and written is the latest in the store.
	batches, written uint64
	// durable means that there is a store, and that it works.
	durable bool
}

func (p *planner) touch(d *delivery) {
	if !d.gone {
		p.touched[d] = true
	}
}

// batch hands over all that has changed. Trackers' states go with the
// deliveries that came of them, so the two agree after a crash. With final, nothing waits for later.
func (p *planner) batch(now time.Time, final bool) changes {
	batch := p.changed
	for d := range p.touched {
		batch[d.key()] = d.snapshot()
	}
	p.changed, p.touched = changes{}, map[*delivery]bool{}
	p.batches++
	for name, c := range p.clusters {
		c.saveTracker(batch)
		wait := saveProgress
		if len(c.Progress) > longProgress {
			wait = saveLongProgress
		}
		switch {
		case c.forgotten:
			batch[clusterKey(progressPrefix, name)], batch[clusterKey(startPrefix, name)] = nil, nil
			delete(p.clusters, name)
		case c.newProgress && (final || past(now, c.progressAt, wait)):
			batch[clusterKey(progressPrefix, name)] = clusterProgress{name, c.Progress}
			c.newProgress, c.progressAt = false, now
		}
	}
	return batch
}

func (c *cluster) saveTracker(batch changes) {
	if !c.published || same(c.stored, c.Tracker.Subjects) {
		return
	}
	stored := make(map[model.Subject]*SavedSubject, len(c.stored))
	for _, s := range c.stored {
		stored[s.Subject] = s
	}
	for _, s := range c.Tracker.Subjects {
		if stored[s.Subject] != s {
			batch[trackerPrefix+s.Subject.Key()] = s
		}
		delete(stored, s.Subject)
	}
	for subject := range stored {
		batch[trackerPrefix+subject.Key()] = nil
	}
	c.stored = c.Tracker.Subjects
}

// restore takes in a ledger: at the start, on taking the lead, and now and then while following.
func (p *planner) restore(now time.Time, l ledger, as role, shared bool) {
	wasSending := p.role != following && p.pass > 0
	p.role, p.changed = as, changes{}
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
			// Whoever wrote this may have sent the resolution, and died.
			d.Doubt = d.Doubt || d.now.Closed != 0 && !d.settled()
		}
		p.add(d)
		p.attach(d)
		if p.role == leading && p.pass > 0 && !d.gone && d.Incident.Open() {
			p.inherit(now, d)
		}
	}
}

// prefers reports whether our delivery knows more than the ledger's, which may be nil.
func (p *planner) prefers(now time.Time, ours, theirs *delivery, wasSending bool) bool {
	switch {
	case ours.busy:
		return true
	case p.role == following && ours.stray:
		// Nobody else knows of that message, so we see it through.
		return !ours.settled() || ours.Shown != ours.now && !past(now, ours.Posted, time.Minute)
	case theirs == nil && !ours.told():
		// The leader may have died before it saw this one.
		return wasSending || ours.Incident.Open() || !ours.foreign && !past(now, ours.Incident.Closed, replicaLag)
	case p.role == following:
		return false
	case theirs == nil:
		return wasSending || ours.stray
	}
	return ours.Posted.After(theirs.Posted) || wasSending && ours.Posted.Equal(theirs.Posted)
}
