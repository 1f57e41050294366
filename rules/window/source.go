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
	requests Series[Requests]
}

// MinEpisodes is how often a source must have failed before that has a rate.
const MinEpisodes = 3

// Requests counts a source's requests. Episodes counts the observations in which some failed, and an outage once.
type Requests struct{ All, Failed, Episodes int }

func (r *Requests) add(other Requests) {
	r.All, r.Failed, r.Episodes = r.All+other.All, r.Failed+other.Failed, r.Episodes+other.Episodes
}

func requestsOf(o *model.Observation) Requests {
	failed := o.Failed
	if o.Problem != nil {
		failed = max(failed, 1)
	}
	return Requests{All: max(o.Requests, 1), Failed: failed, Episodes: min(failed, 1)}
}

// RecentRequests adds up the last minute, or more if that has too few requests or failures for a rate.
func (s *Source) RecentRequests(now time.Time) (Requests, time.Duration) {
	const minRequests = 30
	enough := func(r Requests) bool { return r.All >= minRequests && (r.Failed == 0 || r.Episodes >= MinEpisodes) }
	return sumEnough(s.requests.recent(now), now, (*Requests).add, enough)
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

// record updates the source's health. It reports whether this success follows another, with no gap.
func (w *Window) record(s *Source, o *model.Observation) (continued bool) {
	w.start(s, o.Source)
	elapsed := o.At.Sub(s.lastSeen)
	continued = s.Up && o.Problem == nil && elapsed > 0 && elapsed <= s.StaleAfter()
	requests := requestsOf(o)
	if s.Problem != nil && o.Problem != nil { // the outage goes on
		requests.Episodes = 0
	}
	s.requests.current(w.Now, Requests{}).add(requests)
	s.lastSeen, s.Took, s.Period = o.At, o.Took, cmp.Or(o.Period, s.Period)
	s.Up, s.Problem = o.Problem == nil, o.Problem
	if s.Up {
		s.LastSuccess = o.At
	} else {
		s.Failures++
	}
	return continued
}

// expire marks the source as down if it has not reported for too long. It reports whether that happened just now.
func (s *Source) expire(now time.Time) bool {
	if !s.inUse() || s.Problem != nil || now.Sub(s.lastSeen) <= s.StaleAfter() {
		return false
	}
	missed := int(s.StaleAfter() / max(s.Period, time.Millisecond))
	s.requests.current(now, Requests{}).add(Requests{All: missed, Failed: missed, Episodes: 1})
	s.Up, s.Problem = false, &model.Problem{
		Reason: fmt.Sprintf("the %s source has not answered for over %s", s.Source, display.Duration(s.StaleAfter())),
		Fix:    "Check the load on the server, and the network between it and Thumper.",
	}
	return true
}

// TopologyCurrent reports whether the sweep and the topology source are both up.
func (w *Window) TopologyCurrent() bool { return w.Sweep.Up && w.TopologySource.Up }
