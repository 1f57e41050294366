package notify

import (
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/model"
)

// A cluster's progress is one record, so it is saved less often when it lists many queues.
const (
	largeProgressPeriod = 30 * time.Second
	maxSmallProgress    = 500
)

// saveTimeout is the longest that a post or a log line waits for the ledger.
const saveTimeout = 250 * time.Millisecond

// unsaved is what the planner knows and the store does not.
type unsaved struct {
	changed           store.Changes
	changedDeliveries map[*delivery]bool
	// batches counts the calls of takeChanges, and savedBatch is the latest of them that is in the store.
	batches, savedBatch uint64
	storeWorks          bool
}

// pendingWrite is a batch of changes that something has waited for since a time.
type pendingWrite struct {
	batch uint64
	since time.Time
}

func (p *planner) nextWrite(now time.Time) pendingWrite { return pendingWrite{p.batches + 1, now} }

// waitsFor reports whether the ledger lacks the batch, and is worth waiting for.
func (p *planner) waitsFor(now time.Time, w pendingWrite) bool {
	return p.storeWorks && p.savedBatch < w.batch && !clock.Elapsed(now, w.since, saveTimeout)
}

func (p *planner) markChanged(d *delivery) {
	if !d.removed {
		p.changedDeliveries[d] = true
	}
}

// takeChanges returns all that has changed. Trackers' states are in the same batch as the deliveries
// that result from them, so the two agree after a crash. With final, nothing is left for later.
func (p *planner) takeChanges(now time.Time, final bool) store.Changes {
	if final {
		p.cancelWaiting()
	}
	batch := p.changed
	batch[store.FormatKey] = store.Format
	for d := range p.changedDeliveries {
		batch[d.key()] = d.copyToSave()
	}
	p.changed, p.changedDeliveries = store.Changes{}, map[*delivery]bool{}
	p.batches++
	for name, c := range p.clusters {
		c.saveTracker(batch)
		progressDue := len(c.Progress) <= maxSmallProgress || clock.Elapsed(now, c.progressSavedAt, largeProgressPeriod)
		switch {
		case c.removed:
			batch[clusterKey(progressPrefix, name)], batch[clusterKey(startPrefix, name)] = nil, nil
			delete(p.clusters, name)
		case c.progressChanged && (final || progressDue):
			batch[clusterKey(progressPrefix, name)] = clusterProgress{name, c.Progress, c.ProgressAt}
			c.progressChanged, c.progressSavedAt = false, now
		}
	}
	return batch
}

func (c *cluster) saveTracker(batch store.Changes) {
	if !c.published || sameSlice(c.stored, c.Tracker.Subjects) {
		return
	}
	stored := make(map[model.Subject]*tracker.SavedSubject, len(c.stored))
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
