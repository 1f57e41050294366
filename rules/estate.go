package rules

import (
	"maps"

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
func (w *Window) Understand(estate *model.Inventory, vhosts []model.Vhost, recall func([]model.QueueID) *model.Inventory) {
	hidden := map[string]bool{}
	for _, v := range vhosts {
		if v.Problem != nil {
			hidden[v.Name] = true
		}
	}
	for _, q := range w.ordered {
		if hidden[q.ID.Vhost] && estate.Profile(q.ID) == nil {
			w.saved[q.ID] = q.progress() // it is not gone, only out of sight
		}
	}
	w.regroup(estate.Profiles)
	w.estate = estate
	w.expect(hidden, recall)
	w.attach()
}

// regroup keeps each queue that is still there, with its past, and sorts them all into subjects anew.
func (w *Window) regroup(profiles []*model.Profile) {
	before := w.ordered
	for _, q := range before {
		clear(q.group.members)
		*q.group = group{subject: q.group.subject, members: q.group.members[:0]}
	}
	w.ordered = make([]*queue, 0, len(profiles))
	// Both lists are sorted by ID and mostly the same, so the maps are touched only for what differs.
	for _, profile := range profiles {
		for ; len(before) > 0 && before[0].ID.Compare(profile.ID) < 0; before = before[1:] {
			delete(w.queues, before[0].ID)
		}
		if len(before) > 0 && before[0].ID == profile.ID {
			w.place(before[0], profile)
			before = before[1:]
		} else {
			w.queues[profile.ID] = w.newQueue(profile.ID)
			w.place(w.queues[profile.ID], profile)
		}
	}
	for _, q := range before {
		delete(w.queues, q.ID)
	}
	maps.DeleteFunc(w.groups, func(_ model.Subject, g *group) bool { return len(g.members) == 0 })
}

func (w *Window) place(q *queue, profile *model.Profile) {
	if q.Profile != nil && q.Resolved && (q.Role != profile.Role || q.HoldsMessages() != profile.HoldsMessages()) {
		q.recast = w.sweeps + 1
	}
	q.Profile = profile
	if q.Resolved {
		q.dropUnwanted()
	}
	q.bound = q.bound || len(profile.Bindings) > 0
	if q.group == nil || q.group.subject != profile.Subject {
		q.group = w.groups[profile.Subject]
		if q.group == nil {
			q.group = &group{subject: profile.Subject}
			w.groups[profile.Subject] = q.group
		}
	}
	q.group.members = append(q.group.members, q)
	w.ordered = append(w.ordered, q)
}

// dropUnwanted forgets what would go stale, now that the queue is no DLQ or has no tap.
func (q *queue) dropUnwanted() {
	if q.Role != model.DeadLetterRole {
		q.arrivals = nil
	}
	if !q.WantsTap {
		q.tap = nil
	}
}

// attach hands each queue its share of the topology: channels and links.
func (w *Window) attach() {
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
	if w.topology == nil {
		return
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
