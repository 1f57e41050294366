package notify

import (
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/tracker"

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
	// awaitUntil is when the first post that waits for a write goes without it.
	awaitUntil time.Time
}

// turn notes that d has opened or closed, which the ledger should have before the owner does.
func (p *planner) turn(now time.Time, d *delivery) {
	d.turnedIn, d.turnedAt = p.batches+1, now
	p.touch(d)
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
		case c.newProgress && (final || clock.Elapsed(now, c.progressAt, wait)):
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
