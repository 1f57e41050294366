package ui

import (
	"net/url"
	"slices"
	"strings"

	"github.com/thumper/thumper/alerts/historydoc"
	"github.com/thumper/thumper/internal/api"
)

// The page of a report lists this many contracts for each owner, or for the one owner that it is about.
const (
	maxContractsOfEach = 10
	maxContractsOfOne  = 1000
)

var (
	incidentParams = strings.Fields("id format")
	reportParams   = append(slices.Clone(api.ReportParams), "format")
	periods        = strings.Fields("1h 1d 7d 14d 30d 90d")
)

func (p *page) loadHistory() (err error) {
	p.Filter.Limit = p.pageSize
	p.Past, err = p.PastIncidents(p.Filter)
	return err
}

func (p *page) loadIncident() (err error) {
	if p.Incident, err = p.Timeline(p.Query.Get("id")); err == nil {
		p.Document = historydoc.Incident(p.Incident)
		p.Title = p.Document.Title.String()
	}
	return err
}

func (p *page) loadReport() error {
	report, err := p.Report(p.Filter)
	if err != nil {
		return err
	}
	maxContracts := maxContractsOfEach
	if p.wantsMarkdown() {
		maxContracts = historydoc.AllContracts
	} else if p.Filter.Owner != "" {
		maxContracts = maxContractsOfOne
	}
	p.Document = historydoc.Report(report, maxContracts)
	return nil
}

func (p *page) wantsMarkdown() bool { return p.Query.Get("format") == "markdown" }

// Refreshes reports whether the page keeps itself current. A report takes too much work for that.
func (p *page) Refreshes() bool { return p.Path != "report" && p.Path != signInPath && !p.InManual() }

// PeriodMenu describes the menu for since.
func (p *page) PeriodMenu(label string) menu {
	return newMenu("since", label, p.Query.Get("since"), periods)
}

// OwnerHistory links from a report to the owner's incidents in its period.
func (p *page) OwnerHistory(owner string) string {
	_, encoded, _ := strings.Cut(p.Document.Path, "?")
	query, _ := url.ParseQuery(encoded) // historydoc has encoded it
	query.Set("owner", owner)
	return "history?" + query.Encode()
}

func (p *page) loadNotifications() (err error) {
	p.Sent, err = p.Notifications(p.Filter)
	return err
}
