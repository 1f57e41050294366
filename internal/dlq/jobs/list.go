package jobs

import (
	"slices"
	"time"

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
func (r *Runner) List(now time.Time, c Caller, cluster, vhost string) (found []Found, unseen []*model.Problem) {
	unseen = []*model.Problem{}
	for _, report := range r.options.Monitor.Reports() {
		if cluster != "" && report.Cluster != cluster {
			continue
		}
		if !report.Fresh(now) || report.Inventory == nil {
			unseen = append(unseen, &model.Problem{Reason: "Thumper cannot see cluster " + report.Cluster})
			continue
		}
		for _, q := range report.Queues {
			if (vhost == "" || q.Profile.ID.Vhost == vhost) && mayUse(c, report.Inventory, q.Profile) {
				found = append(found, Found{report, q})
			}
		}
	}
	return found, unseen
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
