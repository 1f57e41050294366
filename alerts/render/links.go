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
	RunbookLink     = "Runbook"
	DashboardLink   = "Dashboard"
	TimelineLink    = "Timeline"
	DeadLettersLink = "Dead letters"
)

// Links lists an incident's links, the most useful first.
func Links(bases model.Links, in *model.Incident) []Span {
	runbook, connection := "", ""
	for i := range in.Findings {
		runbook = cmp.Or(runbook, safeURL(in.Findings[i].Runbook))
		connection = cmp.Or(connection, display.ConnectionURL(bases, &in.Findings[i].Finding))
	}
	links := append([]Span{{Text: RunbookLink, URL: runbook}}, deadLetterLinks(bases, in)...)
	links = append(links, link("Thumper", display.PageURL(bases, in.Subject)), timelineLink(bases, in))
	if len(in.Findings) > 0 {
		f := &in.Findings[0].Finding
		links = append(links, link(DashboardLink, display.DashboardURL(bases, f)),
			link("RabbitMQ", display.ManagementURL(bases, f)), link("Connection", connection),
			link("About "+f.Rule.String(), display.RuleURL(bases, f.Rule)))
	}
	return slices.DeleteFunc(links, func(l Span) bool { return l.URL == "" })
}

// deadLetterLinks has a link for each of the first dead-letter queues that the server can act on.
func deadLetterLinks(bases model.Links, in *model.Incident) (links []Span) {
	const maxLinks = 3
	for i := range in.Findings {
		f := &in.Findings[i]
		l := link(DeadLettersLink, display.DeadLettersURL(bases, &f.Finding))
		known := slices.ContainsFunc(links, func(other Span) bool { return other.URL == l.URL })
		if l.URL == "" || known || !in.Open() || !f.Ended.IsZero() || len(links) == maxLinks {
			continue
		}
		if len(links) > 0 {
			l.Text += " in " + shortName(f.Queue)
		}
		links = append(links, l)
	}
	return links
}

// DeadLettersURL is the address of the incident's first link to a dead-letter queue, or "".
func DeadLettersURL(bases model.Links, in *model.Incident) string {
	if links := deadLetterLinks(bases, in); len(links) > 0 {
		return links[0].URL
	}
	return ""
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
