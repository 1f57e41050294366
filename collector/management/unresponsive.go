package management

import (
	"context"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	// maxUnchanged is how long a working queue's statistics can stay the same. A quorum queue updates them
	// every 5 s, and a classic queue after any activity. They then pass through two more timers.
	maxUnchanged = 4 * defaultStatsInterval
	// minProbeWait is how long the probes of a classic queue must be unanswered before it is checked.
	minProbeWait = 2 * time.Second

	// checkTimeout is how long a classic queue gets to answer, and recheckDelay the wait before it is asked again.
	checkTimeout = 5 * time.Second
	recheckDelay = 10 * time.Second
	// maxChecks bounds the checks that wait for an answer.
	maxChecks = 8

	// If more of a node's quorum queues than both of these have old statistics, the likely cause is not
	// in the queues: the node's statistics are late, or quorum_tick_interval has been raised.
	maxSilentQuorumQueues = 2
	maxSilentQuorumShare  = 0.1
)

// hangDetector finds the queues whose process hangs. The broker lists them as running, with their last numbers.
// It belongs to Sweep.
type hangDetector struct {
	queues map[model.QueueID]queueActivity
	// clock is for the nodes whose uptime is unknown. Like statsTimer.clock, it skips gaps between sweeps.
	clock     time.Duration
	lastSweep time.Time
	// checks counts those that have started, and whose result has not been taken from results.
	checks  int
	results chan checkResult
}

func newHangDetector() *hangDetector {
	return &hangDetector{queues: map[model.QueueID]queueActivity{}, results: make(chan checkResult, maxChecks)}
}

// queueActivity is what the detector remembers about one queue.
type queueActivity struct {
	reported reportedStats
	// since is the clock when reported last changed: that of the node's timer, or the detector's if there is none.
	timer *statsTimer
	since time.Duration
	// sent counts the publishes and acks by then. Channels count those, so they rise even if the queue hangs.
	sent int64
	// These are for a classic queue. suspect means that it must be checked, and hung that a check has timed out.
	suspect, checking, hung bool
	checkedAt               time.Duration
}

// reportedStats are the numbers that the queue's own process reports.
type reportedStats struct {
	node              string
	reductions, depth int64
}

type checkResult struct {
	id model.QueueID
	// hung is unknown if the broker itself did not answer.
	hung model.Maybe[bool]
}

// markUnresponsive finds the queues that hang, and removes their numbers.
// unanswered says how long each queue's probes have had no answer.
func (s sweep) markUnresponsive(ctx context.Context, unanswered map[model.QueueID]time.Duration) {
	d := s.detector
	d.startSweep(s.next.Queues)
	var silent []*model.Queue
	var suspects, rechecks []model.QueueID
	for i := range s.next.Queues {
		q := &s.next.Queues[i]
		if !canHang(q) {
			delete(d.queues, q.ID)
			continue
		}
		a, unchanged, measured := s.updateActivity(q)
		old := unchanged >= maxUnchanged
		if q.Type == model.Quorum {
			if old && unanswered[q.ID] >= maxUnchanged {
				setUnresponsive(q)
			} else if old && measured {
				silent = append(silent, q)
			}
			continue
		}
		ignoresWork := old && measured && sentTo(q) > a.sent
		switch {
		case a.checking:
		case a.hung && d.mayCheck(a):
			rechecks = append(rechecks, q.ID)
		case !a.hung && (a.suspect || d.mayCheck(a) && (ignoresWork || unanswered[q.ID] >= minProbeWait)):
			suspects = append(suspects, q.ID)
		}
		if a.hung {
			setUnresponsive(q)
		}
	}
	markSilentQuorumQueues(silent, s.next.Queues)
	s.startChecks(ctx, slices.Concat(suspects, rechecks))
}

// mayCheck reports whether enough time has passed since the queue's last check.
func (d *hangDetector) mayCheck(a queueActivity) bool {
	return a.checkedAt == 0 || d.clock-a.checkedAt >= recheckDelay
}

// suspect has a classic queue checked.
func (d *hangDetector) suspect(id model.QueueID) {
	a := d.queues[id]
	a.suspect = true
	d.queues[id] = a
}

// mayHang reports whether a classic queue hangs, or is waiting for the check that decides that.
func (d *hangDetector) mayHang(q model.Queue) bool {
	a := d.queues[q.ID]
	return a.suspect || a.hung
}

// canHang leaves out the queues that have another reason not to answer, and the types that cannot be checked.
func canHang(q *model.Queue) bool {
	stats := &q.Stats
	if q.Type == model.Quorum {
		return stats.State == "running" && topology.IsMajority(int(stats.Online), int(stats.Members))
	}
	return q.Type == model.Classic && !stats.Down()
}

func sentTo(q *model.Queue) int64 {
	return q.Stats.Counters.Value.Published + q.Stats.Counters.Value.Acked
}

func setUnresponsive(q *model.Queue) {
	s := &q.Stats
	*s = model.QueueStats{
		State: model.Unresponsive, Node: s.Node, Members: s.Members, Online: s.Online, MemberNodes: s.MemberNodes,
	}
}

// startSweep advances the clock, records the checks that have ended, and forgets deleted queues once there are many.
func (d *hangDetector) startSweep(queues []model.Queue) {
	d.clock, d.lastSweep = d.clock+min(time.Since(d.lastSweep), defaultStatsInterval), time.Now()
	for len(d.results) > 0 {
		result := <-d.results
		d.checks--
		if a, ok := d.queues[result.id]; ok {
			a.checking, a.checkedAt, a.hung = false, d.clock, result.hung.Or(a.hung)
			a.suspect = a.suspect && !result.hung.Known
			if result.hung.Is(false) {
				a.reported = reportedStats{} // The next sweep measures from the start.
			}
			d.queues[result.id] = a
		}
	}
	if len(d.queues) > 2*len(queues)+spareCacheEntries {
		for id := range d.queues {
			if FindQueue(queues, id) == nil {
				delete(d.queues, id)
			}
		}
	}
}

// updateActivity returns how long the queue's own numbers have been the same. measured
// means that they include its reductions, and that its node's statistics were updated in that time.
func (s sweep) updateActivity(q *model.Queue) (a queueActivity, unchanged time.Duration, measured bool) {
	reported := reportedStats{node: q.Stats.Node, reductions: q.Reductions, depth: q.Stats.Depth().Value}
	clock, timer := s.detector.clock, s.timers[reported.node]
	if timer != nil {
		clock = timer.clock
	}
	a, known := s.detector.queues[q.ID]
	if a.hung && FindQueue(s.last.Queues, q.ID) == nil {
		a.hung, known = false, false // It was deleted, and has been declared again.
	}
	if !known || a.reported != reported || a.timer != timer {
		a.reported, a.timer, a.since, a.sent = reported, timer, clock, sentTo(q)
		s.detector.queues[q.ID] = a
	}
	return a, clock - a.since, timer != nil && reported.reductions > 0
}

// markSilentQuorumQueues marks the queues whose statistics are old, unless too many on their node are.
func markSilentQuorumQueues(silent []*model.Queue, all []model.Queue) {
	if len(silent) == 0 {
		return
	}
	silentOn, totalOn := map[string]float64{}, map[string]float64{}
	for _, q := range silent {
		silentOn[q.Stats.Node]++
	}
	for i := range all {
		if all[i].Type == model.Quorum {
			totalOn[all[i].Stats.Node]++
		}
	}
	for _, q := range silent {
		if node := q.Stats.Node; silentOn[node] <= max(maxSilentQuorumQueues, maxSilentQuorumShare*totalOn[node]) {
			setUnresponsive(q)
		}
	}
}

// startChecks checks as many of the classic queues as it may. A later sweep takes the results.
func (s sweep) startChecks(ctx context.Context, ids []model.QueueID) {
	d := s.detector
	for _, id := range ids[:min(len(ids), maxChecks-d.checks)] {
		a := d.queues[id]
		a.checking = true
		d.queues[id] = a
		d.checks++
		go func() { d.results <- checkResult{id: id, hung: s.check(ctx, id)} }()
	}
}

// check asks a classic queue's process for its totals. A timeout shows
// that the queue hangs only if the broker answers other requests about it.
func (c *Client) check(ctx context.Context, id model.QueueID) (hung model.Maybe[bool]) {
	hungBefore := c.hangs.elapsed()
	_, failed := c.readQueue(ctx, id, totalsQuery, checkTimeout)
	if failed == nil || !failed.timedOut {
		return model.Maybe[bool]{Known: failed == nil || isNotFound(failed)}
	}
	_, failed = c.readQueue(ctx, id, "disable_stats=true", checkTimeout)
	if failed != nil || c.hangs.elapsed() != hungBefore {
		return hung
	}
	return model.Some(true)
}
