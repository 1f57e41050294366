package rules

import "github.com/thumper/thumper/model"

// Review decides, after a sweep that succeeded, about a subject that has
// findings. It returns "" if the subject is still watched, and otherwise how it
// ended. A subject that the sweep could not judge gets its judgement here.
func (w *Window) Review(s model.Subject, emit func(model.Judgement)) model.Ending {
	switch s.Kind {
	case model.QueueSubject:
		return w.reviewQueue(s, emit)
	case model.NodeSubject:
		if w.nodes[s.Name] == nil && w.snapshot.NodesProblem == nil {
			return model.Deleted
		}
		w.node(s.Name) // the alarms lane can judge it without the list of nodes
	case model.VhostSubject:
		if w.vhosts[s.Name] == nil {
			return w.gone(s.Name)
		}
	case model.AppSubject:
		if w.app(s.Name) == nil {
			return model.Unwatched
		}
	}
	return ""
}

func (w *Window) reviewQueue(s model.Subject, emit func(model.Judgement)) model.Ending {
	if _, missing := w.missing[s]; missing || w.groups[s] != nil {
		return ""
	}
	j := w.judgement(s, model.AllRules)
	switch q := w.queues[model.QueueID{Vhost: s.Vhost, Name: s.Name}]; {
	case s.Vhost == "":
		// It was missing under a contract that names no vhost, and now it exists or is no longer named.
		if !w.hasQueueNamed(s.Name) {
			return model.Unwatched
		}
	case w.hidden(s.Vhost), q != nil && q.guessed():
		j.Unknown = model.AllRules
	case q != nil:
		return model.Unwatched // it has become part of another subject
	default:
		return w.gone(s.Vhost)
	}
	emit(j)
	return ""
}

// Abandoned says, after a sweep, how an incident ends whose findings
// are clearing only because nothing judges them any more. It returns "" for any other.
func (w *Window) Abandoned(incident *model.Incident) (how model.Ending) {
	for i := range incident.Findings {
		f := &incident.Findings[i]
		if !f.Ended.IsZero() {
			continue
		}
		if !f.Clearing || f.Unknown {
			return ""
		}
		how = w.abandoned(&f.Finding)
		if how == "" {
			return ""
		}
	}
	return how
}

func (w *Window) abandoned(f *model.Finding) model.Ending {
	var unwatched bool
	switch q := w.queues[model.QueueID{Vhost: f.Vhost, Name: f.Queue}]; {
	case f.Subject.Kind == model.AppSubject:
		a := w.app(f.Subject.Name)
		unwatched = a == nil || a.Contract.Disable.Has(f.Rule)
	case f.Subject.Kind != model.QueueSubject:
		unwatched = w.defaults.Disable.Has(f.Rule)
	case f.Rule == model.QueueMissing:
		_, unwatched = w.missing[f.Subject]
	case q == nil:
		return model.Deleted
	case q.Subject != f.Subject:
		unwatched = q.tap == nil // only with a tap does a shared DLQ speak to its sources
	default:
		unwatched = q.recast >= w.sweeps || q.Contract.Disable.Has(f.Rule)
	}
	if unwatched {
		return model.Unwatched
	}
	return ""
}

func (w *Window) gone(vhost string) model.Ending {
	if w.cluster.Vhosts.Match(vhost) {
		return model.Deleted
	}
	return model.Unwatched
}

func (w *Window) hasQueueNamed(name string) bool {
	for vhost := range w.vhosts {
		if w.queues[model.QueueID{Vhost: vhost, Name: name}] != nil {
			return true
		}
	}
	return false
}
