package window

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// MissingQueue is a queue that should exist and does not. Existed means that we have seen it before.
type MissingQueue struct {
	model.MissingQueue
	Subject model.Subject
	Existed bool
}

// expectation marks a queue that we have seen, and that should stay.
type expectation struct {
	missingSince time.Time
	// wasBound is kept after the queue is deleted, to detect that it is declared again without its binding.
	wasBound bool
}

// MustExist reports whether it is a problem if the queue is deleted.
func MustExist(p *model.Profile) bool {
	permanent := p.Durable && !p.AutoDelete && !p.Effective.Expires.Known
	primary := p.Role == model.WorkRole || p.Role == model.StreamRole // no-dead-letter-path reports a deleted DLQ
	return p.NamedExactly || primary && permanent && p.HasContract && p.Contract.Tier == model.CriticalTier
}

func (w *Window) findMissing() {
	for _, q := range w.Queues {
		if MustExist(q.Profile) {
			w.expected[q.ID] = expectation{wasBound: q.WasBound}
		} else {
			delete(w.expected, q.ID)
		}
	}
	// To find the contract of a deleted queue, resolve it as a plain durable queue.
	var deleted []model.Queue
	for id := range w.expected {
		if w.byID[id] == nil && w.listed(id) { // it is skipped now
			delete(w.expected, id)
		} else if w.byID[id] == nil {
			plain := model.Declaration{ID: id, Type: model.Classic, Durable: true, Arguments: &model.Settings{}}
			deleted = append(deleted, model.Queue{Declaration: plain})
		}
	}
	w.Missing = map[model.Subject]MissingQueue{}
	reported := map[string]bool{}
	if len(deleted) > 0 {
		slices.SortFunc(deleted, func(a, b model.Queue) int { return a.ID.Compare(b.ID) })
		inventory := w.inventoryOf(deleted, nil)
		for _, q := range deleted {
			if p := inventory.Profile(q.ID); p != nil && w.stillExpected(p) {
				w.addMissing(model.MissingQueue{ID: q.ID, Contract: p.Contract})
				reported[q.ID.Name] = true
			} else {
				delete(w.expected, q.ID)
			}
		}
	}
	for _, m := range w.Inventory.Missing {
		if m.ID.Vhost == "" && !reported[m.ID.Name] || m.ID.Vhost != "" && w.Cluster.Vhosts.Match(m.ID.Vhost) {
			w.addMissing(m)
		}
	}
}

// stillExpected reports whether a deleted queue counts as missing. If only a glob covers it, that ends after
// Retention, because the config cannot say that it was deleted on purpose.
func (w *Window) stillExpected(p *model.Profile) bool {
	if !w.Cluster.Vhosts.Match(p.ID.Vhost) || p.Contract.Disable.Has(model.QueueMissing) {
		return false
	}
	since := w.expected[p.ID].missingSince
	return p.NamedExactly || MustExist(p) && (w.Hidden(p.ID.Vhost) || since.IsZero() || w.Since(since) < Retention)
}

func (w *Window) addMissing(m model.MissingQueue) {
	e, existed := w.expected[m.ID]
	if existed && e.missingSince.IsZero() && !w.Hidden(m.ID.Vhost) {
		w.expected[m.ID] = expectation{missingSince: w.Now, wasBound: e.wasBound}
	}
	subject := model.Subject{Kind: model.QueueSubject, Cluster: w.Cluster.Name, Vhost: m.ID.Vhost, Name: m.ID.Name}
	w.Missing[subject] = MissingQueue{m, subject, existed}
}
