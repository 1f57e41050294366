package truth

// This file has every allowance that the properties make. Each one is something that Thumper cannot know
// from the broker's data, or a delay that the documentation promises.

// statisticsLag is the greatest age of a number in a sweep. The broker samples it once
// in each interval, and shows the sample up to one interval later.
func (s *scenario) statisticsLag() seconds { return 2*s.statsInterval - 1 }

// timeToConfirm is `for`, unless the statistics lag by more than that. Until the lag
// has passed, a completion within the limit may only not have been reported yet.
func (s *scenario) timeToConfirm() seconds { return max(s.tier.holdFor, s.statisticsLag()) }

const (
	// extraSweeps is how many sweeps an alert may come after it is due.
	extraSweeps = 2
	// staleAfter is three normal periods. A longer time without a sweep is a gap.
	staleAfter = 3 * sweepPeriod
	// blindAfter is how long a limit may be unjudged before `blind` must say so.
	blindAfter = 5 * minute
)

// reportingDelay is how long after an event an alert can still be about it.
func (s *scenario) reportingDelay() seconds { return s.statisticsLag() + extraSweeps*sweepPeriod }

// watch is when Thumper could see the broker.
type watch struct {
	started, lastSweep seconds
	// since is the first sweep after the latest gap or start. It is never until there has been one.
	since seconds
	// lastLimited is the latest time at which some limit could not be judged, or a request failed.
	lastLimited seconds
}

func (w *watch) start(now seconds) {
	*w = watch{started: now, lastSweep: now, since: never, lastLimited: w.lastLimited}
}

// dataTrustedAt is when the numbers are certain to be newer than the latest gap. A broker
// that was frozen first shows the numbers from before.
func (s *scenario) dataTrustedAt() seconds { return s.watch.since + s.statisticsLag() }

// seen is what the sweeps have shown of a queue. Thumper's time for a condition starts
// at the first sweep that shows it, because it cannot know what happened before.
type seen struct {
	// stuck and absent are the first sweeps that showed the current facts.stuckSince and facts.absentSince.
	stuck, absent seconds
	// reset is the first sweep with numbers after the broker's latest start.
	// The counters cannot show whether anything was completed just before they were reset.
	reset seconds
	// visits counts the sweeps that showed a new visit of a poller or a periodic drainer.
	visits int
	// noFall is since when the depth has been above 0 and has not fallen.
	noFall seconds
	// depths and counters are from the latest sweep, and overdue counts the sweeps since an alert was due.
	depths, counters sample
	overdue          int
}

func newSeen() seen { return seen{stuck: never, absent: never, noFall: never} }

// periodKnown reports whether Thumper has seen that the consumer comes periodically.
// Until then, it looks the same as one that is gone.
func (q *subject) periodKnown() bool {
	return q.healthy.visitsToLearn > 0 && q.seen.visits >= q.healthy.visitsToLearn
}

// looksStuck reports whether only the depth shows a queue's progress, and has shown none for the limit.
// If neither client is counted, a queue that completes as many messages as it gets looks the same as a hung one.
func (s *scenario) looksStuck(q *subject) bool {
	depthOnly := q.uncountedConsumer && q.uncountedPublisher
	return depthOnly && s.now-q.seen.noFall > s.tier.maxProcessing
}

// recordSweep notes what a successful sweep has shown.
func (s *scenario) recordSweep() {
	w := &s.watch
	afterGap := w.since == never || s.now-w.lastSweep > staleAfter
	if afterGap {
		w.since = s.now
	}
	w.lastSweep = s.now
	for _, q := range s.subjects {
		s.recordQueue(q, afterGap)
	}
}

func (s *scenario) recordQueue(q *subject, afterGap bool) {
	seen, depths, counters := &q.seen, q.statistics.depths.shown, q.statistics.counters.shown
	if !depths.known || !counters.known {
		seen.reset = never
		return
	}
	if seen.reset == never || seen.reset < s.brokerStarted {
		seen.reset = s.now
	}
	firstShown(&seen.stuck, q.facts.stuckSince, min(depths.at, counters.at), s.now)
	firstShown(&seen.absent, q.facts.absentSince, min(depths.at, counters.at), s.now)

	before, after := seen.counters.counters, counters.counters
	visited := after.Gets > before.Gets || after.Acked > before.Acked && seen.depths.consumers == 0
	if visited && !afterGap && !q.current.faulty {
		seen.visits++
	}
	depth := depths.ready + depths.unacked
	if depth < seen.depths.ready+seen.depths.unacked {
		seen.noFall = never
	}
	track(&seen.noFall, depth > 0, s.now)
	seen.depths, seen.counters = depths, counters
}

// firstShown keeps in *first the time of the first sweep whose sample is from after a condition began.
func firstShown(first *seconds, began, sampled, now seconds) {
	if *first < began {
		*first = never
	}
	track(first, sampled >= began, now)
}
