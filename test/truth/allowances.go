package truth

import "github.com/thumper/thumper/model"

// This file has every allowance that the properties make. Each one is something that Thumper cannot know
// from the broker's data, or a delay that the documentation promises.

const (
	// extraSweeps is how many sweeps an alert may come after it is due.
	extraSweeps = 2
	// staleAfter is three normal periods. A longer time without a sweep is a gap.
	staleAfter = 3 * sweepPeriod
	// blindAfter is how long a limit may be unjudged before `blind` must say so.
	blindAfter = 5 * minute
)

// statisticsLag is the greatest age of a number in a sweep. The broker samples it once
// in each interval, and shows the sample up to one interval later.
func (s *scenario) statisticsLag() seconds { return 2*s.statsInterval - 1 }

// timeToConfirm is `for`, and more with slow statistics. They go on showing a breach after
// it has ended, and until their lag has passed, a completion may only not have been reported yet.
func (s *scenario) timeToConfirm() seconds {
	return max(s.tier.holdFor+s.statsInterval-defaultStatsInterval, s.statisticsLag())
}

// reportingDelay is how long after an event an alert can still be about it.
func (s *scenario) reportingDelay() seconds { return s.statisticsLag() + extraSweeps*sweepPeriod }

// dataTrustedAt is when the numbers are certain to be newer than the latest gap or hang. A broker
// that was frozen first shows the numbers from before.
func (s *scenario) dataTrustedAt() seconds {
	return max(s.watch.since, s.watch.held) + s.statisticsLag()
}

// provenSince is since when Thumper can know that a queue has completed nothing. That is the first sweep
// that showed it, or the first after a counter reset. Without counters, a gap hides what was completed too.
func (s *scenario) provenSince(q *subject) seconds {
	since := max(q.seen.stuck, q.seen.reset)
	if q.uncountedConsumer || s.ratesOff {
		return max(since, s.watch.since)
	}
	return since
}

// timeToCompare is how much later an uncounted consumer's last completion can be proven. It shows only as a
// difference between publishes and depth, and those can differ in age at the start and at the end of a period.
func (s *scenario) timeToCompare(q *subject) seconds {
	if q.uncountedConsumer && !q.uncountedPublisher {
		return 2 * s.statisticsLag()
	}
	return 0
}

// lookBack is how much longer after a breach a rule can still report it. stalled reads the
// consumers' channels with the topology, and redelivery-loop counts over the last minute.
func lookBack(rule model.Rule) seconds {
	switch rule {
	case model.Stalled:
		return topologyPeriod
	case model.RedeliveryLoop:
		return minute
	}
	return 0
}

// periodKnown reports whether Thumper has seen that the consumer comes periodically.
// Until then, it looks the same as one that is gone.
func (q *subject) periodKnown() bool {
	return q.healthy.visitsToLearn > 0 && q.seen.visits >= q.healthy.visitsToLearn
}

// isPeriodicVisit reports whether work that is shown as done now cannot be that of a consumer that has just left.
func (s *scenario) isPeriodicVisit(q *subject) bool {
	return s.now > max(s.watch.since, q.facts.lastOtherConsumer)+s.reportingDelay()
}

// mayBePeriodic also counts a consumer that once stayed for only a short time, as a periodic drainer does.
func (q *subject) mayBePeriodic() bool { return q.healthy.visitsToLearn > 0 || q.facts.shortVisit }

// waitForVisit is how long the work has waited for a periodic consumer's next visit.
// max_wait limits that time, and max_processing only begins when the consumer takes the work.
func (s *scenario) waitForVisit(q *subject) seconds {
	if !q.mayBePeriodic() || !q.facts.waited {
		return 0
	}
	if q.uncountedConsumer { // a visit between two samples leaves no trace
		return s.tier.maxWait
	}
	return min(max(q.seen.taken-q.seen.stuck, 0), s.tier.maxWait)
}

// isNewDelivery reports whether Thumper can tell the messages that are held now from those
// that were completed before. At first, they may only be an older sample of the depths.
func (s *scenario) isNewDelivery(q *subject) bool {
	return q.seen.stuck >= q.facts.stuckSince && s.now-q.seen.stuck > s.reportingDelay()
}

// onlyBlindIsPossible reports whether the data cannot prove that a queue has completed nothing, so that `blind` must
// say so. An uncounted consumer that holds all the work looks like one that keeps up with an uncounted publisher.
func (s *scenario) onlyBlindIsPossible(q *subject) bool {
	return s.ratesOff || q.uncountedConsumer && q.seen.allHeld >= q.seen.stuck
}

// looksStuck reports whether only the depth shows a queue's progress, and has shown none for the limit.
// If neither client is counted, a queue that completes as many messages as it gets looks the same as a hung one.
// If only the publisher is, the last few completions cannot be told from the difference in age.
func (s *scenario) looksStuck(q *subject) bool {
	depthOnly := q.uncountedConsumer && q.uncountedPublisher
	return depthOnly && s.now-q.seen.noFall > s.tier.maxProcessing ||
		s.now-q.facts.stuckSince+s.timeToCompare(q) > s.tier.maxProcessing
}

// looksAbandoned reports whether the sweeps have shown no sign of a consumer for too long. Without
// counters, a visit between two samples leaves no trace if as many messages arrive as it takes.
func (s *scenario) looksAbandoned(q *subject) bool {
	limit := s.tier.holdFor
	if q.periodKnown() {
		limit += s.tier.maxWait
	}
	return (s.ratesOff || q.uncountedConsumer) && s.now-q.seen.noVisit >= limit
}
