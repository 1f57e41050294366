package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// Progress is what the next process must know so that a restart neither
// resolves an incident nor starts a long timer again. It is sorted by queue.
func (w *Window) Progress() []model.Progress {
	// The records are large, so the list is made in its final size.
	worth := slices.DeleteFunc(slices.Clone(w.Queues), func(q *Queue) bool { return !worthSaving(q.progress()) })
	all := make([]model.Progress, len(worth), len(worth)+1)
	for i, q := range worth {
		all[i] = q.progress()
	}
	for id, p := range w.saved {
		_, expected := w.expected[id]
		if w.byID[id] == nil && !expected && worthSaving(p) {
			all = append(all, p)
		}
	}
	for id, e := range w.expected {
		if w.byID[id] == nil {
			p := w.saved[id] // the queue may only be hidden
			p.Queue, p.Expected, p.MissingSince, p.Bound = id, true, e.missingSince, e.wasBound
			all = append(all, p)
		}
	}
	if len(w.countedVhosts) > 0 {
		all = append(all, model.Progress{CountedVhosts: slices.Clone(w.countedVhosts)})
	}
	slices.SortFunc(all, func(a, b model.Progress) int { return a.Queue.Compare(b.Queue) })
	return all
}

func worthSaving(p model.Progress) bool {
	return !p.Stall.Since.IsZero() || p.Stuck > 0 || p.Rejects.Taken > 0 || len(p.Waiting) > 0 ||
		p.Level != nil || p.Backlog != nil || p.Periodic || p.Silent > 0 || p.Stream != nil ||
		len(p.Losses)+len(p.Discards) > 0 || len(p.Holding) > 0 || p.Expected || p.PathWorked || p.Consumed ||
		p.Usage != 0 || !p.LastArrival.IsZero()
}

func (q *Queue) progress() model.Progress {
	if p, ok := q.Window.saved[q.ID]; ok {
		p.Stream = q.Stream.saved() // a stream's lag can be known while its counters are not
		return p
	}
	p := model.Progress{Queue: q.ID, Bound: q.WasBound, Consumed: q.HadConsumers && q.Unrouted, Stream: q.Stream.saved()}
	if q.UsageMatters || q.AwaitsTopology() && q.Window.Topology == nil {
		p.Usage = q.usage
	}
	_, p.Expected = q.Window.expected[q.ID]
	// Thousands of queues without a contract can have a working path. The next process finds those again.
	broken := q.Group.Path != nil && len(q.Group.Path.Breaches) > 0
	p.PathWorked = q.PathWorked && (q.HasContract || q.AwaitsTopology() || broken)
	if (q.MustBeConsumed() || q.Role == model.RetryRole) && q.Contract.MaxWait+q.Contract.MaxProcessing > 0 {
		q.saveClocks(&p)
	}
	if q.Contract.MaxSilence > 0 {
		p.Silent, p.Published = q.Silent, q.counters.published.Raw()
	}
	for _, c := range q.Channels() {
		// A channel of a queue without a contract is saved only once it has been seen twice.
		if !c.heldSince.IsZero() && len(c.queues) == 1 && (q.HasContract || c.Holding > 0) {
			p.Holding = append(p.Holding, model.HoldingChannel{Name: c.Name, Settled: c.settled, Since: c.heldSince})
		}
	}
	p.Losses, p.Discards, p.Level = q.RecentLosses(), q.RecentDiscards(), q.savedLevel()
	p.Backlog = q.savedBacklog()
	if a := q.arrivals; a != nil && (q.Stats.Depth().Or(1) > 0 || a.draining) {
		p.LastArrival, p.Passing, p.Sources = a.last, a.draining, slices.Clone(a.sources.Deaths)
		if q.Tap != nil {
			p.Deaths = slices.Clone(q.Tap.Deaths)
		}
	}
	return p
}

func (w *Window) restore(saved []model.Progress) {
	w.saved, w.expected = map[model.QueueID]model.Progress{}, map[model.QueueID]expectation{}
	w.channels, w.channelsOf = map[string]*Channel{}, map[model.QueueID][]*Channel{}
	for _, p := range saved {
		if len(p.CountedVhosts) > 0 {
			w.countedVhosts = slices.Clone(p.CountedVhosts)
			continue
		}
		w.saved[p.Queue] = p
		if p.Expected {
			w.expected[p.Queue] = expectation{missingSince: p.MissingSince, wasBound: p.Bound}
		}
		for _, h := range p.Holding {
			since := cmp.Or(h.Since, w.Now.Add(-h.For))
			w.attach(&Channel{Name: h.Name, Stale: true, settled: h.Settled, heldSince: since, Holding: w.Since(since)}, p.Queue)
		}
	}
}

// RestoreSubjects says which subjects had findings in the last process.
// What was counted about them is lost, so their inputs are valid only from now on.
func (w *Window) RestoreSubjects(subjects []model.Subject) {
	w.savedSubjects = subjects
	w.Validity = w.validityAtStart(model.ClusterSubject, w.Cluster.Name)
	isQueue := func(s model.Subject) bool { return s.Kind == model.QueueSubject }
	for _, a := range w.Apps {
		if slices.Contains(subjects, a.Subject()) || slices.ContainsFunc(subjects, isQueue) {
			a.invalidate(w.Now)
		}
	}
}

func (w *Window) validityAtStart(kind model.SubjectKind, name string) (v Validity) {
	if slices.Contains(w.savedSubjects, w.Subject(kind, name)) {
		v.invalidate(w.Now)
	}
	return v
}

// saveClocks saves times and not durations, so that the record of a queue in which nothing happens stays the same.
func (q *Queue) saveClocks(p *model.Progress) {
	p.Periodic, p.Plugin = q.Periodic, q.fromPlugin
	// Without a contract, thousands of busy queues are not worth the one sweep that this gains.
	stalled := q.Progress.Unchanged || q.HasContract && !q.Progress.Since.IsZero()
	if stalled {
		p.Stall = q.Progress.Stall
	}
	if stalled && (q.Uncounted || !q.Latest.Counted || !q.NeedsConsumers()) {
		p.Depth, p.Uncounted, p.Seen = depthOf(q.Latest), q.Uncounted, time.UnixMilli(q.Latest.At)
	}
	if q.Latest.Ready > 0 && q.Wait.Min > CounterLag {
		p.Waiting, p.Unacked = q.waiting(), int64(q.Latest.Unacked)
	}
	p.Rejects = q.Rejects
	if c := &q.counters; stalled || len(p.Waiting) > 0 || p.Rejects.Taken > 0 {
		p.Published, p.Completed = c.published.Raw(), c.acked.Raw()+c.autoAcked.Raw()
		p.Delivered, p.Redelivered = c.delivered.Raw(), c.redelivered.Raw()
	}
}

func (w *Window) newQueue(id model.QueueID) *Queue {
	p := w.saved[id]
	q := &Queue{Window: w, WasBound: p.Bound, PathWorked: p.PathWorked, HadConsumers: p.Consumed}
	q.Periodic, q.firstSeen = p.Periodic, w.millis()
	if p.Level != nil {
		q.arrived = &deadLetterTotal{saved: p.Level}
	} else {
		_, q.startedEmpty = slices.BinarySearch(w.countedVhosts, id.Vhost)
	}
	if p.Stream != nil {
		q.Stream = &Stream{StreamStall: *p.Stream}
	}
	q.invalidate(w.Now)
	q.thinOffset = uint8(len(w.byID) / 2 % thinBy) // often only every second queue is busy: the others are DLQs
	if e, ok := w.expected[id]; ok {
		q.WasBound = e.wasBound
	}
	if !p.LastArrival.IsZero() {
		q.arrivals = &arrivals{last: p.LastArrival, draining: p.Passing, drainedBefore: p.Passing}
		q.arrivals.sources.Deaths = slices.Clone(p.Sources)
	}
	if len(p.Losses)+len(p.Discards) > 0 {
		q.account.Losses = &model.Losses{Recent: p.Losses, RecentDiscards: p.Discards}
	}
	w.adoptLosses(q, id)
	if len(p.Deaths) > 0 {
		q.Tap = new(Tap)
		q.Tap.Deaths = slices.Clone(p.Deaths) // the ledger may still be reading the saved list
	}
	w.byID[id] = q
	return q
}

// restoreClocks continues the saved clocks with the first numbers. It returns what is known of the flow since then.
func (q *Queue) restoreClocks(raw model.Counters) (flow Flow) {
	w := q.Window
	p, saved := w.saved[q.ID]
	q.Periodic = q.Periodic || q.Stats.Consumers.Is(0) && raw.Completed() > 0 && raw.MostlyGets()
	if !saved {
		q.bridge(flow, true, false)
		return flow
	}
	delete(w.saved, q.ID)
	q.restoreBacklog(p.Backlog, raw)
	if p.Stuck > 0 {
		p.Stall.Since = w.Now.Add(-p.Stuck)
	}
	if stall := p.Stall; !stall.Since.IsZero() {
		q.Progress, q.consumersChanged = Progress{Stall: stall, Stuck: w.Since(stall.Since)}, stall.AbsentSince
		q.Uncounted = p.Uncounted && p.Delivered == raw.Delivered
	}
	if p.Silent > 0 && (p.Published == raw.Published || raw.Published == 0) {
		q.Silent = p.Silent
	}
	q.Rejects = p.Rejects
	if p.Plugin != q.fromPlugin { // the counters cannot be compared
		q.bridge(flow, true, true)
		return flow
	}
	if !p.Stall.Since.IsZero() || p.Rejects.Taken > 0 {
		gap := Flow{Span: q.Progress.Stuck, Published: raw.Published - p.Published, Growth: q.Stats.Depth().Value - p.Depth}
		if !p.Seen.IsZero() {
			gap.Span = w.Since(p.Seen)
		}
		fell := raw.Completed() < p.Completed || raw.Delivered < p.Delivered
		q.bridge(gap, fell || q.hostStartedWithin(q.Progress.Stuck), true)
		flow.Completed, flow.Growth = max(raw.Completed()-p.Completed, 0), min(gap.Growth, 0)
		if p.Delivered > 0 && raw.Delivered >= p.Delivered {
			flow.Delivered, flow.Redelivered = raw.Delivered-p.Delivered, max(raw.Redelivered-p.Redelivered, 0)
		}
	}
	q.restoreWait(&p, raw)
	return flow
}

// pruneSaved drops the saved state of queues that were deleted.
func (w *Window) pruneSaved() {
	w.savedSubjects = nil
	for id := range w.saved {
		if w.byID[id] == nil && !w.Hidden(id.Vhost) {
			delete(w.saved, id)
		}
	}
}
