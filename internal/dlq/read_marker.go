package dlq

import (
	"strings"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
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
	if err := s.control.DeclareExpiring(topology.ReadMarker(s.ID.Name, s.run), readMarkerExpiry); err != nil {
		s.notice("Could not declare the read marker, so thumper serve may count this run as a consumer: " + err.Error())
		return
	}
	// serve needs only the newest marker.
	for _, earlier := range s.Snapshot.Reads[s.ID].Markers {
		_ = s.control.DeleteQueue(earlier) // if this fails, the marker expires
	}
}
