package rules

import (
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// handover is how long a new leader's statistics can take to show: two of the broker's 5 s intervals, and its cache.
	handover = 15 * time.Second
	// longestHandover ends the doubt for a queue so busy that two of its counts never agree.
	longestHandover = 5 * time.Minute
)

// lead is who led a quorum queue when it was last seen.
type lead struct {
	node   string
	online uint8
	// changed is when the queue last changed hands; zero once its numbers have agreed since.
	changed time.Time
}

// changingHands reports whether a quorum queue's numbers mean nothing for now.
// When the lead moves, its depth can read as 0. And the API adds up the depth
// that each node last knew, so a leader that was cut off goes on counting, for
// minutes after it is back. The one would pass for a recovery, the other for new
// dead letters. The count of persistent messages, which is all of them, is not added up.
func (q *queue) changingHands(stats *model.QueueStats) bool {
	if q.lead == nil {
		q.lead = &lead{node: stats.Node, online: stats.Online}
	}
	l, now := q.lead, q.w.clock.now
	if stats.Node != "" {
		if l.node != "" && (stats.Node != l.node || stats.Online > l.online) {
			l.changed = now
		}
		l.node, l.online = stats.Node, stats.Online
	}
	if q.w.lastRejoined.Equal(now) {
		l.changed = now
	}
	depth := stats.Depth()
	inflated := depth.Value > stats.Persistent.Or(depth.Value)
	if since := now.Sub(l.changed); since >= longestHandover || since >= handover && depth.Known && !inflated {
		l.changed = time.Time{}
	}
	// The numbers can come back before the node does.
	return !l.changed.IsZero() || inflated && depth.Value == 2*stats.Persistent.Value && q.w.anyNodeDown()
}
