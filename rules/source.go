package rules

import (
	"cmp"
	"fmt"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

type sourceID struct {
	lane model.Source
	app  string
}

var (
	sweepID    = sourceID{lane: model.SweepSource}
	topologyID = sourceID{lane: model.TopologySource}
	alarmsID   = sourceID{lane: model.AlarmsSource}
	liveID     = sourceID{lane: model.ProbeSource}
)

// leastStaleAfter keeps a fast lane from going stale over one slow reply.
const leastStaleAfter = 3 * time.Second

// source is the health of a lane or an app.
type source struct {
	model.SourceStatus
	// heard is when it last reported, or when we began to wait for it.
	heard time.Time
}

func (w *Window) source(id sourceID) *source {
	s := w.sources[id]
	if s == nil {
		s = &source{SourceStatus: model.SourceStatus{Source: id.lane, App: id.app, Period: w.cluster.Interval}, heard: w.clock.now}
		w.sources[id] = s
	}
	return s
}

func (w *Window) up(id sourceID) bool {
	s := w.sources[id]
	return s != nil && s.Up
}

// problem says why the source is not up; it is nil before the source has been tried.
func (w *Window) problem(id sourceID) *model.Problem {
	if s := w.sources[id]; s != nil {
		return s.Problem
	}
	return nil
}

func (s *source) staleAfter() time.Duration { return max(3*s.Period, leastStaleAfter) }

// record returns the watched time since the last success: 0 after a failure or a gap.
func (s *source) record(o model.Observation) (watched time.Duration) {
	if gap := o.At.Sub(s.heard); s.Up && o.Problem == nil && gap > 0 && gap <= s.staleAfter() {
		watched = gap
	}
	s.heard, s.Took, s.Period = o.At, o.Took, cmp.Or(o.Period, s.Period)
	s.Up, s.Problem = o.Problem == nil, o.Problem
	if s.Up {
		s.LastSuccess = o.At
	} else {
		s.Failures++
	}
	return watched
}

// goesStale marks the source down, once, when it has been quiet for too long.
func (s *source) goesStale(now time.Time) bool {
	if s.Problem != nil || now.Sub(s.heard) <= s.staleAfter() {
		return false
	}
	s.Up = false
	s.Problem = &model.Problem{
		Reason: fmt.Sprintf("the %s lane has had no answer for over %s", s.Source, display.Duration(s.staleAfter())),
		Fix:    "Check the load on what it asks, and the network between it and Thumper.",
	}
	return true
}
