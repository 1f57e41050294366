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
			p := w.saved[id] // it may only be out of sight
			p.Queue, p.Expected, p.MissingSince, p.Bound = id, true, e.missingSince, e.bound
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b model.Progress) int { return a.Queue.Compare(b.Queue) })
	return all
}

func worthKeeping(p model.Progress) bool {
	return p.Stuck > 0 || p.Silent > 0 || len(p.Holding) > 0 || p.Expected || p.PathWorked || p.Consumed || !p.LastArrival.IsZero()
}

func (q *queue) progress() model.Progress {
	if p, waiting := q.w.saved[q.ID]; waiting {
		return p
	}
	p := model.Progress{Queue: q.ID, Expected: q.w.expected[q.ID] != nil, Bound: q.bound}
	p.Consumed = q.hadConsumers && q.Unrouted
	// An estate can hold thousands of uncovered queues whose paths work; those are learnt again.
	p.PathWorked = q.pathWorked && (q.HasContract || q.guessed() || q.group.path != nil && len(q.group.path.breaches) > 0)
	p.Stuck = q.stall.length
	if p.Stuck > 0 {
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
			w.expected[p.Queue] = &expectation{missingSince: p.MissingSince, bound: p.Bound}
		}
		for _, h := range p.Holding {
			w.channels[h.Name] = &channel{name: h.Name, queues: []model.QueueID{p.Queue}, unseen: true, settled: h.Settled, holding: h.For}
		}
	}
}

func (w *Window) newQueue(id model.QueueID) *queue {
	p := w.saved[id]
	q := &queue{w: w, turn: uint8(len(w.queues) / 2 % thinBy), bound: p.Bound, pathWorked: p.PathWorked, hadConsumers: p.Consumed}
	if e := w.expected[id]; e != nil {
		q.bound = e.bound
	}
	if !p.LastArrival.IsZero() {
		q.arrivals = &arrivals{last: p.LastArrival, passing: p.Passing, resumed: p.Passing}
	}
	if len(p.Deaths) > 0 {
		q.tap = &tap{deaths: slices.Clone(p.Deaths)} // the ledger still reads what it gave us
	}
	return q
}

// resume carries the saved timers on, if the broker's first counters show that nothing happened meanwhile.
func (q *queue) resume(raw model.Counters) {
	p := q.w.saved[q.ID]
	delete(q.w.saved, q.ID)
	// A counter at 0 was reset with the broker, and nothing has happened since.
	if p.Completed == raw.Completed() || raw.Completed() == 0 {
		q.stall = stall{length: p.Stuck}
	}
	if p.Published == raw.Published || raw.Published == 0 {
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
