package window

import (
	"cmp"
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Source is the health of one source. The zero Source is not in use: it is neither up nor failing.
type Source struct {
	model.SourceStatus
	// lastSeen is when it last reported, or when we began to wait for it.
	lastSeen time.Time
}

func (s *Source) inUse() bool { return s.Source != "" }

// Tried reports whether the source has answered, failed or become stale.
func (s *Source) Tried() bool { return s.Up || s.Problem != nil }

// start begins to wait for the source, unless it is in use already.
func (w *Window) start(s *Source, kind model.Source) {
	if !s.inUse() {
		s.Source, s.Period, s.lastSeen = kind, w.Cluster.Interval, w.Now
	}
}

// record updates the source's health. It returns the time since the last success, or 0 after a failure or a gap.
func (w *Window) record(s *Source, o *model.Observation) (watched time.Duration) {
	w.start(s, o.Source)
	elapsed := o.At.Sub(s.lastSeen)
	if s.Up && o.Problem == nil && elapsed > 0 && elapsed <= s.StaleAfter() {
		watched = elapsed
	}
	s.lastSeen, s.Took, s.Period = o.At, o.Took, cmp.Or(o.Period, s.Period)
	s.Up, s.Problem = o.Problem == nil, o.Problem
	if s.Up {
		s.LastSuccess = o.At
	} else {
		s.Failures++
	}
	return watched
}

// expire marks the source as down if it has not reported for too long. It reports whether that happened just now.
func (s *Source) expire(now time.Time) bool {
	if !s.inUse() || s.Problem != nil || now.Sub(s.lastSeen) <= s.StaleAfter() {
		return false
	}
	s.Up, s.Problem = false, &model.Problem{
		Reason: fmt.Sprintf("the %s source has not answered for over %s", s.Source, display.Duration(s.StaleAfter())),
		Fix:    "Check the load on the server, and the network between it and Thumper.",
	}
	return true
}

// TopologyCurrent reports whether the sweep and the topology source are both up.
func (w *Window) TopologyCurrent() bool { return w.Sweep.Up && w.TopologySource.Up }
