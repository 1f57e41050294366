package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

// minRejected is how many messages must have been rejected, with none completed, before all count as failing.
const minRejected = 3

// observeRejects counts the messages that consumers took, and that have left without being completed.
// A queue whose consumers reject all that they get can be empty at every sweep, so only a completion ends the count.
func (q *Queue) observeRejects(flow Flow, finished bool) {
	f, p, now := &q.Rejects, &q.Progress, q.Window.Now
	if finished || q.byDepth() || !q.MustBeConsumed() {
		*f = model.Rejects{}
		return
	}
	f.Taken += max(flow.Delivered-flow.Redelivered, 0)
	if f.Taken == 0 {
		return
	}
	held := q.Stats.Depth().Value
	dropped := flow.Delivered > 0 || flow.ReadyGrowth == 0 && q.Stats.Consumers.Value > 0
	if p.Late && held == 0 && dropped { // consumers gave up on overdue work
		f.Rejected, f.First, f.Last = max(f.Taken, minRejected), p.Since, now
	}
	if p.Returned.IsZero() && p.Redelivered == 0 && q.Stats.Consumers.Value > 0 { // none was requeued
		held = q.Stats.Unacked.Value + q.Stats.Delayed.Value
	}
	// The depth may not show the latest deliveries yet.
	lag := q.Window.Lag()
	latest := q.Flow(lag)
	rejected := f.Taken - max(latest.Delivered-latest.Redelivered, 0) - held
	if rejected > f.Rejected && latest.Span == lag {
		f.Rejected, f.Last = rejected, now
		if f.First.IsZero() {
			f.First = now
		}
	}
}

// Failing is the time from the first to the latest rejection since something was completed. It is 0 for a few.
func (q *Queue) Failing() time.Duration {
	if q.Rejects.Rejected < minRejected {
		return 0
	}
	return q.Rejects.Last.Sub(q.Rejects.First)
}

// Rejecting reports whether the consumers reject all that they get. That holds until they hang on to a message.
func (q *Queue) Rejecting() bool {
	return q.Rejects.Rejected >= minRejected &&
		(q.Stats.Unacked.Value == 0 || q.Window.Since(q.Rejects.Last) <= q.Contract.MaxProcessing)
}
