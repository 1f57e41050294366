package truth

// facts are what is true of a queue. Each time is never while its condition does not hold.
type facts struct {
	// stuckSince is since when there has been work, and nothing was completed.
	stuckSince seconds
	// takenAt is when a consumer first held some of that work, and waited means that it had no consumer before that.
	takenAt seconds
	waited  bool
	// failed means that deliveries have failed, and nothing was completed since.
	failed bool
	// absentSince is since when messages have been ready, with no consumer attached or holding one.
	// absences counts such times.
	absentSince seconds
	absences    int
	// lateSince is since when a message that was never delivered has been older than max_wait.
	lateSince seconds
	// attachedSince is when the consumer subscribed. served means that it has completed something
	// since then, and shortVisit that such a consumer once left within max_wait.
	attachedSince      seconds
	shortVisit, served bool
	// lastOtherConsumer is the latest time at which a faulty consumer was subscribed in place of the healthy one.
	lastOtherConsumer seconds
	// lastBreach is the latest time at which the queue broke its contract.
	lastBreach          seconds
	completed, rejected int64
}

func newFacts() facts {
	return facts{
		stuckSince: never, takenAt: never, absentSince: never, lateSince: never, attachedSince: never,
		lastBreach: -never,
	}
}

// track keeps in *since the time at which a condition began.
func track(since *seconds, holds bool, now seconds) {
	if holds {
		*since = min(*since, now)
	} else {
		*since = never
	}
}

func (s *scenario) updateFacts(q *subject) {
	f, now := &q.facts, s.now
	if q.completed != f.completed || q.depth() == 0 {
		f.served = f.served || q.completed != f.completed
		f.failed = f.failed && q.completed == f.completed
		f.completed, f.stuckSince, f.takenAt, f.waited = q.completed, never, never, false
	}
	track(&f.stuckSince, q.depth() > 0, now)
	f.failed = f.failed || q.current.failing && q.depth() > 0 || q.rejected != f.rejected
	f.rejected = q.rejected
	if q.unacked.count > 0 && s.isNewDelivery(q) {
		f.takenAt = min(f.takenAt, now)
	}
	f.waited = f.waited || f.takenAt == never && q.unacked.count == 0 && q.ready() > 0
	if !q.channel.subscribed {
		f.shortVisit = f.shortVisit || f.served && f.attachedSince != never && now-f.attachedSince <= s.tier.maxWait
		f.served = false
	}
	track(&f.attachedSince, q.channel.subscribed, now)
	track(&f.absentSince, q.ready() > 0 && !q.channel.subscribed && q.unacked.count == 0, now)
	track(&f.lateSince, q.fresh.age(now) > s.tier.maxWait, now)
	if f.absentSince == now {
		f.absences++
	}
	if q.current.faulty && q.channel.subscribed {
		f.lastOtherConsumer = now
	}
	if s.breaksContract(q) {
		f.lastBreach = now
	}
}

// breaksContract reports whether a message waits or is held for too long, nothing is completed for too long,
// deliveries fail, or the consumers have been away for `for`.
func (s *scenario) breaksContract(q *subject) bool {
	f, now := &q.facts, s.now
	mayBeAway := !q.current.faulty && q.periodKnown()
	return f.lateSince != never || q.requeued.age(now) > s.tier.maxWait ||
		now-f.stuckSince > s.tier.maxProcessing ||
		q.heldFor() > s.tier.maxProcessing ||
		f.failed ||
		now-f.absentSince >= s.tier.holdFor && !mayBeAway
}
