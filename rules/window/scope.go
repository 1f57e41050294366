package window

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// SubjectStatus implements model.Scope.
func (w *Window) SubjectStatus(s model.Subject) (model.Ending, model.Judgement) {
	var ending model.Ending
	switch {
	case !w.Sweep.Up: // only a sweep shows that something is gone
	case s.Kind == model.QueueSubject:
		return w.queueStatus(s)
	case s.Kind == model.NodeSubject && w.Nodes[s.Name] == nil && w.Snapshot.NodesProblem == nil:
		ending = model.Deleted
	case s.Kind == model.VhostSubject && w.Vhosts[s.Name] == nil:
		ending = w.endingIn(s.Name)
	case s.Kind == model.AppSubject && w.app(s.Name) == nil:
		ending = model.Unwatched
	}
	return ending, model.Judgement{}
}

func (w *Window) queueStatus(s model.Subject) (ending model.Ending, j model.Judgement) {
	if _, missing := w.Missing[s]; missing || w.Groups[s] != nil || w.Deleted[s] != nil {
		return "", j
	}
	j = model.Judgement{Subject: s, Judged: model.AllRules, StaleAfter: w.Sweep.StaleAfter()}
	q := w.byID[model.QueueID{Vhost: s.Vhost, Name: s.Name}]
	switch {
	case s.Vhost == "":
		// The queue was missing under a contract without a vhost. Now it exists, or no contract names it.
		if len(w.queuesNamed(s.Name)) == 0 {
			ending = model.Unwatched
		}
	case w.Hidden(s.Vhost), q != nil && q.AwaitsTopology():
		j.Unknown = model.AllRules
	case q != nil:
		ending = model.Unwatched // the queue is now part of another subject
	default:
		ending = w.endingOfQueue(model.QueueID{Vhost: s.Vhost, Name: s.Name})
	}
	return ending, j
}

// FindingEnding implements model.Scope.
func (w *Window) FindingEnding(f *model.Finding, record model.BreachRecord) model.Ending {
	var unwatched bool
	q := w.queueOf(f)
	switch {
	case f.Subject.Kind == model.AppSubject:
		a := w.app(f.Subject.Name)
		unwatched = a == nil || a.Contract.Disable.Has(f.Rule)
	case f.Subject.Kind != model.QueueSubject:
		unwatched = w.Contracts.Defaults.Disable.Has(f.Rule)
	case f.Rule == model.QueueMissing:
		_, unwatched = w.Missing[f.Subject]
	case q == nil:
		return w.endingOfQueue(f.QueueID())
	case q.Subject != f.Subject:
		tapRemoved := q.Tap == nil && len(q.Sources()) == 0 && q.Stats.Depth().Value > 0
		unwatched = tapRemoved || q.roleChangeSweep >= w.sweeps
	default:
		unwatched = q.roleChangeSweep >= w.sweeps || q.Contract.Disable.Has(f.Rule)
	}
	if unwatched || w.loosened(f, record) {
		return model.Unwatched
	}
	return ""
}

// LimitLoosened implements model.Scope. Without the topology, a queue may be under the wrong contract.
func (w *Window) LimitLoosened(f *model.Finding, record model.BreachRecord) bool {
	q := w.queueOf(f)
	return q != nil && q.Resolved && q.Stats.Depth().Known && w.loosened(f, record)
}

// queueOf returns the watched queue that is in breach, or nil.
func (w *Window) queueOf(f *model.Finding) *Queue { return w.byID[f.QueueID()] }

// endingOfQueue is the ending of a queue that is not watched. If the sweep still lists it, it is skipped.
func (w *Window) endingOfQueue(id model.QueueID) model.Ending {
	if w.listed(id) {
		return model.Unwatched
	}
	return w.endingIn(id.Vhost)
}

// listed reports whether the latest sweep has the queue.
func (w *Window) listed(id model.QueueID) bool {
	if w.Snapshot == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(w.Snapshot.Queues, id, func(q model.Queue, id model.QueueID) int {
		return q.ID.Compare(id)
	})
	return found
}

// endingIn is the ending of a subject in that vhost which the sweep no longer lists.
func (w *Window) endingIn(vhost string) model.Ending {
	if w.Cluster.Vhosts.Match(vhost) {
		return model.Deleted
	}
	return model.Unwatched
}

// queuesNamed finds the queues with that name in all vhosts.
func (w *Window) queuesNamed(name string) (found []*Queue) {
	for vhost := range w.Vhosts {
		if q := w.byID[model.QueueID{Vhost: vhost, Name: name}]; q != nil {
			found = append(found, q)
		}
	}
	return found
}
