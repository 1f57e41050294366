package plugin

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/model"
)

// total holds the sums of the rows of one queue, of one vhost's exchanges, or of the nodes.
type total struct {
	values [counterFields]int64
	rows   int
}

// sums adds up the nodes' counters. A counter is on the node of the client's channel. It starts again with that
// node, and on RabbitMQ 3 it ends with the channel. So the sums add each row's growth, and never fall.
type sums struct {
	started time.Time
	nodes   map[string]*nodeRows
	totals  map[model.QueueID]*total
	// unroutable counts the dropped and returned publishes of each exchange that has any.
	unroutable map[model.ExchangeID]int64
	// changed are the queues that have appeared, disappeared, moved or started again since the last reading.
	changed    []model.QueueID
	anyDeleted bool
	// restarted are the queues whose process has started again.
	restarted []model.QueueID
	// redeclared has the last counters of the queues that the latest reading found deleted and declared again.
	redeclared map[model.QueueID]model.Counters
}

// nodeRows is one node's table.
type nodeRows struct {
	*table
	// readAt is when the request for its latest reply began.
	readAt time.Time
	// queues are the rows with a queue's depths.
	queues map[model.QueueID]*row
}

func newSums() *sums {
	return &sums{
		started: time.Now(), nodes: map[string]*nodeRows{}, totals: map[model.QueueID]*total{},
		unroutable: map[model.ExchangeID]int64{},
	}
}

// keepMembers forgets the nodes that have left the cluster. One that is only down keeps its rows.
func (s *sums) keepMembers(members []model.Node) {
	maps.DeleteFunc(s.nodes, func(name string, n *nodeRows) bool {
		left := !slices.ContainsFunc(members, func(m model.Node) bool { return m.Name == name })
		if left {
			for _, r := range n.rows {
				s.release(r)
			}
		}
		return left
	})
}

// commit applies a node's reply. first means that it is part of the first reading.
func (s *sums) commit(n *nodeRows, first bool) {
	before, now := n.node().count(uptime), pendingUptime(n.table)
	if before.Known && now.Known && now.Value < before.Value {
		for _, r := range n.rows {
			for f := range counterFields {
				r.set(f, 0)
			}
		}
	}
	// What a node counted before we could reach it did not happen just now.
	earlier := n.readAt.IsZero() && !first && now.Value > time.Since(s.started).Milliseconds()
	for _, u := range n.updates {
		r, last := u.row, u.row.value(u.field)
		switch {
		case !r.watched:
		case u.field < counterFields && !earlier:
			if u.value < last {
				last = 0
			}
			s.totalOf(r).values[u.field] += u.value - last
			if r.exchange != nil && (u.field == dropped || u.field == returned) && u.value > last {
				s.unroutable[*r.exchange] += u.value - last
			}
		case u.field == queuesDeleted:
			s.anyDeleted = true
		case u.field == reductions && u.value < last:
			s.restarted = append(s.restarted, r.id)
			s.change(r)
		}
	}
	n.apply(func(r *row, before fieldSet) {
		switch {
		case !r.watched:
		case r.has(ready) && !before.has(ready):
			n.queues[r.id] = r
			s.totalOf(r) // it keeps the total while no channel uses the queue
			s.change(r)
		case before.has(ready) && !r.has(ready):
			delete(n.queues, r.id)
			s.change(r)
		case r.has(leader) && !before.has(leader):
			s.change(r)
		case r.missed > keptReplies:
			if r.exchange != nil && r.value(dropped)+r.value(returned) > 0 {
				delete(s.unroutable, *r.exchange)
			}
			s.release(r)
		}
	})
}

// endReading starts new counters for the queues that were deleted and declared again. The broker keeps the old ones.
func (s *sums) endReading() {
	s.redeclared = map[model.QueueID]model.Counters{}
	for _, id := range s.restarted {
		if _, cleared := s.redeclared[id]; s.anyDeleted && !cleared {
			s.redeclared[id] = counters(s.values(id))
			clear(s.values(id)[:])
		}
	}
	s.restarted = nil
}

func pendingUptime(t *table) model.Count {
	if i := slices.IndexFunc(t.updates, func(u update) bool { return u.field == uptime }); i >= 0 {
		return model.Some(t.updates[i].value)
	}
	return model.Count{}
}

func (s *sums) change(r *row) {
	if !strings.HasPrefix(r.id.Name, model.TapPrefix) {
		s.changed = append(s.changed, r.id)
	}
}

func (s *sums) totalOf(r *row) *total {
	if r.total == nil {
		if s.totals[r.id] == nil {
			s.totals[r.id] = new(total)
		}
		r.total = s.totals[r.id]
		r.total.rows++
	}
	return r.total
}

func (s *sums) release(r *row) {
	if r.total == nil {
		return
	}
	r.total.rows--
	if r.total.rows == 0 && r.id.Name != "" {
		delete(s.totals, r.id)
	}
}

// values are all 0 for something that has no counters yet.
func (s *sums) values(id model.QueueID) *[counterFields]int64 {
	if t := s.totals[id]; t != nil {
		return &t.values
	}
	return new([counterFields]int64)
}

func counters(v *[counterFields]int64) model.Counters {
	return model.Counters{
		Published: v[published], Delivered: v[delivered] + v[autoAcked] + v[got] + v[gotAutoAcked], Acked: v[acked],
		AutoAcked: v[autoAcked] + v[gotAutoAcked], Redelivered: v[redelivered],
		Gets: v[got] + v[gotAutoAcked] + v[gotEmpty],
	}
}
