package rules

import (
	"time"

	"github.com/thumper/thumper/model"
)

// handover is how long a former leader's statistics can linger: two of the broker's 5 s intervals, and its cache.
const handover = 15 * time.Second

// lead is who led a quorum queue when it was last seen.
type lead struct {
	node    string
	online  uint8
	changed time.Time
}

// changingHands reports whether a quorum queue's numbers mean nothing for now.
// The API adds up what every node last knew of the queue, so when the lead moves
// or a node that led it comes back, its depth can read as 0 or as double. Either
// would pass for a recovery, or for new dead letters.
func (q *queue) changingHands(stats *model.QueueStats) bool {
	if stats.Node != "" {
		if q.lead == nil {
			q.lead = &lead{node: stats.Node, online: stats.Online}
		}
		if stats.Node != q.lead.node || stats.Online > q.lead.online {
			q.lead.changed = q.w.clock.now
		}
		q.lead.node, q.lead.online = stats.Node, stats.Online
	}
	return q.w.clock.since(q.w.lastRejoined) < handover || q.lead != nil && q.w.clock.since(q.lead.changed) < handover
}
