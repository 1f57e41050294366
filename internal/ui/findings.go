package ui

import (
	"net/url"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/display/auditgroup"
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
	// Shared is set for an audit finding on several queues.
	Shared *sharedFinding
	// CommandTooLong means that the finding has a command, which is not shown.
	CommandTooLong bool
	// Silence covers the finding now, and for a shared one, all of its queues.
	Silence *model.Silence
}

// Entry shows a finding under the heading of a queue.
func (p *page) Entry(f model.TrackedFinding, heading string) entry {
	f.Summary = wire.Evidence(&f.Finding, heading)
	e := entry{TrackedFinding: f, Page: p}
	if f.Ended.IsZero() {
		e.Silence = p.SilenceOf(&f.Finding)
	}
	return e
}

// Place is the finding's place. A template cannot call a method that has a pointer receiver on a copy.
func (e entry) Place() model.Subject { return e.Finding.Place() }

// maxSharedQueues limits the queues that are named for one audit finding.
const maxSharedQueues = 8

// sharedFinding lists the first queues of a finding, by summary.
type sharedFinding struct {
	Parts         []auditgroup.Group
	Count, Others int
	// ListPath leads to all of the owner's queues that breach the rule.
	ListPath string
}

func (p *page) auditEntry(g auditgroup.Group) entry {
	f := g.Finding()
	e := p.Entry(model.TrackedFinding{Finding: f}, f.Queue)
	if len(g) == 1 {
		return e
	}
	if slices.ContainsFunc(g, func(other *model.Finding) bool { return p.SilenceOf(other) == nil }) {
		e.Silence = nil
	}
	if len(f.Command) > auditgroup.MaxPastedBytes {
		e.Fix, e.Command, e.CommandTooLong = g[0].Fix, "", true
	}
	named := g[:min(len(g), maxSharedQueues)]
	query := url.Values{"rule": {f.Rule.String()}, "owner": {f.Owner}, "cluster": {f.Subject.Cluster}}
	e.Shared = &sharedFinding{named.BySummary(), len(g), len(g) - len(named), "./?" + query.Encode() + "#queues"}
	if slices.ContainsFunc(g, func(other *model.Finding) bool { return other.Summary != f.Summary }) {
		e.Summary = "for example, " + f.Queue + ": " + f.Summary
	}
	return e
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

type links struct{ Runbook, Grafana, RabbitMQ, Connection string }

// Links returns a finding's links to other sites. Those that are not configured are empty.
func (p *page) Links(f model.Finding) links {
	bases := p.Config.Routing.Links
	return links{
		f.Runbook, display.DashboardURL(bases, &f), display.ManagementURL(bases, &f), display.ConnectionURL(bases, &f),
	}
}
