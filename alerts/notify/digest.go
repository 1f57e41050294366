package notify

import (
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
)

// digestTimes say how long items are collected for one post.
type digestTimes struct {
	// A digest waits until its items have not changed for steady, but at most for maxDelay.
	steady, maxDelay time.Duration
	// period is the shortest time between two digests.
	period time.Duration
}

// digestKinds are the posts that are collected. For Resolved, that is only for a message that is still partly open.
var digestKinds = map[Kind]digestTimes{
	FirstStart:  {steady: 5 * time.Second, maxDelay: 20 * time.Minute, period: 15 * time.Minute},
	AuditDigest: {steady: 30 * time.Second, maxDelay: 5 * time.Minute, period: auditPeriod},
	Standing:    {period: day},
	Resolved:    {steady: time.Minute, maxDelay: time.Minute, period: 5 * time.Minute},
}

// digest holds the times of the items that wait for one post.
type digest struct {
	SentAt time.Time `json:"sent"`
	// sum identifies the items, and is 0 for none. The first came at since, and the latest change at changedAt.
	sum              uint64
	since, changedAt time.Time
}

// collect returns the digest with the items that now wait. growing means that more are known to come.
func (g digest) collect(now time.Time, sum uint64, growing bool) digest {
	if g.sum == 0 {
		g.since = now
	}
	if g.sum != sum || growing {
		g.sum, g.changedAt = sum, now
	}
	return g
}

func (g digest) due(now time.Time, kind Kind) bool {
	times := digestKinds[kind]
	return g.sum != 0 && clock.Elapsed(now, g.SentAt, times.period) &&
		(clock.Elapsed(now, g.changedAt, times.steady) || clock.Elapsed(now, g.since, times.maxDelay))
}
