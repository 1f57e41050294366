package rules

import (
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// remembered is how long we hold against someone a thing that happened once.
const remembered = 24 * time.Hour

// queueMissing reports that a queue which ought to exist does not.
func (w *Window) queueMissing(wanted model.MissingQueue) verdict {
	f := wanted.Contract.Finding(model.QueueMissing, w.queueSubject(wanted.ID))
	f.Vhost, f.Queue = wanted.ID.Vhost, wanted.ID.Name
	f.Summary = "the queue does not exist, so what is published for it is dropped or returned"
	f.Cause = "Its consumer has never declared it, or the contract at " + wanted.Contract.Source + " misspells it."
	if w.expected[wanted.ID] != nil {
		f.Cause = "It was deleted, or it expired."
	}
	f.Fix = "Declare it again, with its bindings. If it is retired, take it out of its contract."
	return breach(f)
}

func (w *Window) queueSubject(id model.QueueID) model.Subject {
	return model.Subject{Kind: model.QueueSubject, Cluster: w.cluster.Name, Vhost: id.Vhost, Name: id.Name}
}

// expectation marks a queue that we have seen, and that ought to stay.
type expectation struct {
	missingSince time.Time
	// bound outlives the queue, so that one declared again without its binding has lost it.
	bound bool
}

func expects(p *model.Profile) bool {
	lasting := p.Durable && !p.AutoDelete && !p.Effective.Expires.Known
	own := p.Role == model.WorkRole || p.Role == model.StreamRole // a lost DLQ is its work queue's broken path
	return p.NamedExactly || own && lasting && p.HasContract && p.Contract.Tier == model.CriticalTier
}

// expect works out which queues are missing.
func (w *Window) expect(hidden map[string]bool, recall func([]model.QueueID) *model.Inventory) {
	for _, q := range w.ordered {
		if !expects(q.Profile) {
			delete(w.expected, q.ID)
		} else if e := w.expected[q.ID]; e == nil || *e != (expectation{bound: q.bound}) {
			w.expected[q.ID] = &expectation{bound: q.bound}
		}
	}
	var gone []model.QueueID
	for id := range w.expected {
		if w.queues[id] == nil {
			gone = append(gone, id)
		}
	}
	w.missing = map[model.Subject]model.MissingQueue{}
	seen := map[string]bool{}
	if len(gone) > 0 {
		slices.SortFunc(gone, model.QueueID.Compare)
		recalled := recall(gone)
		for _, id := range gone {
			if p := recalled.Profile(id); w.stillExpected(id, p, hidden[id.Vhost]) {
				w.missing[w.queueSubject(id)], seen[id.Name] = model.MissingQueue{ID: id, Contract: p.Contract}, true
			} else {
				delete(w.expected, id)
			}
		}
	}
	for _, wanted := range w.estate.Missing {
		if wanted.ID.Vhost == "" && !seen[wanted.ID.Name] || wanted.ID.Vhost != "" && w.cluster.Vhosts.Match(wanted.ID.Vhost) {
			w.missing[w.queueSubject(wanted.ID)] = wanted
		}
	}
}

// stillExpected lets a queue under a glob go after a day: no config says that it was retired on purpose.
func (w *Window) stillExpected(id model.QueueID, recalled *model.Profile, hidden bool) bool {
	if recalled == nil || !w.cluster.Vhosts.Match(id.Vhost) || recalled.Contract.Disable.Has(model.QueueMissing) {
		return false
	}
	e := w.expected[id]
	if e.missingSince.IsZero() && !hidden {
		e.missingSince = w.clock.now
	}
	return recalled.NamedExactly || expects(recalled) && (hidden || w.clock.since(e.missingSince) < remembered)
}
