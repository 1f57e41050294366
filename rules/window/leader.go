package window

import (
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// minLeaderChange is how long a new leader's statistics can take to appear: two 5 s intervals, and the API's cache.
	minLeaderChange = 15 * time.Second
	// maxLeaderChange ends the wait for a queue that is so busy that its two counts never agree.
	maxLeaderChange = 5 * time.Minute
)

// leader is the last known leader of a quorum queue.
type leader struct {
	node   string
	online uint8
	// changed is when the leader changed or a replica came back. It is zero once the numbers agree again.
	changed time.Time
	// since is the time of the sweep that first showed this leader, in Unix milliseconds.
	since int64
}

// observeLeader reports whether a quorum queue's numbers are valid. After a leader change, the depth can read as 0,
// which looks like a recovery. The API also adds up the last depth that each node knew, so a leader that was cut off
// still counts for minutes after it is back, which looks like new dead letters. The count of persistent messages
// covers all messages of a quorum queue and is not added up, so it shows that error.
func (q *Queue) observeLeader(stats *model.QueueStats) (valid bool) {
	if q.leader == nil {
		q.leader = &leader{}
	}
	l, w := q.leader, q.Window
	depth, known := stats.Depth(), stats.Node != "" && l.node != ""
	inflated := depth.Value > stats.Persistent.Or(depth.Value)
	moved := known && stats.Node != l.node
	rejoined := known && stats.Online > l.online || w.lastRejoin.Equal(w.Now)
	switch {
	case w.Snapshot.Plugin.InUse:
		// The plugin gives only the leader's numbers. If it has kept giving them, another node's return changes nothing.
		rejoined = rejoined && !q.Stats.Depth().Known
	case w.sourceIsNew():
		// The API can still be wrong because of a change that the plugin was already right about.
		rejoined = rejoined || inflated || w.Since(w.lastRejoin) < minLeaderChange
	}
	if moved {
		l.since = w.millis()
	}
	if moved || rejoined {
		l.changed = w.Now
	}
	if stats.Node != "" {
		l.node, l.online = stats.Node, stats.Online
	}
	elapsed := w.Since(l.changed)
	if elapsed >= maxLeaderChange || elapsed >= minLeaderChange && depth.Known && !inflated {
		l.changed = time.Time{}
	}
	// The old leader's numbers can come back before the node is listed as running.
	doubled := inflated && depth.Value == 2*stats.Persistent.Value && w.AnyNodeDown
	return l.changed.IsZero() && !doubled
}
