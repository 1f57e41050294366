package jobs

import (
	"fmt"
	"slices"
	"time"
	"weak"

	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
)

// trendPeriod is the longest time over which a listing shows the change of a depth.
const trendPeriod = time.Minute

// Found is a dead-letter queue in a Report.
type Found struct {
	report *model.Report
	queue  *model.QueueReport
}

// List finds the caller's dead-letter queues in the Reports. It needs no tools login, and asks the broker nothing.
// cluster and vhost are "" for all. The order does not depend on the depths, so it is the same for each page.
// The caller must not change found.
func (r *Runner) List(now time.Time, c Caller, cluster, vhost string) (found []Found, unseen []*model.Problem) {
	unseen = []*model.Problem{}
	var reports []*model.Report
	for _, report := range r.options.Monitor.Reports() {
		if cluster != "" && report.Cluster != cluster {
			continue
		}
		if !report.Fresh(now) || report.Inventory == nil {
			unseen = append(unseen, &model.Problem{Reason: "Thumper cannot see cluster " + report.Cluster})
			continue
		}
		reports = append(reports, report)
	}
	s := r.search(reports, c, vhost)
	if vhost != "" && !s.hasQueues && len(unseen) == 0 {
		unseen = append(unseen, &model.Problem{
			Reason: fmt.Sprintf("Thumper watches no queue in vhost %q", vhost), Fix: "Check the name of the vhost.",
		})
	}
	return s.found, unseen
}

// searchResult is the dead-letter queues that one owner has in the reports.
type searchResult struct {
	reports      []*model.Report
	owner, vhost string
	found        []Found
	// hasQueues means that the vhost has a queue of any role and owner.
	hasQueues bool
}

// search reuses the last result if it can, because each page of a listing asks for the same one.
func (r *Runner) search(reports []*model.Report, c Caller, vhost string) *searchResult {
	r.mu.Lock()
	s := r.lastSearch.Value()
	r.mu.Unlock()
	if s != nil && s.owner == c.Owner && s.vhost == vhost && slices.Equal(s.reports, reports) {
		return s
	}
	s = &searchResult{reports: reports, owner: c.Owner, vhost: vhost}
	for _, report := range reports {
		for _, q := range report.Queues {
			if vhost != "" && q.Profile.ID.Vhost != vhost {
				continue
			}
			s.hasQueues = true
			if mayUse(c, report.Inventory, q.Profile) {
				s.found = append(s.found, Found{report, q})
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastSearch = weak.Make(s)
	return s
}

// Listed returns the queue's row in a listing.
func (f Found) Listed(now time.Time) dlq.Listed {
	report, q := f.report, f.queue
	row := dlq.NewListed(report.Cluster, report.Inventory, q.Profile)
	row.Depth, row.Consumers = report.Depth(q), q.Stats.Consumers
	if len(q.History) == 0 || !row.Depth.Known {
		return row
	}
	from := now.Add(-trendPeriod).UnixMilli()
	later := slices.IndexFunc(q.History, func(s model.Sample) bool { return s.At > from })
	if later < 0 {
		later = len(q.History)
	}
	was := q.History[max(later-1, 0)]
	row.Change = model.Some(row.Depth.Value - int64(was.Ready) - int64(was.Unacked))
	row.Seconds = now.Sub(time.UnixMilli(max(was.At, from))).Round(time.Second).Seconds()
	return row
}
