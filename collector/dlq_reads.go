package collector

import (
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// extractReads moves the locks and read markers of thumper dlq commands from the snapshot's Queues to its Reads.
// A command then does not look like a change of the topology.
func extractReads(snapshot, last *model.Snapshot) {
	// The keys have the vhost, and the topology.DLQPrefix as the name.
	pending := map[model.QueueID]model.DLQRead{}
	queues, kept := snapshot.Queues, 0
	for i := range queues {
		id := queues[i].ID
		prefix, isLock, ok := topology.ParseDLQToolQueue(id.Name)
		if !ok {
			if kept < i {
				queues[kept] = queues[i]
			}
			kept++
			continue
		}
		key := model.QueueID{Vhost: id.Vhost, Name: prefix}
		read := pending[key]
		if isLock {
			read.Running = true
		} else {
			read.Markers = append(read.Markers, id.Name)
		}
		pending[key] = read
	}
	snapshot.Queues = queues[:kept]
	if len(pending) == 0 {
		return
	}

	snapshot.Reads = make(map[model.QueueID]model.DLQRead, len(pending))
	match := func(id model.QueueID) {
		key := model.QueueID{Vhost: id.Vhost, Name: topology.DLQPrefix(id.Name)}
		read, found := pending[key]
		if found {
			snapshot.Reads[id] = read
			delete(pending, key)
		}
	}
	// The last sweep's matches come first, so that all names are hashed only when another queue is read.
	for id := range last.Reads {
		match(id)
	}
	for i := 0; i < kept && len(pending) > 0; i++ {
		match(queues[i].ID)
	}
}
