package api

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

// maxRelated limits each list about one queue.
const maxRelated = 20

// QueueDetail is all that is known about one queue.
type QueueDetail struct {
	wire.Queue
	// Deleted means that the queue no longer exists. Only its account, incident and findings are then known.
	Deleted bool `json:"deleted,omitempty"`
	// RoleReason says why it has its role. Framework names the messaging framework that it belongs to.
	RoleReason string `json:"role_reason"`
	Framework  string `json:"framework,omitempty"`
	// SeenAt is the time of the sweep that its numbers come from.
	SeenAt   time.Time        `json:"seen_at"`
	Runbook  string           `json:"runbook,omitempty"`
	Stats    model.QueueStats `json:"stats"`
	Settings *model.Settings  `json:"settings"`
	// Account is nil if there is none, and NoAccount then says why.
	Account   *Account `json:"account"`
	NoAccount string   `json:"no_account,omitempty"`
	// RecentLosses are the newest of the last day's RecentLossCount.
	RecentLosses    []RecentLoss `json:"recent_losses"`
	RecentLossCount int          `json:"recent_loss_count"`
	// Incident is its work queue's open incident. Findings are that queue's and its own, with audit findings last.
	Incident  *wire.Incident         `json:"incident"`
	Findings  []model.TrackedFinding `json:"findings"`
	Questions []Answer               `json:"questions"`
	// WorkQueue names the queue that Questions are about, if that is not this one.
	WorkQueue string `json:"work_queue,omitempty"`
	// Path shows where failed messages go, and OmittedSteps counts the steps that did not fit.
	Path         *Step `json:"path"`
	OmittedSteps int   `json:"path_left,omitempty"`
	// SourceQueues are the queues whose failed messages reach this one.
	SourceQueues     []model.QueueID  `json:"feeders"`
	SourceQueueCount int              `json:"feeder_count"`
	Tap              *model.TapReport `json:"tap,omitempty"`
	History          []Sample         `json:"history"`
	Rates            []Rates          `json:"rates"`

	Row *Row `json:"-"`
}

// QueueDetail returns the queue that the filter's cluster, vhost and name identify.
func (v *View) QueueDetail(f *Filter) (*QueueDetail, error) {
	q, err := v.findQueue(f)
	if err != nil {
		return nil, err
	}
	p, history := q.Profile, q.history()
	d := &QueueDetail{
		Queue: q.Queue(), SeenAt: q.Report.Sweep().LastSuccess, Runbook: p.Contract.Runbook, Stats: q.Stats,
		Settings: p.Effective, Tap: q.tap(), History: samplesOf(history), Rates: ratesOf(history), Row: q,
	}
	d.RoleReason, d.Framework = display.RoleReason(p), p.Framework
	d.SourceQueueCount = len(p.SourceQueues)
	d.SourceQueues = append([]model.QueueID{}, p.SourceQueues[:min(d.SourceQueueCount, maxRelated)]...)
	d.Deleted = q.Report.Queue(p.ID) == nil
	d.Account, d.NoAccount = q.account(d.Deleted)
	losses := v.recentLosses(q.QueueReport)
	d.RecentLosses, d.RecentLossCount = losses[:min(len(losses), maxRelated)], len(losses)
	if i := slices.IndexFunc(v.incidents, func(i model.Incident) bool { return i.Subject == p.Subject }); i >= 0 {
		d.Incident = new(wire.NewIncident(&v.incidents[i]))
	}
	findings := q.relatedFindings()
	d.Findings, d.Questions = findings[:min(len(findings), maxRelated)], []Answer{}
	if !d.Deleted {
		d.Questions = v.answers(q, findings)
		if work := q.workQueue().Profile.ID; work != p.ID {
			d.WorkQueue = work.Name
		}
		d.Path, d.OmittedSteps = v.path(q)
	}
	return d, nil
}

// findQueue needs a cluster's name only if there are several clusters.
func (v *View) findQueue(f *Filter) (*Row, error) {
	i := slices.IndexFunc(v.Reports, func(r *model.Report) bool { return matches(f.Cluster, r.Cluster) })
	switch {
	case f.Name == "":
		return nil, invalid("name is required")
	case f.Cluster == "" && len(v.Reports) != 1:
		return nil, invalid("cluster is required; use one of: %s", display.SomeOf(v.Choices("cluster"), maxChoicesShown))
	case i < 0:
		return nil, errorf(http.StatusServiceUnavailable, "cluster %q has not been seen yet", f.Cluster)
	}
	r, vhost := v.Reports[i], cmp.Or(f.Vhost, "/")
	id := model.QueueID{Vhost: vhost, Name: f.Name}
	if q := cmp.Or(r.Queue(id), r.DeletedQueue(id)); q != nil {
		return v.rowsOf(r, q)[0], nil
	}
	if !r.Fresh(v.Now) {
		return nil, errorf(http.StatusServiceUnavailable,
			"cluster %q cannot be seen, so queue %q is unknown", r.Cluster, f.Name)
	}
	return nil, errorf(http.StatusNotFound, "no queue %q is watched in vhost %q of cluster %q", f.Name, vhost, r.Cluster)
}

func (q *Row) relatedFindings() []model.TrackedFinding {
	p, all := q.Profile, []model.TrackedFinding{}
	// An audit finding on a shared dead-letter queue affects every queue that sends dead letters to it.
	related := func(f *model.Finding) bool {
		return f.Subject == p.Subject || f.QueueID() == p.ID || f.Audit && slices.Contains(p.DeadLetterQueues, f.QueueID())
	}
	for i := range q.Report.Findings {
		if f := &q.Report.Findings[i]; related(&f.Finding) {
			all = append(all, *f)
		}
	}
	for _, f := range q.Report.Audit {
		if related(f) {
			all = append(all, model.TrackedFinding{Finding: *f})
		}
	}
	return all
}

// tap returns the largest totals of the queue's tap. It removes the message IDs, which are part of users' messages.
func (q *Row) tap() *model.TapReport {
	for _, tap := range q.Report.Taps {
		if tap.Queue == q.Profile.ID {
			totals := append([]model.Deaths{}, tap.Totals...)
			for i := range totals {
				totals[i].MessageIDs = nil
			}
			slices.SortStableFunc(totals, func(a, b model.Deaths) int { return cmp.Compare(b.Count, a.Count) })
			tap.Totals = totals[:min(len(totals), maxRelated)]
			return &tap
		}
	}
	return nil
}
