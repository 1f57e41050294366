package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// Tap is what a DLQ's tap has counted.
type Tap struct {
	active  bool
	problem *model.Problem
	// totals count from our start, and Deaths from the last time that the DLQ was empty and idle.
	totals, Deaths []model.Deaths
	recent         Series[int64]
	last           time.Time
	// Missed is how many of the DLQ's messages arrived while the tap was not active.
	Missed int64
	// missedKnown means that the depth has been known since the tap became active, so Missed is correct.
	missedKnown bool
}

// observeTap returns the groups that have new dead letters.
func (w *Window) observeTap(reading *model.TapReading) (changed []*Group) {
	if reading == nil || w.byID[reading.Queue] == nil {
		return nil
	}
	q := w.byID[reading.Queue]
	if q.Tap == nil {
		q.Tap = &Tap{}
		w.listTapped()
	}
	t, depth := q.Tap, q.Stats.Depth()
	if !t.active && reading.Problem == nil {
		t.Missed, t.missedKnown = max(depth.Value-CountDeaths(t.Deaths), 0), depth.Known
	}
	t.active, t.problem = reading.Problem == nil, reading.Problem
	if len(reading.Deaths) == 0 {
		return nil
	}
	count := CountDeaths(reading.Deaths)
	t.last = w.Now
	*t.recent.current(w.Now, 0) += count
	if q.arrivals != nil {
		q.arrivals.recordLive(w.Now, max(q.arrivals.liveDepth, depth.Value)+count)
	}
	changed = []*Group{q.Group}
	for _, d := range reading.Deaths {
		t.totals, t.Deaths = d.AddTo(t.totals), d.AddTo(t.Deaths)
		if source := q.OtherSource(d); source != nil && !slices.Contains(changed, source.Group) {
			changed = append(changed, source.Group)
		}
	}
	return changed
}

func (w *Window) listTapped() {
	w.tapped = nil
	for _, q := range w.Queues {
		if q.Tap != nil || q.NoTapReason != "" {
			w.tapped = append(w.tapped, q)
		}
	}
}

// reconcile resets Deaths when a sweep finds the DLQ empty and idle, and is late enough to have seen all of them.
func (t *Tap) reconcile(now time.Time, depth int64, draining bool) {
	t.Missed = min(t.Missed, depth)
	if !t.active || !t.missedKnown {
		t.Missed, t.missedKnown = max(depth-CountDeaths(t.Deaths), 0), true
	}
	if depth == 0 && !draining && now.Sub(t.last) > CounterLag {
		t.Deaths, t.recent = nil, nil
	}
}

// OtherSource returns the work queue that sent these dead letters to this DLQ, if it belongs to another subject.
func (q *Queue) OtherSource(d model.Deaths) *Queue {
	source := q.Window.byID[model.QueueID{Vhost: q.ID.Vhost, Name: d.Source}]
	if source == nil || source.Group == q.Group || !slices.Contains(source.DeadLetterQueues, q.ID) {
		return nil
	}
	return source
}

func (q *Queue) tapReport() model.TapReport {
	report := model.TapReport{Queue: q.ID}
	if q.Tap != nil {
		report.Problem, report.Totals = q.Tap.problem, slices.Clone(q.Tap.totals)
	}
	if q.NoTapReason != "" {
		report.Problem = &model.Problem{Reason: q.NoTapReason}
	}
	return report
}

// CountDeaths adds up the counts.
func CountDeaths(deaths []model.Deaths) (n int64) {
	for _, d := range deaths {
		n += d.Count
	}
	return n
}
