package topology

import (
	"slices"

	"github.com/thumper/thumper/model"
)

// maxCycleLength is how many queues a message is followed through, and maxCycleSteps is how many times for one queue.
const maxCycleLength, maxCycleSteps = 8, 64

// arrival says that messages with some keys get to a queue that has a dead-letter exchange.
type arrival struct {
	to  *queue
	key key
}

// keyFor returns the keys with which messages that were sent with k arrive. A route through a fanout is shared by all
// keys, so its arrivals have anyKey.
func (a arrival) keyFor(k key) key {
	if k.pattern && a.key != anyKey {
		return a.key
	}
	return k
}

// forwards reports whether the broker sends the queue's messages on by itself.
func (q *queue) forwards() bool {
	return q.route != nil && (q.hasTTL() || q.Role == model.RetryRole)
}

// mayForward reports whether a queue on the route may send messages on. It does not search a long route.
func (r *route) mayForward() bool {
	return len(r.arrivals) > maxRelated || slices.ContainsFunc(r.arrivals, func(a arrival) bool { return a.to.forwards() })
}

// findCycles follows each queue's dead letters, with their routing keys, through the queues that forward them.
func (t *tracer) findCycles() {
	search := cycleSearch{tracer: t}
	var keys []key
	for _, q := range t.queues {
		if q.route == nil || !q.route.mayForward() || q.Role != model.WorkRole && !q.hasTTL() {
			continue
		}
		search.start, search.steps = q, maxCycleSteps
		keys = t.deadLetterKeys(keys[:0], q)
		for _, k := range keys {
			if q.Cycle = search.leave(q, k); q.Cycle != nil {
				break
			}
		}
	}
}

// cycleSearch looks for a path back to start.
type cycleSearch struct {
	*tracer
	start *queue
	steps int
	path  []*model.Profile
}

// leave follows the messages that q dead-letters with key k.
func (s *cycleSearch) leave(q *queue, k key) (cycle *model.Cycle) {
	s.steps--
	if s.steps < 0 {
		return nil
	}
	r := q.route
	if !q.Effective.DeadLetterRoutingKey.Known {
		r = s.routeFrom(q.Effective.DeadLetterExchange.Value, []key{k})
	}
	next := s.start
	if len(s.path) > 0 && r.reaches(s.start) {
		cycle = &model.Cycle{Through: slices.Clone(s.path)}
	} else if len(s.path) < maxCycleLength {
		cycle, next = s.enterAny(r, k)
	}
	if cycle != nil {
		keepsCopy := func(other *queue) bool { return other != next && (q == s.start || other.Role == model.DeadLetterRole) }
		cycle.Copied = cycle.Copied || slices.ContainsFunc(firstRelated(r.certain), keepsCopy)
		cycle.Uncertain = cycle.Uncertain || r.Reach == model.ReachUnknown
	}
	return cycle
}

// enterAny returns the first cycle through a queue on the route, and that queue.
func (s *cycleSearch) enterAny(r *route, k key) (*model.Cycle, *queue) {
	for _, a := range s.candidates(r) {
		if a.to == s.start || !a.to.forwards() || slices.Contains(s.path, &a.to.Profile) {
			continue
		}
		onward := a.keyFor(k)
		if own := a.to.Effective.DeadLetterRoutingKey; own.Known {
			onward = key{text: own.Value}
		}
		s.path = append(s.path, &a.to.Profile)
		cycle := s.leave(a.to, onward)
		s.path = s.path[:len(s.path)-1]
		if cycle != nil {
			return cycle, a.to
		}
	}
	return nil, nil
}

// candidates returns the arrivals to follow. Of a long list, these are the ones at the start's own retry queues.
func (s *cycleSearch) candidates(r *route) (found []arrival) {
	if len(r.arrivals) <= maxRelated {
		return r.arrivals
	}
	byID := func(a arrival, id model.QueueID) int { return a.to.ID.Compare(id) }
	for _, id := range s.start.RetryQueues[:min(len(s.start.RetryQueues), maxRelated)] {
		if i, ok := slices.BinarySearchFunc(r.arrivals, id, byID); ok {
			found = append(found, r.arrivals[i])
		}
	}
	return found
}
