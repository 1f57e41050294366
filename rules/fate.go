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
	switch {
	case w.hidden(s.Vhost):
		j.Unknown = model.AllRules
	case s.Vhost == "":
		// It was missing under a contract that names no vhost, and now it exists or is no longer named.
		if !w.hasQueueNamed(s.Name) {
			return model.Unwatched
		}
	case w.queues[model.QueueID{Vhost: s.Vhost, Name: s.Name}] != nil:
		return model.Unwatched // it has become part of another subject
	default:
		return w.gone(s.Vhost)
	}
	emit(j)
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
