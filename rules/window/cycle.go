package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// The broker drops a dead letter that would return to a queue which it has left, unless it was rejected on the way.

// droppedInCycle has the causes that are no reject.
var droppedInCycle = map[model.LossCause]bool{
	model.LostByExpiry: true, model.LostByOverflow: true, model.LostByDeliveryLimit: true,
}

// maxCycle is the most queues in a cycle that is followed.
const maxCycle = 8

// CycleDrops reports whether the queue's dead letters come back to it by TTLs alone, and how long that takes.
// The other queues of the cycle must have no publishers, or they would count the same messages.
func (q *Queue) CycleDrops() (wait time.Duration, drops bool) {
	for at, hops := q, 0; hops < maxCycle; hops++ {
		route := &at.DeadLetterRoute
		if route.Reach != model.ReachAlways || len(route.Queues) != 1 {
			break
		} else if route.Queues[0] == q.ID {
			return wait, hops == 0 || q.counters.published.total > 0
		}
		at = q.Window.byID[route.Queues[0]]
		if at == nil || !at.Effective.MessageTTL.Known || !at.Consumers().Is(0) || at.Uncounted ||
			at.counters.published.total+at.counters.delivered.total > 0 {
			break
		}
		wait += time.Duration(at.Effective.MessageTTL.Value) * time.Millisecond
	}
	return 0, false
}

// finishCycles decides about the dead letters that have had the time to come back. Their Proven is that time.
func (q *Queue) finishCycles() {
	u, w := q.account.unusual, q.Window
	if u == nil || len(u.inCycle) == 0 {
		return
	}
	_, drops := q.CycleDrops()
	u.inCycle = slices.DeleteFunc(u.inCycle, func(l model.Loss) bool {
		switch {
		case !drops: // somebody has saved them, or may have
			q.account.DeadLettered += l.Count
		case w.Now.Before(l.Proven):
			return false
		default:
			q.addLoss(l)
		}
		return true
	})
}
