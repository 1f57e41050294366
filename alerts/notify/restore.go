package notify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/tracker"
)

// restore replaces the planner's state with the ledger's. That happens at the start, on taking over, and
// regularly on a follower. Posts that are not in the ledger are forgotten, so they may be repeated.
func (p *planner) restore(now time.Time, l ledger, as role, shared bool) {
	p.cancelWaiting()
	p.role, p.storeWorks, p.changed, p.renamed = as, as == leading, l.migrated, nil
	p.restoreClusters(now, l)
	p.recordProcessStart(l)
	if renamed := l.renamed[renamedKey]; renamed != nil {
		p.renamed = *renamed
	}
	var records []recipientRecord
	for _, record := range l.recipients {
		records = append(records, *record)
	}
	p.adopt(records)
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

func (p *planner) restoreClusters(now time.Time, l ledger) {
	for _, c := range p.clusters {
		c.stored, c.progressChanged = nil, c.published && c.Progress != nil
		if key := clusterKey(startPrefix, c.name); c.known && l.starts[key] == nil {
			p.changed[key] = firstSweep{c.name, now}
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
	for _, start := range l.starts {
		p.ensureCluster(start.Cluster).known = true
	}
	p.restored = map[string]tracker.State{}
	for name, c := range p.clusters {
		p.restored[name] = tracker.State{Subjects: c.stored, Known: l.starts[clusterKey(startPrefix, name)] != nil}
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
		d.shownValues, d.fromSharedLedger = d.hashValues(), shared
		if d.Message != nil {
			d.Message = cmp.Or(messages[d.Message.ID], d.Message)
			messages[d.Message.ID] = d.Message
		}
		p.add(d)
	}
	for d := range p.allDeliveries() {
		p.attach(d)
	}
}
