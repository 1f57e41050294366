package truth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// exactAfter is how long a queue must rest before its count must be exact. It includes the time to the next sweep.
// The management API shows a change up to 10 s late, and the plugin 5 s.
func (s *scenario) exactAfter() seconds {
	if s.plugin {
		return 20
	}
	return 30
}

// newLossScenario is about queues that lose messages or dead-letter them. It checks only properties 5 and 6.
func newLossScenario(seed uint64) *scenario {
	r := newRandom(seed)
	s := &scenario{seed: seed, random: r, tier: critical, brokerStarted: longAgo, totals: model.NodeTotals{}}
	s.statsInterval, s.plugin, s.restAt = defaultStatsInterval, r.oneIn(2), r.between(4*minute, 8*minute)
	if r.oneIn(10) {
		s.statsInterval = pick[seconds](r, 15, 30)
	}
	s.log("statistics every %ds, plugin: %t, publishers stop at %s", s.statsInterval, s.plugin, s.restAt)
	for _, name := range []string{"critical.a", "critical.b"}[:pick(r, 1, 1, 2)] {
		s.subjects = append(s.subjects, s.newLossySubject(name))
	}
	if r.oneIn(3) {
		s.addDLQ()
	}
	for range pick(r, 0, 0, 0, 1, 2) {
		s.outages = append(s.outages, randomOutages(r, s.tier)...)
	}
	for _, q := range s.subjects {
		if s.plugin { // it shows a depth as soon as the queue has reported it
			q.statistics.depths.delay = 1
		} else if len(s.outages) == 0 {
			q.onClose = func() { s.missLastCounts(q) }
		}
	}
	return s
}

func (s *scenario) newLossySubject(name string) *subject {
	r, q := s.random, s.emptySubject(name)
	w := pick(r, slices.Concat(subscribedWorkloads, periodicWorkloads, lossyWorkloads, lossyWorkloads)...)(r, s.tier)
	q.publisher, q.healthy, q.phases = w.publisher, w.consumer, []phase{{0, w.consumer}}
	if !r.oneIn(4) { // otherwise the queue is busy when Thumper starts
		q.publisher.first += 2 * thumperStart
	}
	if r.oneIn(3) {
		from := r.between(0, s.restAt)
		q.phases = append(q.phases, phase{from, pick(r, faults...)(r)}, phase{from + r.between(5, 2*minute), q.healthy})
	}
	q.uncountedPublisher, q.transient = r.oneIn(12), r.oneIn(4)
	q.uncountedConsumer = r.oneIn(12) && !strings.Contains(q.healthy.kind, "poller") // AMQP 1.0 has no basic.get
	q.arguments = &model.Settings{}
	if r.oneIn(3) {
		q.ttl = pick[seconds](r, 2, 20, 60)
		q.arguments.MessageTTL = model.Some(q.ttl.duration().Milliseconds())
	}
	if r.oneIn(3) {
		q.maxLength, q.rejectPublish = pick[int64](r, 10, 100), r.oneIn(3)
		q.arguments.MaxLength = model.Some(q.maxLength)
	}
	if q.rejectPublish {
		q.arguments.Overflow = "reject-publish"
	}
	for range pick(r, 0, 0, 1, 2) {
		q.purges = append(q.purges, r.between(2*thumperStart, s.restAt+minute))
	}
	s.log("%s: %s; TTL %ds, length limit %d, reject-publish: %t, transient: %t, AMQP 1.0 publisher: %t, consumer: %t",
		name, q.publisher, q.ttl, q.maxLength, q.rejectPublish, q.transient, q.uncountedPublisher, q.uncountedConsumer)
	return q
}

// missLastCounts makes the management API miss what a channel did just before it closed, ten times as often as
// a real one does. If that is a consumer's whole visit, it looks like a purge until it is known to be periodic.
func (s *scenario) missLastCounts(q *subject) {
	if s.now > q.publisher.first+3*minute && s.now > thumperStart+3*minute && s.random.oneIn(5) {
		s.log("%s: the last counts of a closed channel are missed", q.name)
		counted := q.statistics.withoutLastDeliveries(q.counters)
		q.counters, q.missed = counted, q.missed+q.counters.Completed()-counted.Completed()
	}
}

// addDLQ gives all queues one dead-letter queue.
func (s *scenario) addDLQ() {
	dlq := s.emptySubject("critical.dlq")
	dlq.uncountedPublisher, dlq.phases = true, []phase{{0, gone(s.random)}}
	if s.random.oneIn(4) {
		dlq.phases[0].consumer = worker("listener", 10, fastRate, 1)
	}
	for _, q := range s.subjects {
		q.dlq = &dlq.queue
		q.arguments.DeadLetterExchange, q.arguments.DeadLetterRoutingKey = model.Some(""), model.Some(dlq.name)
	}
	s.subjects = append(s.subjects, dlq)
}

var lossyWorkloads = []func(random, tier) workload{rejectsSome, tooSlow, largeBursts}

func rejectsSome(r random, _ tier) workload {
	prefetch, oneIn, handled := anyPrefetch(r), pick[int64](r, 2, 10, 100), int64(0)
	act := func(q *queue, _ seconds) {
		q.subscribe(prefetch, false)
		for i := 0; i < fastRate && q.unacked.count > 0; i++ {
			handled++
			if handled%oneIn == 0 {
				q.reject(1)
			} else {
				q.ack(1)
			}
		}
	}
	detail := fmt.Sprintf("prefetch %d, rejects one in %d", prefetch, oneIn)
	return workload{steadyPublisher(r), consumer{kind: "rejects some", detail: detail, act: act, rejects: true}}
}

func tooSlow(r random, _ tier) workload {
	rate := pick[int64](r, 1, 5)
	return workload{publisher{count: 2 * rate, period: 1}, worker("too slow", anyPrefetch(r), rate, 1)}
}

func largeBursts(r random, _ tier) workload {
	p := publisher{count: pick[int64](r, 50, 600), period: r.between(5, 2*minute)}
	return workload{p, worker("large bursts", anyPrefetch(r), pick[int64](r, 5, fastRate, 1000), 1)}
}

// checkLosses checks properties 5 and 6.
func (s *scenario) checkLosses() {
	if s.watch.lastSweep != s.now || s.watch.since == never {
		return
	}
	report := s.thumper.loop.Report()
	s.checkDeadLetters(report)
	for _, q := range s.subjects {
		state := report.Queue(q.id())
		if state == nil {
			continue
		}
		account, lost := state.Account, q.lostInAll()
		// Missed counts never cause a loss, but they can add to one.
		missed := q.missed*min(lost, 1) + q.completedUnseen
		s.expect(noFalseLoss, account.Lost() <= lost+missed, func() string { return "too many are lost: " + s.describe(q) })
		s.expect(lossIsExact, account.DeadLettered <= q.deadLettered+q.hiddenPurges()+q.missed, func() string {
			return "too many are dead-lettered: " + s.describe(q)
		})
		if account.Losses != nil {
			for _, cause := range model.LossCauses {
				most := q.lost[cause] + q.hiddenPurges() + missed + q.removedAfterRequeue
				fits := cause == model.LostByUnknown || account.Losses.Totals[cause] <= most
				s.expect(lossIsExact, fits, func() string { return "too many are " + string(cause) + ": " + s.describe(q) })
			}
		}
		if s.canBeExact(q) {
			exact := account.Lost() == lost || q.dlq != nil && q.hiddenPurges() > 0
			s.expect(lossIsExact, exact, func() string { return "some are not counted: " + s.describe(q) })
		}
	}
}

// hiddenPurges counts the messages that were purged from a queue which drops or refuses others, or whose DLQ
// gets other messages. The numbers of such a queue can look the same without the purge.
func (q *queue) hiddenPurges() int64 {
	if q.ttl == 0 && q.maxLength == 0 && (q.dlq == nil || q.dlq.depth()+q.dlq.completed == 0) {
		return 0
	}
	return q.lost[model.LostByPurge]
}

func (q *queue) lostInAll() (sum int64) {
	for _, n := range q.lost {
		sum += n
	}
	return sum
}

// canBeExact reports whether the counters have covered all the queue's traffic, and it has rested for long enough.
func (s *scenario) canBeExact(q *subject) bool {
	if q.changes != q.seen.changes {
		q.seen.changes, q.seen.changedAt = q.changes, s.now
	}
	anyUncounted := slices.ContainsFunc(s.subjects, func(q *subject) bool { return q.uncountedConsumer })
	// The management API can miss the last counts of a channel that closes. A refused publish hides a removal.
	comesAndGoes := func(q *subject) bool { return q.channel.id > 0 || q.counters.Gets > 0 }
	counted := !anyUncounted && !q.uncountedPublisher && (s.plugin || !slices.ContainsFunc(s.subjects, comesAndGoes))
	refuses := q.rejectPublish && q.lost[model.LostByExpiry]+q.lost[model.LostByPurge]+q.ready() > 0
	watched := len(s.outages) == 0 && min(q.firstRemoval, q.publisher.first) > thumperStart+minute/2
	return s.restAt != 0 && counted && watched && !refuses && s.statsInterval == defaultStatsInterval &&
		s.now-q.seen.changedAt >= s.exactAfter()
}
