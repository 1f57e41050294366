package ui

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/model"
)

// incidentChart is a chart between two fixed times, in which the incident fires from FiringX to ClosedX.
type incidentChart struct {
	chart
	From, To         string
	FiringX, ClosedX float64
}

// IncidentChart returns nil if the incident has no depths.
func (p *page) IncidentChart() *incidentChart {
	t := p.Incident
	points := t.Chart.Points
	if len(points) == 0 {
		return nil
	}
	end := cmp.Or(t.Closed, t.Updated).UnixMilli()
	a := axes{from: min(points[0].At*1000, t.FirstEvidence.UnixMilli()), to: max(points[len(points)-1].At*1000, end)}
	all := []series{
		depthSeries("ready", points, func(p history.Point) int64 { return p.Ready }),
		depthSeries("unacknowledged", points, func(p history.Point) int64 { return p.Unacked }),
		depthSeries("dead letters", points, func(p history.Point) int64 { return p.DeadLetters }),
	}
	shown := slices.DeleteFunc(slices.Clone(all), func(s series) bool {
		return !slices.ContainsFunc(s.points, func(p point) bool { return p.value > 0 })
	})
	if len(shown) == 0 {
		shown = all[:1]
	}
	layout := time.TimeOnly
	if time.Duration(a.to-a.from)*time.Millisecond > 12*time.Hour {
		layout = "Jan 2 15:04"
	}
	label := func(at int64) string { return time.UnixMilli(at).UTC().Format(layout) }
	return &incidentChart{
		chart: chart{Series: shown}.draw(a, 0, model.Messages), From: label(a.from), To: label(a.to) + " UTC",
		FiringX: a.x(t.Opened.UnixMilli()), ClosedX: a.x(end),
	}
}

func depthSeries(name string, points []history.Point, depth func(history.Point) int64) series {
	s := series{Name: name}
	for _, p := range points {
		if p.AfterGap {
			s.points = append(s.points, point{value: -1})
		}
		s.points = append(s.points, point{p.At * 1000, float64(depth(p))})
	}
	return s
}
