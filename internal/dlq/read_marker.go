package dlq

import (
	"strings"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/frameworks"
)

// readMarkerExpiry is long enough for a slow sweep, or a short outage of serve, to see the marker.
const readMarkerExpiry = 15 * time.Minute

// declareReadMarker lets serve know that the next deliveries and acks on the queue are ours. Call it
// before the first message is taken; depth is the number of ready messages.
//
// A failure does not stop the run: dead letters must stay readable in a vhost that is at its queue limit.
func (s *session) declareReadMarker(depth int) {
	// A drill deletes its queue at once, and must leave nothing behind.
	if depth == 0 || strings.HasPrefix(s.ID.Name, model.DrillPrefix) {
		return
	}
	s.replaceReadMarker(0)
}

// declareCopies lets serve know how many messages the run has copied to the tail. The broker's counters are
// not enough: every 2 minutes, it drops the uncollected publishes of closed channels, but not their acks.
func (s *session) declareCopies(count int) {
	if count > 0 && s.readMarker != "" {
		s.replaceReadMarker(int64(count))
	}
}

// replaceReadMarker adds copies to the total. serve needs only the newest read marker, but every replay marker.
func (s *session) replaceReadMarker(copies int64) {
	earlier := s.Snapshot.Reads[s.ID].Markers
	if s.readMarker != "" {
		earlier = []string{s.readMarker}
	}
	marker := topology.ReadMarker(s.ID.Name, s.run, topology.CopiedTotal(earlier)+copies)
	if err := s.control.DeclareExpiring(marker, readMarkerExpiry); err != nil {
		s.notice("Could not declare the read marker, so thumper serve may count this run as a consumer: " + err.Error())
		return
	}
	s.readMarker = marker
	for _, old := range earlier {
		if _, isReplay := topology.ParseReplayMarker(old); !isReplay && old != marker {
			_ = s.control.DeleteQueue(old) // if this fails, the marker expires
		}
	}
}

// maxRemovalMarkers bounds the queues that one run declares.
const maxRemovalMarkers = 20

// removed counts the messages that a run has taken out of the queue, under the source that a tap gave them.
type removed map[string]int

func (r removed) add(m *Message) {
	var source string
	if deaths := frameworks.Deaths(m.Headers); len(deaths) > 0 {
		source = deaths[0].Queue
	}
	if r[source] > 0 || len(r) < maxRemovalMarkers {
		r[source]++
	}
}

// declareRemovalMarkers lets serve know that messages were replayed or discarded, and whose.
// The broker's numbers cannot show that.
func (s *session) declareRemovalMarkers(bySource removed, discarded bool) {
	if strings.HasPrefix(s.ID.Name, model.DrillPrefix) { // a drill must leave nothing behind
		return
	}
	marker := topology.ReplayMarker
	if discarded {
		marker = topology.DiscardMarker
	}
	for source, count := range bySource {
		if err := s.control.DeclareExpiring(marker(s.ID.Name, s.run, source, count), readMarkerExpiry); err != nil {
			s.notice("Could not declare a marker, so thumper serve may not see what this run did: " + err.Error())
			return
		}
	}
}
