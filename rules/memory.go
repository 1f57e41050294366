package rules

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// Progress is what the next process must know so that a restart neither
// resolves an incident nor starts a long timer again. It is sorted by queue.
func (w *Window) Progress() []model.Progress {
	all := []model.Progress{}
	for _, q := range w.ordered {
		if p := q.progress(); worthKeeping(p) {
			all = append(all, p)
		}
	}
	for id, p := range w.saved {
		if w.queues[id] == nil && w.expected[id] == nil && worthKeeping(p) {
			all = append(all, p)
		}
	}
	for id, e := range w.expected {
		if w.queues[id] == nil {
			all = append(all, model.Progress{Queue: id, Expected: true, MissingSince: e.missingSince})
		}
	}
	slices.SortFunc(all, func(a, b model.Progress) int { return a.Queue.Compare(b.Queue) })
	return all
}

func worthKeeping(p model.Progress) bool {
	return p.Stuck > 0 || p.Silent > 0 || len(p.Holding) > 0 || p.Expected || p.PathWorked || !p.LastArrival.IsZero()
}

func (q *queue) progress() model.Progress {
	if p, waiting := q.w.saved[q.ID]; waiting {
		return p
	}
	p := model.Progress{Queue: q.ID, Expected: q.w.expected[q.ID] != nil, Bound: q.bound}
	// An estate can hold thousands of uncovered queues whose paths work; those are learnt again.
	p.PathWorked = q.pathWorked && (q.Covered || q.group.path != nil && len(q.group.path.breaches) > 0)
	if p.Stuck = q.stall.length; p.Stuck > 0 {
		p.Completed = q.counters.acked.raw() + q.counters.autoAcked.raw()
	}
	if q.Contract.MaxSilence > 0 {
		p.Silent, p.Published = q.silent, q.counters.published.raw()
	}
	for _, c := range q.holdingChannels() {
		p.Holding = append(p.Holding, model.HoldingChannel{Name: c.name, Settled: c.settled, For: c.holding})
	}
	if a := q.arrivals; a != nil && (q.stats.Depth().Or(1) > 0 || a.passing) {
		p.LastArrival, p.Passing = a.last, a.passing
		if q.tap != nil {
			p.Deaths = slices.Clone(q.tap.deaths)
		}
	}
	return p
}

func (w *Window) restore(saved []model.Progress) {
	w.channels = map[string]*channel{}
	for _, p := range saved {
		w.saved[p.Queue] = p
		if p.Expected {
			w.expected[p.Queue] = &expectation{missingSince: p.MissingSince}
		}
		for _, h := range p.Holding {
			w.channels[h.Name] = &channel{name: h.Name, settled: h.Settled, holding: h.For}
		}
	}
}

func (w *Window) newQueue(id model.QueueID) *queue {
	p := w.saved[id]
	q := &queue{w: w, bound: p.Bound, pathWorked: p.PathWorked}
	if !p.LastArrival.IsZero() {
		q.arrivals = &arrivals{last: p.LastArrival, passing: p.Passing, resumed: p.Passing}
	}
	if len(p.Deaths) > 0 {
		q.tap = &tap{deaths: p.Deaths}
	}
	return q
}

// resume carries the saved timers on, if the broker's first counters show that nothing happened meanwhile.
func (q *queue) resume(raw model.Counters) {
	p := q.w.saved[q.ID]
	delete(q.w.saved, q.ID)
	if p.Completed == raw.Completed() && p.Stuck > 0 {
		q.stall = stall{length: p.Stuck}
	}
	if p.Published == raw.Published {
		q.silent = p.Silent
	}
}

// forgetSaved drops what was saved of queues that have gone, or will never have counters.
func (w *Window) forgetSaved() {
	for id := range w.saved {
		if q := w.queues[id]; q == nil && !w.hidden(id.Vhost) || q != nil && w.snapshot.Broker.StatsOff {
			delete(w.saved, id)
		}
	}
}
