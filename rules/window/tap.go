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
	sourceCounts
	// totals count from our start.
	totals []model.Deaths
	recent Series[int64]
	last   time.Time
	// gone is how many of Deaths are known to have left the DLQ. Their sources are not known.
	gone int64
	// missed is how many of the DLQ's messages arrived while the tap was not active.
	missed int64
	// missedKnown means that the depth has been known since the tap became active, so missed is correct.
	missedKnown bool
}

// observeTap returns the groups that have new dead letters.
func (w *Window) observeTap(reading *model.TapReading) (changed []*Group) {
	if reading == nil || w.byID[reading.Queue] == nil {
		return nil
	}
	q := w.byID[reading.Queue]
	if q.Resolved && !q.WantsTap { // it was on its way when the tap was turned off
		return nil
	}
	if q.Tap == nil {
		q.Tap = &Tap{}
		w.Tapped[q.ID] = q
	}
	t, depth := q.Tap, q.Stats.Depth()
	if !t.active && reading.Problem == nil {
		t.missed, t.missedKnown = max(depth.Value-t.held(), 0), depth.Known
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
		source := q.OtherSource(d)
		if q.arrived != nil {
			q.arrived.addTapped(w.Now, source, d.Count)
		}
		if q.arrivals != nil && q.arrivals.rates != nil {
			q.arrivals.rates.addTapped(w.Now, source, d.Count)
		}
		if source != nil && !slices.Contains(changed, source.Group) {
			changed = append(changed, source.Group)
		}
	}
	return changed
}

func (w *Window) listTapped() {
	w.Tapped = map[model.QueueID]*Queue{}
	for _, q := range w.Queues {
		if q.Tap != nil || q.NoTapReason != "" {
			w.Tapped[q.ID] = q
		}
	}
}

// held is the most messages of Deaths that can still be in the DLQ.
func (t *Tap) held() int64 { return max(CountDeaths(t.Deaths)-t.gone, 0) }

// reconcile compares the tap's counts with a sweep of its DLQ.
func (t *Tap) reconcile(q *Queue) {
	t.active = t.active && q.NoTapReason == "" // a tap that has become unsafe is removed without a last reading
	t.missed = max(t.missed-t.subtractReplays(q), 0)
	if q.BeingRead() {
		return
	}
	depth := q.Stats.Depth().Value
	if q.Window.Since(t.last) > q.Window.Lag() { // the sweep is late enough to have seen all of Deaths
		t.gone = max(t.gone, CountDeaths(t.Deaths)-depth)
		if depth == 0 && !q.arrivals.draining {
			t.Deaths, t.recent, t.gone = nil, nil, 0
		}
	}
	t.missed = min(t.missed, depth)
	if !t.active || !t.missedKnown {
		t.missed, t.missedKnown = max(depth-t.held(), 0), true
	}
}

// Untapped counts the DLQ's dead letters that its tap did not see.
func (q *Queue) Untapped() int64 {
	t, d := q.Tap, q.DeadLetters()
	count := min(t.missed, d.Depth)
	if !t.active && d.LastArrival.Sub(t.last) > q.Window.Lag() {
		count = max(count, d.Drained-d.Tapped)
	}
	return count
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
