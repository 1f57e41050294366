package notify

import (
	"context"
	"slices"
	"time"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/model"
)

const (
	reportCheckPeriod = 5 * time.Second
	// reportDelay lets the history save the last moments of a report's period.
	reportDelay   = 15 * time.Second
	reportTimeout = 30 * time.Second
)

// reported says that a recipient needs no report for a time of this schedule up to Until.
type reported struct {
	Schedule string    `json:"schedule"`
	Until    time.Time `json:"until"`
}

// dueReport is a report that a recipient has not been sent.
type dueReport struct {
	recipient *recipient
	from, to  time.Time
	// content is nil until it has been worked out.
	content *history.Report
}

// scheduleOf returns nil if the receiver gets no reports. A webhook that takes only warnings may page someone.
func scheduleOf(owner model.Owner, receiver model.Receiver, traits Traits) *history.Schedule {
	if owner.Report.Cron == "" || traits.Stateful || traits.Program && receiver.MinSeverity.Rank() > model.Info.Rank() {
		return nil
	}
	schedule, _ := history.ParseSchedule(owner.Report) // the config has checked it
	return schedule
}

// canReport needs a working ledger, because only that keeps a restart or another replica from repeating a report.
func (p *planner) canReport() bool { return p.role == leading && p.storeWorks }

// dueReports returns the reports to work out. Of several that were missed, only the latest is sent.
func (p *planner) dueReports(now time.Time) (due []*dueReport) {
	ready := now.Add(-reportDelay)
	for _, r := range p.recipients {
		switch {
		case r.retired || !p.canReport():
		case r.schedule == nil:
			p.setReported(r, reported{})
		case r.Reported.Schedule == "" || r.Reported.Until.Sub(now) > day:
			p.setReported(r, reported{r.schedule.String(), now})
		case r.Reported.Schedule != r.schedule.String():
			// A report that has only just become due is still sent.
			p.setReported(r, reported{r.schedule.String(), clock.Later(r.Reported.Until, now.Add(-time.Minute))})
		case !r.schedule.Next(r.Reported.Until).After(ready):
			from, to := r.schedule.LatestPeriod(ready)
			if r.report == nil || !r.report.to.Equal(to) {
				due = append(due, &dueReport{recipient: r, from: from, to: to})
			}
		}
	}
	return due
}

func (p *planner) setReported(r *recipient, to reported) {
	if r.Reported != to {
		r.Reported = to
		p.saveRecipient(r)
	}
}

func (r *recipient) reportDue() bool {
	return r.report != nil && !r.retired && r.schedule != nil && r.Reported.Until.Before(r.report.to)
}

// startReport saves the report as sent before the request is made, because a missing one does less harm than two.
func (p *planner) startReport(now time.Time, j *job) {
	r, content := j.recipient, *j.recipient.report.content
	content.Owners = slices.DeleteFunc(slices.Clone(content.Owners), func(o history.OwnerReport) bool {
		return o.Owner != r.Owner
	})
	j.post.Report, j.reportedBefore = &content, r.Reported
	p.setReported(r, reported{r.Reported.Schedule, r.report.to})
	j.saved = p.nextWrite(now)
}

// prepareReports works out the reports that are due. If the history cannot be read, the next call tries again.
func (n *Notifier) prepareReports(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	var due []*dueReport
	var query history.ReportQuery
	n.locked(func(p *planner) {
		due = p.dueReports(time.Now())
		for _, d := range due {
			query.Owners = append(query.Owners, d.recipient.Owner)
		}
		for name := range p.clusters {
			query.Clusters = append(query.Clusters, name)
		}
	})
	contents := map[[2]int64]*history.Report{}
	for _, d := range due {
		period := [2]int64{d.from.Unix(), d.to.Unix()}
		if d.content = contents[period]; d.content == nil {
			var err error
			query.Since, query.Until = d.from, d.to
			if d.content, err = n.options.History.Report(ctx, time.Now(), query); err != nil {
				n.log.Debug("a scheduled report cannot be worked out yet", "error", err)
				return
			}
			contents[period] = d.content
		}
		n.locked(func(*planner) { d.recipient.report = d })
		signal(n.wake)
	}
}
