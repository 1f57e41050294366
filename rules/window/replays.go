package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// replay is what one replay marker says, and when a sweep first listed it.
type replay struct {
	topology.Replayed
	marker string
	seen   time.Time
	// early means that the first sweep listed it, so the replay can be much older.
	early bool
}

// observeReplays records the sweep's new replay markers. A marker expires soon, and an incident can last for longer.
func (w *Window) observeReplays() {
	for id, replays := range w.replays {
		w.replays[id] = slices.DeleteFunc(replays, func(r replay) bool { return w.Since(r.seen) > Retention })
		if len(w.replays[id]) == 0 {
			delete(w.replays, id)
		}
	}
	for id, read := range w.Snapshot.Reads {
		for _, marker := range read.Markers {
			replayed, ok := topology.ParseReplayMarker(marker)
			if ok && !slices.ContainsFunc(w.replays[id], func(r replay) bool { return r.marker == marker }) {
				w.replays[id] = append(w.replays[id], replay{replayed, marker, w.Now, w.sweeps == 1})
			}
		}
	}
}

// replaysOf lists the replays of the finding's dead letters, in the form of losses without a cause.
// They include what thumper dlq discard has removed, which is also in discards.
func (q *Queue) replaysOf(f *model.Finding, cleared time.Time) (replays, discards []model.Loss) {
	for _, r := range q.Window.replays[q.ID] {
		// An early replay explains only a finding that cleared while Thumper was down.
		if (q.Subject == f.Subject || r.From(f.Subject.Name)) && (!r.early || cleared.Sub(r.seen) <= q.Window.Lag()) {
			replays = append(replays, model.Loss{Count: r.Count, From: r.seen, To: r.seen, Proven: r.seen})
			if r.Discarded {
				discards = append(discards, replays[len(replays)-1])
			}
		}
	}
	return replays, discards
}
