package window

import (
	"slices"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// sourceCounts says where the messages of a DLQ came from. A tap counts them, and so do the source queues' accounts.
type sourceCounts struct {
	// Deaths count from the last time that the DLQ was empty and idle. A replay lowers them, and can leave them at 0.
	Deaths []model.Deaths
	// markers are the DLQ's read markers at the previous sweep. swept means that there was one.
	markers []string
	swept   bool
}

// subtractReplays removes what each new marker says that a replay has moved, and returns what it could not find.
// The markers of the first sweep are left out, because the process before may have subtracted them.
func (s *sourceCounts) subtractReplays(dlq *Queue) (others int64) {
	markers := dlq.Window.Snapshot.Reads[dlq.ID].Markers
	for _, marker := range markers {
		replayed, ok := topology.ParseReplayMarker(marker)
		if !ok || !s.swept || slices.Contains(s.markers, marker) {
			continue
		}
		left := replayed.Count
		for i := range s.Deaths {
			if d := &s.Deaths[i]; replayed.From(d.Source) {
				n := min(left, d.Count)
				d.Count, left = d.Count-n, left-n
			}
		}
		others += left
	}
	s.markers, s.swept = markers, true
	return others
}

// Sources are the dead letters of a shared DLQ that the accounts of its source queues have claimed.
func (q *Queue) Sources() []model.Deaths {
	if q.arrivals == nil {
		return nil
	}
	return q.arrivals.sources.Deaths
}

// DeathsBySource are the tap's counts if the DLQ has one, and otherwise its Sources.
func (q *Queue) DeathsBySource() []model.Deaths {
	if q.Tap != nil {
		return q.Tap.Deaths
	}
	return q.Sources()
}
