package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// A consumer is one that stays if it is there for minSubscription, or comes that soon after the queue was first seen.
const minSubscription = time.Minute

// usageOf is the usage of a listed queue, for the topology.
func (w *Window) usageOf(listed *model.Queue) model.Usage {
	if q := w.byID[listed.ID]; q != nil {
		return q.usage
	}
	return w.saved[listed.ID].Usage | listed.Stats.Usage()
}

// observeUsage reports whether the latest numbers show something new that can change a role.
func (q *Queue) observeUsage() (changed bool) {
	seen, w := q.Stats.Usage(), q.Window
	if seen&^q.usage == 0 {
		return false
	}
	if q.read != nil { // our own command may publish and consume
		return false
	}
	lasting := q.attached && w.Since(q.consumersChanged) >= minSubscription
	if !lasting && time.Duration(w.millis()-q.firstSeen)*time.Millisecond > minSubscription {
		seen &^= model.Subscribed
	}
	changed, q.usage = seen&^q.usage != 0 && q.UsageMatters, q.usage|seen
	return changed
}
