package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// ownRead is the time in which a queue's statistics can include the work of a thumper dlq command.
// It starts when a sweep sees the lock or a new read marker, and ends CounterLag after the command.
type ownRead struct {
	// active is the latest time at which a command can have been running.
	active time.Time
	// consumers is how many consumers the user is known to have on the queue.
	consumers int64
	// listedAt is the time of the list of consumers that was last used. An older list is of no use.
	listedAt time.Time
	// copied is how many messages the commands have copied to the tail, according to their markers.
	copied int64
}

// sweepBegan is when the latest sweep began. It has a meaning only if that sweep succeeded.
func (w *Window) sweepBegan() time.Time { return w.Sweep.LastSuccess.Add(-w.Sweep.Took) }

// observeReads starts and ends the queues' own reads. Call it before the queues observe the sweep.
// previous are the reads of the sweep before.
func (w *Window) observeReads(previous map[model.QueueID]model.DLQRead) {
	for id, read := range w.Snapshot.Reads {
		isNew := func(marker string) bool { return !slices.Contains(previous[id].Markers, marker) }
		if read.Running || slices.ContainsFunc(read.Markers, isNew) {
			w.extendRead(id, max(topology.CopiedTotal(read.Markers)-topology.CopiedTotal(previous[id].Markers), 0))
		}
	}
	for id, read := range previous {
		if read.Running { // it may have run until just now
			w.extendRead(id, 0)
		}
	}
	w.reading = slices.DeleteFunc(w.reading, func(q *Queue) bool {
		if w.sweepBegan().Sub(q.read.active) >= CounterLag {
			q.read = nil
			return true
		}
		return false
	})
}

func (w *Window) extendRead(id model.QueueID, copied int64) {
	q := w.byID[id]
	if q == nil {
		return
	}
	if q.read == nil {
		q.read = &ownRead{consumers: q.Stats.Consumers.Value, listedAt: w.Now.Add(-w.Lag())}
		w.reading = append(w.reading, q)
	}
	q.read.active = w.Now
	if w.sweeps > 1 { // the first sweep's total includes runs that ended long ago
		q.read.copied += copied
	}
}

// observeUserConsumers updates the number of the user's consumers during a read. counted includes ours.
func (q *Queue) observeUserConsumers(counted model.Count) {
	w, r := q.Window, q.read
	switch {
	case r == nil || w.Clients == nil:
	case w.ClientsAt.After(r.listedAt):
		listed := w.Clients.ConsumersOf(q.ID)
		if !w.Clients.AllConsumers {
			listed = max(listed, r.consumers)
		}
		r.consumers, r.listedAt = listed, w.ClientsAt
	case counted.Known && w.sweepBegan().Sub(r.listedAt) >= CounterLag:
		r.consumers = min(r.consumers, counted.Value)
	}
}

// userConsumers removes our consumers from the broker's count. Their number is not known: a command has
// none between two batches, and a quorum queue can count each cancelled one that still holds messages.
func (q *Queue) userConsumers(counted model.Count) model.Count {
	if q.read != nil {
		counted.Value = min(counted.Value, q.read.consumers)
	}
	return counted
}

// reportedConsumers is the count that users see. A new consumer that a probe finds on a DLQ may be ours,
// so the count does not rise until a later sweep has looked for the lock.
func (q *Queue) reportedConsumers() model.Count {
	consumers := q.Consumers()
	if q.Role == model.DeadLetterRole && q.report != nil && q.Probed() && q.probe.joinedAt.After(q.Window.sweepBegan()) {
		consumers.Value = min(consumers.Value, max(q.report.Stats.Consumers.Value, q.Stats.Consumers.Value))
	}
	return consumers
}

// BeingRead reports whether the queue's statistics can include the work of a thumper dlq command.
func (q *Queue) BeingRead() bool { return q.read != nil }
