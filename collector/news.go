package collector

import (
	"slices"
	"sync"

	"github.com/thumper/thumper/model"
)

// wanted is what to read again between two passes.
type wanted struct {
	// queues are read for the bindings that lead to them, and exchanges for those that lead from them.
	queues    set[model.QueueID]
	exchanges set[model.ExchangeID]
	// policies are those that new or changed queues name. Any look reads them all; these have their exchanges read too.
	policies set[named]
	// fresh are the queues that are read for the first time.
	fresh set[model.QueueID]
}

type set[T comparable] map[T]struct{}

func (s *set[T]) add(member T) {
	if *s == nil {
		*s = set[T]{}
	}
	(*s)[member] = struct{}{}
}

func (s set[T]) has(member T) bool {
	_, ok := s[member]
	return ok
}

func (w *wanted) empty() bool { return len(w.queues)+len(w.exchanges)+len(w.policies) == 0 }

// requests is the least that reading it singly takes.
func (w *wanted) requests() int { return 2 + len(w.queues) + 2*len(w.exchanges) }

func (w *wanted) addPlan(plan *model.ProbePlan) {
	for _, queue := range plan.CriticalQueues {
		w.queues.add(queue)
	}
	for _, exchange := range plan.DeadLetterExchanges {
		w.exchanges.add(exchange)
	}
}

// addQueue wants a queue's bindings, and where its dead letters go.
func (w *wanted) addQueue(q *model.Queue) {
	w.queues.add(q.ID)
	if dlx := q.Arguments.DeadLetterExchange.Value; dlx != "" {
		w.exchanges.add(model.ExchangeID{Vhost: q.ID.Vhost, Name: dlx})
	}
	if q.Policy.Value != "" {
		w.policies.add(named{Vhost: q.ID.Vhost, Name: q.Policy.Value})
	}
}

// unbound returns the fresh queues to which topology has no binding.
func (w *wanted) unbound(topology *model.Topology) set[model.QueueID] {
	for _, b := range topology.Bindings {
		if len(w.fresh) == 0 {
			break
		}
		if !b.ToExchange {
			delete(w.fresh, model.QueueID{Vhost: b.Vhost, Name: b.Destination})
		}
	}
	return w.fresh
}

// news carries what sweeps saw over to the topology lane.
type news struct {
	mu sync.Mutex
	// latest has not been taken yet; taken is the one before, to compare it with.
	latest *model.Snapshot
	taken  []model.Queue
	begun  bool
	// again are queues that may have been caught between their declaration and their binding.
	again set[model.QueueID]
}

func (n *news) add(snapshot *model.Snapshot) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.latest = snapshot
}

func (n *news) lookAgain(queues set[model.QueueID]) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id := range queues {
		n.again.add(id)
	}
}

// coverDown counts the queues that are down as covered. For one whose node was
// stopped, the broker leaves out the default binding, but lists all the others.
func (n *news) coverDown(topology *model.Topology) {
	n.mu.Lock()
	defer n.mu.Unlock()
	queues := n.taken
	if n.latest != nil {
		queues = n.latest.Queues
	}
	for i := range queues {
		if q := &queues[i]; q.Stats.Down() && !topology.Covers(q.ID) {
			topology.Seen[q.ID] = struct{}{}
		}
	}
}

// take returns what the latest sweep shows that topology may not know of.
// Queues that do not outlive their clients come and go too fast, and wait for a pass.
func (n *news) take(topology *model.Topology) (w wanted) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.latest == nil {
		return w
	}
	before := n.taken
	for i := range n.latest.Queues {
		q := &n.latest.Queues[i]
		for len(before) > 0 && before[0].ID.Compare(q.ID) < 0 {
			before = before[1:]
		}
		known := len(before) > 0 && before[0].ID == q.ID
		switch {
		case !q.Durable || q.Exclusive:
		case !topology.Covers(q.ID), n.begun && !known:
			w.addQueue(q)
			w.fresh.add(q.ID)
		case n.again.has(q.ID), known && redeclared(&before[0], q, topology):
			w.addQueue(q)
		}
	}
	n.taken, n.latest, n.again, n.begun = n.latest.Queues, nil, nil, true
	return w
}

// redeclared reports whether a queue's arguments or policies are other than they were.
func redeclared(was, is *model.Queue, topology *model.Topology) bool {
	changed := func(was, is model.Maybe[string], known []model.Policy) bool {
		if was.Known || is.Value == "" {
			return is.Known && was.Known && is != was
		}
		// The name has only now arrived, with the queue's first statistics.
		return !slices.ContainsFunc(known, func(p model.Policy) bool { return p.Name == is.Value })
	}
	return was.Arguments != is.Arguments && *was.Arguments != *is.Arguments ||
		changed(was.Policy, is.Policy, topology.Policies) || changed(was.OperatorPolicy, is.OperatorPolicy, topology.OperatorPolicies)
}
