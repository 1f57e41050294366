package plugin

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/model"
)

// Reading is the numbers of all running nodes at one moment.
type Reading struct {
	sums    *sums
	running map[string]*nodeRows
}

// Changed returns the queues whose declaration or state may have changed since the reading before.
// anyDeleted says whether the broker has deleted some queue in that time.
func (r *Reading) Changed() (queues []model.QueueID, anyDeleted bool) {
	slices.SortFunc(r.sums.changed, model.QueueID.Compare)
	return slices.Compact(r.sums.changed), r.sums.anyDeleted
}

// Lacks reports whether no node has numbers for the queue.
func (r *Reading) Lacks(id model.QueueID) bool {
	for _, n := range r.running {
		if n.queues[id] != nil {
			return false
		}
	}
	return true
}

// Complete adds the numbers to a snapshot of declarations.
func (r *Reading) Complete(snapshot *model.Snapshot) {
	broker, lags := &snapshot.Broker, sync.OnceValue(r.streamLags)
	for i := range snapshot.Queues {
		q := &snapshot.Queues[i]
		// A former leader can keep a queue's last depths for minutes, so only those of its host are used.
		host := r.running[q.Stats.Node]
		if host == nil || q.Stats.Down() {
			continue
		}
		if row := host.queues[q.ID]; row != nil {
			fillQueue(q, row, broker)
		}
		if q.Type == model.Stream {
			q.Stats.Lag = lags()[q.ID]
		}
	}
	snapshot.DeletedCounters = r.deletedCounters()
	snapshot.Nodes = slices.Clone(snapshot.Nodes) // other snapshots share them
	for i := range snapshot.Nodes {
		if n := r.running[snapshot.Nodes[i].Name]; n != nil {
			fillNode(&snapshot.Nodes[i], n.node(), broker)
		}
	}
	broker.ConnectionsOpened = model.Some(r.sums.values(model.QueueID{})[connectionsOpened])
	if broker.Version.AtLeast(4, 0) && !broker.RatesOff {
		r.fillUnroutable(snapshot)
	}
	if !broker.StatsOff {
		return
	}
	for i := range snapshot.Vhosts {
		if v := &snapshot.Vhosts[i]; !broker.RatesOff {
			sum := r.sums.values(model.QueueID{Vhost: v.Name})
			v.Dropped, v.Returned = model.Some(sum[dropped]), model.Some(sum[returned])
		}
	}
}

func (r *Reading) fillUnroutable(snapshot *model.Snapshot) {
	snapshot.Vhosts = slices.Clone(snapshot.Vhosts) // other snapshots can share them
	byVhost := make(map[string]map[string]int64, len(snapshot.Vhosts))
	for i := range snapshot.Vhosts {
		v := &snapshot.Vhosts[i]
		v.UnroutableByExchange = map[string]int64{}
		byVhost[v.Name] = v.UnroutableByExchange
	}
	for id, count := range r.sums.unroutable {
		if counts := byVhost[id.Vhost]; counts != nil {
			counts[id.Name] = count
		}
	}
}

// deletedCounters are those that the broker still has for the queues that have just been deleted.
func (r *Reading) deletedCounters() map[model.QueueID]model.Counters {
	deleted := maps.Clone(r.sums.redeclared)
	for _, id := range r.sums.changed {
		if r.Lacks(id) {
			deleted[id] = counters(r.sums.values(id))
		}
	}
	return deleted
}

// streamLags returns the highest lag of each stream. A node reports only the consumers that are connected to it.
func (r *Reading) streamLags() map[model.QueueID]model.Count {
	lags := map[model.QueueID]model.Count{}
	for _, n := range r.running {
		for _, row := range n.rows {
			if row.has(streamLag) {
				lags[row.id] = model.Some(max(lags[row.id].Value, row.value(streamLag)))
			}
		}
	}
	return lags
}

func fillQueue(q *model.Queue, r *row, broker *model.Broker) {
	s := &q.Stats
	q.Reductions = r.value(reductions)
	s.Ready, s.Unacked, s.Consumers = r.count(ready), r.count(unacked), r.count(consumers)
	s.ReadyBytes, s.Persistent, s.PersistentBytes = r.count(readyBytes), r.count(persistent), r.count(persistentBytes)
	if s.Depth().Is(0) && !r.has(persistent) {
		s.ReadyBytes, s.Persistent, s.PersistentBytes = s.Ready, s.Ready, s.Ready
	}
	if q.Type == model.Quorum && r.has(messages) && s.Depth().Known {
		rest := model.Some(max(r.value(messages)-s.Ready.Value-s.Unacked.Value, 0))
		if broker.Version.AtLeast(4, 3) {
			s.Delayed = rest // The plugin has only their sum with held dead letters; see SplitDelayed.
		} else {
			s.HeldDeadLetters = rest
		}
	}
	if !broker.RatesOff {
		s.Counters = model.Some(counters(&r.total.values))
	}
}

// fillNode always sets the uptime, which shows whether the queues' numbers are still updated.
func fillNode(n *model.Node, r *row, broker *model.Broker) {
	if millis := r.count(uptime); millis.Known {
		n.Uptime = model.Some(time.Duration(millis.Value) * time.Millisecond)
	}
	if broker.StatsOff {
		n.MemoryUsed, n.MemoryLimit = r.count(memoryUsed), r.count(memoryLimit)
		n.DiskFree, n.DiskLimit = r.count(diskFree), r.count(diskLimit)
		n.DescriptorsUsed, n.DescriptorsLimit = r.count(descriptorsUsed), r.count(descriptorsLimit)
	}
}
