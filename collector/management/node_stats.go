package management

import (
	"cmp"
	"slices"
	"time"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

// defaultStatsInterval is the broker's default for collect_statistics_interval.
const defaultStatsInterval = 5 * time.Second

// statsTimers follow each node's statistics timer, by name. A node's uptime changes only when that timer runs.
type statsTimers map[string]*statsTimer

type statsTimer struct {
	uptime time.Duration
	// seenAt is when a sweep first showed that uptime, and sweptAt the time of the latest sweep.
	seenAt, sweptAt time.Time
	// steps are the last increases of the uptime. Each is one interval, or more if no sweep saw an update.
	steps [3]time.Duration
	// watched is unchanged without the gaps between sweeps.
	watched time.Duration
	// clock is the time in which the node was seen to update its statistics. An update
	// counts for at most the default interval, so a slow timer or a hang of the node adds little.
	clock time.Duration
}

// unchanged is how long the uptime has been the same.
func (t *statsTimer) unchanged() time.Duration { return t.sweptAt.Sub(t.seenAt) }

// update records the nodes of a sweep. It keeps the timers if the nodes could not be read.
func (timers statsTimers) update(nodes []model.Node, now time.Time) {
	for name := range timers {
		hasUptime := func(n model.Node) bool { return n.Name == name && n.Uptime.Known }
		if len(nodes) > 0 && !slices.ContainsFunc(nodes, hasUptime) {
			delete(timers, name)
		}
	}
	for _, node := range nodes {
		t, uptime := timers[node.Name], node.Uptime.Value
		switch {
		case !node.Uptime.Known:
		case t == nil || uptime < t.uptime && uptime <= now.Sub(t.seenAt): // the node has restarted
			timers[node.Name] = &statsTimer{uptime: uptime, seenAt: now, sweptAt: now}
		case uptime <= t.uptime: // a lower one is from an old reply
			t.watched += min(now.Sub(t.sweptAt), defaultStatsInterval)
			t.uptime, t.sweptAt = uptime, now
		default:
			step := uptime - t.uptime
			t.steps = [...]time.Duration{step, cmp.Or(t.steps[0], step), cmp.Or(t.steps[1], step)}
			t.clock += min(step, defaultStatsInterval)
			t.uptime, t.seenAt, t.sweptAt, t.watched = uptime, now, now, 0
		}
	}
}

// The numbers are old if no node has updated them for oldAfter intervals. Until one is known, maxStatsInterval applies.
const (
	oldAfter         = 4
	maxStatsInterval = time.Minute
)

// checkFresh fails if no node's numbers change any more. The queues would then look calm, whatever happens.
func (timers statsTimers) checkFresh() error {
	for _, t := range timers {
		interval := cmp.Or(slices.Min(t.steps[:]), maxStatsInterval)
		if t.watched < oldAfter*defaultStatsInterval || t.unchanged() < oldAfter*interval {
			return nil
		}
	}
	if len(timers) == 0 {
		return nil
	}
	return ErrOldStatistics
}

// ErrOldStatistics is the error of a sweep whose numbers no longer change.
var ErrOldStatistics = problem.New("Turn off caching in any proxy in front of it, and check the load on the nodes",
	"the broker's numbers are old: no node's uptime changes any more")

// interval is the longest interval of any node, or 0 if none is known. If sweeps are further apart than the
// updates, it is about the time between sweeps. Before a node's first update, it is how long that has taken so far.
func (timers statsTimers) interval() (longest time.Duration) {
	const precision = 100 * time.Millisecond
	for _, t := range timers {
		interval := slices.Min(t.steps[:])
		if interval == 0 && t.unchanged() > defaultStatsInterval {
			interval = t.unchanged()
		}
		longest = max(longest, interval)
	}
	return longest.Round(precision)
}
