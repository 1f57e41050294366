package dlq

import (
	"slices"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/frameworks"
)

// Owners returns who owns the queue or one of its sources, sorted.
func Owners(inventory *model.Inventory, dlq *model.Profile) []string {
	owners := []string{dlq.Contract.Owner}
	for _, id := range sourceQueues(dlq) {
		if source := inventory.Profile(id); source != nil {
			owners = append(owners, source.Contract.Owner)
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}

// HoldsDeadLetters reports whether the queue is a dead-letter queue, or a stream that is used as one.
func HoldsDeadLetters(p *model.Profile) bool {
	return p.Role == model.DeadLetterRole || len(p.StreamSources) > 0
}

func sourceQueues(p *model.Profile) []model.QueueID {
	if p.Role == model.StreamRole {
		return p.StreamSources
	}
	return p.SourceQueues
}

// mayUse reports whether the run may take messages of that queue, and send messages to it.
func (s *session) mayUse(queue string) bool {
	p := s.queueInVhost(queue)
	return s.Owner == "" || p != nil && p.Contract.Owner == s.Owner
}

// owns reports whether the run may see the message. A publisher can write any header, but the
// broker writes the newest x-death entry, so that entry must agree with the origin.
func (s *session) owns(m *Message, o Origin) bool {
	if s.Owner == "" {
		return true
	}
	if deaths := frameworks.Deaths(m.Headers); len(deaths) > 0 {
		last := s.queueInVhost(deaths[0].Queue)
		isOrigin := func(id model.QueueID) bool { return id.Name == o.Queue }
		if last != nil && last.Contract.Owner != s.Owner && !slices.ContainsFunc(last.SourceQueues, isOrigin) {
			return false
		}
	}
	switch {
	case o.Queue != "":
		return s.ownerOf(o.Queue) == s.Owner
	case len(o.Candidates) > 0:
		return !slices.ContainsFunc(o.Candidates, func(id model.QueueID) bool { return s.ownerOf(id.Name) != s.Owner })
	}
	return !s.shared
}

// ownerOf also knows the owner of a deleted queue, whose dead letters must not go to someone else.
func (s *session) ownerOf(queue string) string {
	if p := s.queueInVhost(queue); p != nil {
		return p.Contract.Owner
	}
	return s.ownerByName(model.QueueID{Vhost: s.ID.Vhost, Name: queue})
}

// picks reports whether the message is one that the run is about.
func (s *session) picks(m *Message, o Origin) bool {
	return s.owns(m, o) && s.Filter.Picks(m, o, s.start)
}

// intentToRemove is for a run that takes what it picks out of the queue.
func (s *session) intentToRemove() intent {
	if s.Filter.picksAll() && !s.shared && s.Confirms == nil {
		return movesAll
	}
	return keepsMessages
}
