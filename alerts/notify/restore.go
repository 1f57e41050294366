package notify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/tracker"
)

// restore replaces the planner's state with the ledger's. That happens at the start, on taking over, and
// regularly on a follower. Posts that are not in the ledger are forgotten, so they may be repeated.
func (p *planner) restore(l ledger, as role, shared bool) {
	p.role, p.storeWorks, p.changed = as, as == leading, store.Changes{}
	p.restoreClusters(l)
	p.recordProcessStart(l)
	for _, r := range p.recipients {
		r.record, r.audit = recipientRecord{}, auditChanges{}
		if stored := l.recipients[r.key()]; stored != nil {
			r.record = *stored
		}
		delete(l.recipients, r.key())
	}
	for key := range l.recipients {
		p.changed[key] = nil
	}
	p.restoreDeliveries(l, shared)
}

// takeOver returns the tracker states that were last read from the ledger, once, when this replica has
// begun to notify. This and Notifier.Saved are the only data that flows from the notifier to the trackers.
func (p *planner) takeOver(now time.Time) map[string]tracker.State {
	if p.role == following || p.restored == nil {
		return nil
	}
	restored := p.restored
	p.restored, p.startedAt = nil, now
	return restored
}

func (p *planner) restoreClusters(l ledger) {
	for _, c := range p.clusters {
		c.stored, c.progressChanged = nil, c.published && c.Progress != nil
		if c.start != nil {
			p.changed[clusterKey(startPrefix, c.name)] = c.start
		}
	}
	for _, key := range slices.Sorted(maps.Keys(l.subjects)) {
		c := p.ensureCluster(l.subjects[key].Subject.Cluster)
		c.stored = append(c.stored, l.subjects[key])
	}
	for _, progress := range l.progress {
		if c := p.ensureCluster(progress.Cluster); !c.published {
			c.Progress = progress.Queues
		}
	}
	for key, start := range l.starts {
		p.ensureCluster(start.Cluster).start = start
		delete(p.changed, key)
	}
	p.restored = map[string]tracker.State{}
	for name, c := range p.clusters {
		p.restored[name] = tracker.State{Subjects: c.stored}
		if p.pass == 0 {
			c.Tracker = p.restored[name]
			c.markLogged()
		}
	}
}

func (p *planner) restoreDeliveries(l ledger, shared bool) {
	for d := range p.allDeliveries() {
		d.removed = true
	}
	clear(p.changedDeliveries)
	// The deliveries of one digest share a message, of which each record holds a copy.
	messages := map[string]*message{}
	for _, key := range slices.Sorted(maps.Keys(l.deliveries)) {
		d := l.deliveries[key]
		if earlierEpisode := p.find(d.target); earlierEpisode != nil {
			p.remove(earlierEpisode)
		}
		d.current, d.shownValues, d.fromSharedLedger = summarize(d.Incident), d.hashValues(), shared
		if d.posted() {
			d.Message = cmp.Or(messages[d.Message.ID], d.Message)
			messages[d.Message.ID] = d.Message
		}
		d.Uncertain = d.Uncertain || d.mayHaveBeenSent()
		p.add(d)
		p.attach(d)
	}
}

// mayHaveBeenSent reports whether an opening or a resolution was pending when d was saved.
// The process that saved it may have sent that post before it died.
func (d *delivery) mayHaveBeenSent() bool {
	if d.closed() {
		return d.posted() && !d.finished()
	}
	return d.Opening != FirstStart && !d.notifiedOpen()
}
