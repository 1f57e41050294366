package truth

// watch is when Thumper could see the broker.
type watch struct {
	// lastSweep is the latest sweep that succeeded, or else the start of the process.
	lastSweep seconds
	// since is the first sweep after the latest gap or start. It is never until there has been one.
	since seconds
	// held is the latest sweep that had hung for longer than its period.
	held seconds
	// lastLimited is the latest time at which some limit could not be judged, or a request failed.
	lastLimited seconds
}

func (w *watch) start(now seconds) { w.lastSweep, w.since = now, never }

// seen is what the sweeps have shown of a queue. It comes from the simulated broker, not from Thumper.
type seen struct {
	// stuck and absent are the first sweeps that showed the current facts.stuckSince and facts.absentSince.
	stuck, absent seconds
	// taken is the first sweep since stuck at which a consumer had taken some of the work.
	taken seconds
	// allHeld is the latest sweep at which consumers held all the work.
	allHeld seconds
	// reset is the first sweep with numbers after the broker's latest start.
	reset seconds
	// visits counts the visits of a poller or a periodic drainer. visiting means that the latest sweep showed one.
	visits   int
	visiting bool
	// noFall is since when the depth has been above 0 and has not fallen.
	noFall seconds
	// noVisit is since when, in addition, no consumer has been shown.
	noVisit seconds
	// depths and counters are from the latest sweep, and overdue counts the sweeps since an alert was due.
	depths, counters sample
	overdue          int
	// grew means that a sweep has shown a higher depth than the one before it.
	grew bool
	// changes is that of the queue at changedAt, the latest sweep that found it changed.
	changes   int64
	changedAt seconds
}

func newSeen() seen {
	return seen{stuck: never, absent: never, taken: never, noFall: never, noVisit: never}
}

// recordSweep notes what a successful sweep has shown.
func (s *scenario) recordSweep() {
	w := &s.watch
	if w.since == never || s.now-w.lastSweep > staleAfter {
		w.since = s.now
	}
	w.lastSweep = s.now
	for _, q := range s.subjects {
		s.recordQueue(q)
	}
}

func (s *scenario) recordQueue(q *subject) {
	seen, depths, counters := &q.seen, q.statistics.depths.shown, q.statistics.counters.shown
	if s.plugin {
		counters = takeSample(&q.queue, s.now)
	}
	if !depths.known || !counters.known {
		seen.reset, seen.noFall, seen.depths, seen.counters = never, never, depths, counters
		return
	}
	if seen.reset == never || seen.reset < s.brokerStarted {
		seen.reset = s.now
	}
	sampled := min(depths.at, counters.at)
	firstShown(&seen.stuck, q.facts.stuckSince, sampled, s.now)
	firstShown(&seen.absent, q.facts.absentSince, sampled, s.now)
	firstShown(&seen.taken, q.facts.takenAt, sampled, s.now)
	if depths.ready == 0 && depths.unacked > 0 {
		seen.allHeld = s.now
	}
	seen.grew = seen.grew || seen.depths.known && depths.depth() > seen.depths.depth()
	fell := depths.depth() < seen.depths.depth()
	if fell {
		seen.noFall, seen.noVisit = never, never
	}
	track(&seen.noFall, depths.depth() > 0, s.now)
	track(&seen.noVisit, depths.ready > 0 && depths.consumers == 0, s.now)

	before, after := seen.counters.counters, counters.counters
	visiting := after.Gets > before.Gets || after.Completed() > before.Completed()
	if s.ratesOff {
		visiting = fell
	}
	previous := min(seen.depths.at, seen.counters.at)
	switch {
	case previous <= q.facts.lastOtherConsumer: // the queue no longer looked periodic
		seen.visits = 0
	case visiting && !seen.visiting && s.isPeriodicVisit(q):
		seen.visits++
	}
	seen.visiting, seen.depths, seen.counters = visiting, depths, counters
}

// firstShown keeps in *first the time of the first sweep whose sample is from after a condition began.
func firstShown(first *seconds, began, sampled, now seconds) {
	if *first < began {
		*first = never
	}
	track(first, sampled >= began, now)
}
