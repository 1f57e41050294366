package rules

import (
	"github.com/thumper/thumper/model"
)

// group is a queue subject: a work queue with its retry and dead-letter queues.
type group struct {
	subject model.Subject
	members []*queue
	// path is the audit's verdict on a dead-letter path that once worked.
	path         *verdict
	auditUnknown model.RuleSet
}

// Understand gives the window a new estate. vhosts are the latest sweep's, and
// recall says what the contracts make of queues that no longer exist.
func (w *Window) Understand(estate *model.Estate, vhosts []model.Vhost, recall func([]model.QueueID) *model.Estate) {
	hidden := map[string]bool{}
	for _, v := range vhosts {
		if v.Problem != nil {
			hidden[v.Name] = true
		}
	}
	before := w.queues
	w.estate = estate
	w.queues = make(map[model.QueueID]*queue, len(estate.Profiles))
	w.groups = make(map[model.Subject]*group, len(w.groups))
	w.ordered = make([]*queue, 0, len(estate.Profiles))
	for _, profile := range estate.Profiles {
		q := before[profile.ID]
		if q == nil {
			q = w.newQueue(profile.ID)
		}
		w.place(q, profile)
	}
	for id, q := range before {
		if hidden[id.Vhost] && w.queues[id] == nil {
			w.saved[id] = q.progress() // it is not gone, only out of sight
		}
	}
	w.expect(hidden, recall)
	w.attach()
}

func (w *Window) place(q *queue, profile *model.Profile) {
	q.Profile = profile
	q.bound = q.bound || len(profile.Bindings) > 0
	if q.group = w.groups[profile.Subject]; q.group == nil {
		q.group = &group{subject: profile.Subject}
		w.groups[profile.Subject] = q.group
	}
	q.group.members = append(q.group.members, q)
	w.queues[profile.ID] = q
	w.ordered = append(w.ordered, q)
}

// attach hands each queue its share of the topology: channels and links.
func (w *Window) attach() {
	if w.topology == nil {
		return
	}
	for _, q := range w.ordered {
		q.attached = nil
	}
	for _, c := range w.channels {
		for _, id := range c.queues {
			if a := w.attachmentsOf(id); a != nil {
				a.channels = append(a.channels, c)
			}
		}
	}
	for _, link := range w.topology.Links {
		if a := w.attachmentsOf(model.QueueID{Vhost: link.Vhost, Name: link.Queue}); a != nil {
			a.links = append(a.links, link)
		}
	}
}

func (w *Window) attachmentsOf(id model.QueueID) *attachments {
	q := w.queues[id]
	if q == nil {
		return nil
	}
	if q.attached == nil {
		q.attached = &attachments{}
	}
	return q.attached
}
