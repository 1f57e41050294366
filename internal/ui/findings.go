package ui

import (
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

const maxCardFindings = 4

// card is an incident as the pages show it.
type card struct {
	wire.Incident
	Page    *page
	Entries []entry
}

// Card shows an incident in a list.
func (p *page) Card(i *model.Incident) card { return p.card(wire.NewIncident(i), maxCardFindings) }

func (p *page) card(i wire.Incident, maxFindings int) card {
	c := card{Incident: i, Page: p}
	for _, f := range lossesFirst(i.Findings)[:min(len(i.Findings), maxFindings)] {
		c.Entries = append(c.Entries, p.Entry(f, i.Subject.Name))
	}
	return c
}

// lossesFirst returns a copy with the losses at the start, because a loss cannot be undone.
func lossesFirst(findings []model.TrackedFinding) []model.TrackedFinding {
	var losses, others []model.TrackedFinding
	for _, f := range findings {
		if f.Rule == model.MessagesLost {
			losses = append(losses, f)
		} else {
			others = append(others, f)
		}
	}
	return append(losses, others...)
}

// entry is a finding as the pages show it.
type entry struct {
	model.TrackedFinding
	Page *page
	// Expanded shows its cause and next step without a click.
	Expanded bool
	// Continued means that the previous entry has the same place and owner.
	Continued bool
}

// Entry shows a finding under the heading of a queue.
func (p *page) Entry(f model.TrackedFinding, heading string) entry {
	f.Summary = wire.Evidence(&f.Finding, heading)
	return entry{TrackedFinding: f, Page: p}
}

// Place is the queue that the finding is about, or else its subject.
func (e entry) Place() model.Subject {
	if e.Queue == "" {
		return e.Subject
	}
	return model.Subject{Kind: model.QueueSubject, Cluster: e.Subject.Cluster, Vhost: e.Vhost, Name: e.Queue}
}

// Sparkline is the SVG path of the finding's trend, or "" if the trend is flat.
func (e entry) Sparkline() string {
	if len(e.Trend) == 0 || slices.Min(e.Trend) == slices.Max(e.Trend) {
		return ""
	}
	var points []point
	for i, value := range e.Trend {
		points = append(points, point{int64(i), float64(value)})
	}
	line, _ := axes{to: int64(len(points) - 1), top: float64(slices.Max(e.Trend))}.paths(points)
	return line
}

type links struct{ Runbook, Grafana, RabbitMQ string }

// Links returns a finding's links to other sites. Those that are not configured are empty.
func (p *page) Links(f model.Finding) links {
	bases := p.Config.Routing.Links
	return links{f.Runbook, display.DashboardURL(bases, &f), display.ManagementURL(bases, &f)}
}
