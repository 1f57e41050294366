package api

import (
	"context"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/model"
)

const (
	// maxNotifications is how many of the newest notifications are listed.
	maxNotifications = 200
	// lookupTimeout limits the wait for the history, on a page that is also useful without it.
	lookupTimeout = 2 * time.Second
)

// History answers questions about the past.
type History interface {
	Incidents(context.Context, history.Query) (history.Page, error)
	Incident(ctx context.Context, id string) (*history.Timeline, error)
	Report(ctx context.Context, now time.Time, q history.ReportQuery) (*history.Report, error)
	Notifications(ctx context.Context, owner string, limit int) ([]model.Notification, error)
	WithTotals(context.Context, []model.ReceiverStatus) ([]model.ReceiverStatus, error)
}

// Notifications returns the newest notifications first. While the history fails, it has only those that wait for it.
func (v *View) Notifications(f *Filter) ([]model.Notification, error) {
	ctx, cancel := context.WithTimeout(v.ctx, lookupTimeout)
	defer cancel()
	all, err := v.history.Notifications(ctx, f.Owner, maxNotifications)
	if len(all) > 0 {
		return all, nil
	}
	return all, err
}

// ReceiverTotals is Receivers, with all that each was ever sent. While the history fails, it counts from the start.
func (v *View) ReceiverTotals(f *Filter) []model.ReceiverStatus {
	ctx, cancel := context.WithTimeout(v.ctx, lookupTimeout)
	defer cancel()
	all, _ := v.history.WithTotals(ctx, v.Receivers(f)) // the status names the problem
	return all
}
