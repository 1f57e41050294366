package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/model"
)

const (
	// maxNotifications is how many of the newest notifications are listed.
	maxNotifications = 200
	// lookupTimeout limits the wait for the history, on a page that is also useful without it.
	lookupTimeout = 2 * time.Second
	// queryTimeout is below the time for which the page and the commands wait.
	queryTimeout        = 7 * time.Second
	defaultReportPeriod = 7 * 24 * time.Hour
	maxListedFindings   = 20
)

// History answers questions about the past.
type History interface {
	Incidents(context.Context, history.Query) (history.Page, error)
	Incident(ctx context.Context, id string) (*history.Timeline, error)
	Report(ctx context.Context, now time.Time, q history.ReportQuery) (*history.Report, error)
	Notifications(ctx context.Context, owner string, limit int) ([]model.Notification, error)
	Actions(ctx context.Context, limit int, match func(*history.Action) bool) ([]history.Action, error)
	WithTotals(context.Context, []model.ReceiverStatus) ([]model.ReceiverStatus, error)
}

// Notifications returns the newest notifications first. While the history fails, it has only those that wait for it.
func (v *View) Notifications(f *Filter) ([]model.Notification, error) {
	ctx, cancel := context.WithTimeout(v.ctx, lookupTimeout)
	defer cancel()
	all, err := v.history.Notifications(ctx, f.Owner, maxNotifications)
	if err != nil && len(all) == 0 {
		return nil, fmt.Errorf("cannot read the history: %w", err)
	}
	return all, nil
}

// ReceiverTotals is Receivers, with all that each was ever sent. While the history fails, it counts from the start.
func (v *View) ReceiverTotals(f *Filter) []model.ReceiverStatus {
	ctx, cancel := context.WithTimeout(v.ctx, lookupTimeout)
	defer cancel()
	all, _ := v.history.WithTotals(ctx, v.Receivers(f)) // the status names the problem
	return all
}

// ask runs one query of the history.
func ask[T any](v *View, query func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(v.ctx, queryTimeout)
	defer cancel()
	answer, err := query(ctx)
	if err != nil && StatusCode(err) != http.StatusNotFound {
		err = fmt.Errorf("cannot read the history: %w", err)
	}
	return answer, err
}

// PastIncidents returns a page of the history, newest first. It includes the open incidents.
func (v *View) PastIncidents(f *Filter) (history.Page, error) {
	return ask(v, func(ctx context.Context) (history.Page, error) {
		return v.history.Incidents(ctx, history.Query{
			Owner: f.Owner, Cluster: f.Cluster, Rule: f.Rule, Severity: f.Severity, Words: f.words,
			Since: f.Since, Until: f.Until, Before: f.Before, Limit: f.Limit,
		})
	})
}

// Timeline returns one incident from the history.
func (v *View) Timeline(id string) (*history.Timeline, error) {
	if id == "" {
		return nil, invalid("id is required")
	}
	return ask(v, func(ctx context.Context) (*history.Timeline, error) { return v.history.Incident(ctx, id) })
}

// Report says how the owners did. By default it covers the seven days before its end.
func (v *View) Report(f *Filter) (*history.Report, error) {
	until := cmp.Or(f.Until, v.Now)
	return ask(v, func(ctx context.Context) (*history.Report, error) {
		return v.history.Report(ctx, v.Now, history.ReportQuery{
			Since: cmp.Or(f.Since, until.Add(-defaultReportPeriod)), Until: until,
			Owner: f.Owner, Owners: v.Choices("owner"), Clusters: v.Choices("cluster"),
		})
	})
}

// checkFormerChoice accepts a name that only the history still has. For any other name, it returns unknown.
func (v *View) checkFormerChoice(key, name string, unknown error) error {
	f := &Filter{Limit: 1}
	field := map[string]*string{"owner": &f.Owner, "cluster": &f.Cluster, "rule": &f.Rule}[key]
	if field == nil {
		return unknown
	}
	*field = name
	if page, err := v.PastIncidents(f); err != nil || len(page.Incidents) > 0 {
		return err
	}
	if key == "owner" { // it may have had contracts and no incident
		f.Since = v.Now.AddDate(-maxYearsBack, 0, 0)
		if report, err := v.Report(f); err != nil || report.Owners[0].Figures != (history.Figures{}) {
			return err
		}
	}
	return unknown
}

// listedIncident is a timeline with its first findings. The empty fields hide its events and its chart.
type listedIncident struct {
	*history.Timeline
	Findings     []history.Finding `json:"findings"`
	FindingCount int               `json:"finding_count"`
	Events       struct{}          `json:"events,omitzero"`
	Chart        struct{}          `json:"chart,omitzero"`
}

type historyReply struct {
	Incidents []json.RawMessage `json:"incidents"`
	// Next is the before of the next page, or "" on the last page.
	Next string `json:"next"`
}

func historyPage(v *View, f *Filter) (reply historyReply, err error) {
	page, err := v.PastIncidents(f)
	if err != nil {
		return reply, err
	}
	reply.Next = page.Next
	reply.Incidents, err = encodePage(page.Incidents, func(t *history.Timeline) listedIncident {
		first := t.Findings[:min(len(t.Findings), maxListedFindings)]
		return listedIncident{Timeline: t, Findings: first, FindingCount: len(t.Findings)}
	})
	if n := len(reply.Incidents); err == nil && n < len(page.Incidents) {
		reply.Next = page.Incidents[n-1].ID
	}
	return reply, err
}

func timeline(r *http.Request, v *View) (any, error) { return v.Timeline(r.PathValue("id")) }
