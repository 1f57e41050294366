package history

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// maxReportGap is the longest time between two Reports in which the earlier one still holds.
	maxReportGap = 30 * time.Second
	// recentPeriod is how long a subject's counts are kept for an incident that has yet to open.
	recentPeriod = 20 * time.Minute
	// countLead is how long before an incident's first evidence its messages may have been counted.
	countLead = 15 * time.Second
)

// sweeps is what the recorder last saw in a cluster's Reports.
type sweeps struct {
	report *model.Report
	span   span
	// counts has the queues that have had dead letters or losses.
	counts map[model.QueueID]messageCounts
	// recent has the counts of the subjects that have no open incident, oldest first.
	recent map[model.Subject][]countedAt
	// unconfirmed has the dead letters of the Reports after progressSaved, oldest first.
	unconfirmed   map[model.Subject][]unconfirmed
	progressSaved time.Time
}

type messageCounts struct{ deadLettered, lost int64 }

type countedAt struct {
	at time.Time
	messageCounts
}

// ObserveReport takes each new Report of a cluster.
func (r *Recorder) ObserveReport(report *model.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.cluster(report.Cluster)
	before := c.report
	if before == nil {
		before = &model.Report{}
	}
	c.report = report
	r.observeContracts(c, before)
	if !report.Up || sameSlice(before.Queues, report.Queues) {
		return
	}
	r.observeCounts(c)
	for _, o := range c.open {
		c.chart(o)
		if o.saveDue(report.At) {
			r.save(report.At, o)
		}
	}
	r.wakeIfUrgent()
}

func (r *Recorder) observeContracts(c *cluster, before *model.Report) {
	now := c.report.At
	if gap := now.Sub(before.At); c.span.list != nil && gap > 0 && gap <= maxReportGap && r.role != Following {
		c.span.from, c.span.to = before.At.Round(0), now.Round(0)
		r.pending.addSpan(c.span)
	}
	switch {
	case !c.report.Up && len(c.report.Contracts) == 0:
		c.span = span{} // its contracts are not known yet
	case c.span.list == nil || !sameSlice(before.Contracts, c.report.Contracts):
		c.span = newSpan(c.span.list, c.report)
	}
}

// observeCounts records how much each queue's counts have risen. They start at 0 with the process, and with the queue.
func (r *Recorder) observeCounts(c *cluster) {
	now, before := c.report.At, c.counts
	c.counts = make(map[model.QueueID]messageCounts, len(before))
	for _, queues := range [][]*model.QueueReport{c.report.Queues, c.report.Deleted} {
		for _, q := range queues {
			if q.DeadLetters == 0 && q.Account.Losses == nil {
				continue
			}
			is, was := messageCounts{q.DeadLetters, q.Account.Lost()}, before[q.Profile.ID]
			c.counts[q.Profile.ID] = is
			rise := messageCounts{risen(was.deadLettered, is.deadLettered), risen(was.lost, is.lost)}
			if r.role != Following {
				r.addRise(c, q.Profile, rise)
			}
		}
	}
	r.countConfirmed(c)
	for subject, counts := range c.recent {
		old := func(counted countedAt) bool { return now.Sub(counted.at).Abs() > recentPeriod }
		if c.recent[subject] = slices.DeleteFunc(counts, old); len(c.recent[subject]) == 0 {
			delete(c.recent, subject)
		}
	}
}

func (r *Recorder) addRise(c *cluster, q *model.Profile, rise messageCounts) {
	now := c.report.At
	if rise.deadLettered > 0 {
		c.addUnconfirmed(q.Subject, unconfirmed{at: now, owner: q.Contract.Owner, count: rise.deadLettered})
	}
	if rise.lost == 0 {
		return
	}
	c.addToSubject(now, q.Subject, messageCounts{lost: rise.lost})
	if !q.Subject.Drill() {
		r.pending.count(now, q.Contract.Owner, ownerTotals{Lost: rise.lost})
	}
}

func risen(from, to int64) int64 {
	if to < from {
		return to
	}
	return to - from
}

func (c *cluster) addToSubject(now time.Time, subject model.Subject, rise messageCounts) {
	if o := c.open[subject]; o != nil {
		o.add(rise)
		return
	}
	if c.recent == nil {
		c.recent = map[model.Subject][]countedAt{}
	}
	// A busy queue gets one entry for each countLead.
	counts := c.recent[subject]
	if last := len(counts) - 1; last >= 0 && now.Sub(counts[last].at) < countLead {
		counts[last].deadLettered += rise.deadLettered
		counts[last].lost += rise.lost
		return
	}
	c.recent[subject] = append(counts, countedAt{now, rise})
}

func (o *openIncident) add(rise messageCounts) {
	o.unsaved.DeadLettered += rise.deadLettered
	o.unsaved.Lost += rise.lost
}

// start gives a new incident the counts and the depths from before it opened.
func (c *cluster) start(o *openIncident) {
	from := o.incident.FirstEvidence().Add(-countLead)
	for _, counted := range c.recent[o.incident.Subject] {
		if !counted.at.Before(from) {
			o.add(counted.messageCounts)
		}
	}
	delete(c.recent, o.incident.Subject)
	c.chart(o)
}

// chart adds a point for the latest Report.
func (c *cluster) chart(o *openIncident) {
	if c.report == nil || !c.report.Up {
		return
	}
	queues, ok := chartedQueues(c.report, o.incident.Subject)
	if !ok {
		return
	}
	points := []Point{queues.current(c.report)}
	if o.chartedAt.IsZero() {
		points = append(queues.past(o.incident.FirstEvidence().Add(-chartLead)), points...)
		// This tells the time before a restart from the time after it.
		slices.SortFunc(points, func(a, b Point) int { return int(a.At - b.At) })
		points[0].AfterGap = true
	} else {
		points[0].AfterGap = c.report.At.Sub(o.chartedAt) > max(c.report.Sweep().StaleAfter(), maxReportGap)
	}
	o.chartedAt = c.report.At
	o.unsaved.Chart.merge(Chart{Points: points})
}

// sameSlice reports whether two immutable slices are the same slice.
func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
