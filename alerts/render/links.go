package render

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const maxURLBytes = 2000

// The texts of the links that receivers look for.
const (
	RunbookLink   = "Runbook"
	DashboardLink = "Dashboard"
	TimelineLink  = "Timeline"
)

// Links lists an incident's links, the most useful first.
func Links(bases model.Links, in *model.Incident) []Span {
	runbook, connection := "", ""
	for i := range in.Findings {
		runbook = cmp.Or(runbook, safeURL(in.Findings[i].Runbook))
		connection = cmp.Or(connection, display.ConnectionURL(bases, &in.Findings[i].Finding))
	}
	links := []Span{
		{Text: RunbookLink, URL: runbook}, link("Thumper", display.PageURL(bases, in.Subject)), timelineLink(bases, in),
	}
	if len(in.Findings) > 0 {
		f := &in.Findings[0].Finding
		links = append(links, link(DashboardLink, display.DashboardURL(bases, f)),
			link("RabbitMQ", display.ManagementURL(bases, f)), link("Connection", connection),
			link("About "+f.Rule.String(), display.RuleURL(f.Rule)))
	}
	return slices.DeleteFunc(links, func(l Span) bool { return l.URL == "" })
}

func timelineLink(bases model.Links, in *model.Incident) Span {
	return link(TimelineLink, display.IncidentURL(bases, in.ID))
}

func link(text, address string) Span { return Span{Text: text, URL: safeURL(address)} }

// safeURL returns address in a form that receivers accept, or "". They refuse a whole post for one bad link.
func safeURL(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return ""
	}
	parsed.User = nil
	address = display.Printable(strings.ReplaceAll(parsed.String(), " ", "%20"))
	if len(address) > maxURLBytes {
		return ""
	}
	return address
}
