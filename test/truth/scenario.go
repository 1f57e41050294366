package truth

import (
	"fmt"
	"slices"

	"github.com/thumper/thumper/model"
)

const (
	minute seconds = 60
	// thumperStart is when Thumper first starts. The clients have run for that long already.
	thumperStart = minute
	longAgo      = -24 * 60 * minute
)

// tier has the default limits of a tier, as docs/contracts.md gives them.
type tier struct {
	name                            string
	maxWait, maxProcessing, holdFor seconds
	// length is the length of a scenario. It has room for a fault, its alert and its recovery.
	length seconds
}

var (
	critical = tier{name: "critical", maxWait: minute, maxProcessing: minute, holdFor: 30, length: 12 * minute}
	standard = tier{
		name: "standard", maxWait: 10 * minute, maxProcessing: 10 * minute, holdFor: 2 * minute, length: 40 * minute,
	}
)

// phase is a consumer's behaviour from some time on.
type phase struct {
	from seconds
	consumer
}

// subject is one queue with its clients, its statistics and what is true of it.
type subject struct {
	name string
	queue
	publisher publisher
	// healthy is the consumer when there is no fault, and current the one that runs now.
	healthy, current consumer
	// phases are those that have not begun.
	phases     []phase
	statistics statistics
	facts      facts
	seen       seen
	arguments  *model.Settings
	// purges are the times at which somebody purges it.
	purges []seconds
	// missed counts the completions that the management API has missed.
	missed int64
}

// scenario is one run of the simulator.
type scenario struct {
	seed     uint64
	random   random
	tier     tier
	subjects []*subject
	outages  []outage
	// statsInterval is the broker's collect_statistics_interval.
	statsInterval    seconds
	ratesOff, probed bool
	// plugin means that the numbers are those of the Prometheus plugin.
	plugin bool
	totals model.NodeTotals
	// restAt is when the clients stop publishing. It is 0 unless the scenario is about losses.
	restAt seconds

	now seconds
	// active are the outages of this second.
	active outageSet
	// brokerStarted is when the broker last started, and clientsBack when its clients connect again.
	brokerStarted, clientsBack seconds
	thumper                    thumper
	watch                      watch
	result                     result
	// verbose adds every sweep to the timeline.
	verbose bool
}

// newScenario makes every third seed a scenario about losses.
func newScenario(seed uint64) *scenario {
	if seed%3 == 0 {
		return newLossScenario(seed)
	}
	r := newRandom(seed)
	s := &scenario{seed: seed, random: r, tier: pick(r, critical, critical, standard), brokerStarted: longAgo}
	s.totals = model.NodeTotals{}
	s.statsInterval, s.ratesOff, s.probed = defaultStatsInterval, r.oneIn(15), s.tier == critical && r.oneIn(3)
	if r.oneIn(8) {
		s.statsInterval = pick[seconds](r, 15, 30, 60)
	}
	s.log("%s tier, statistics every %ds, rates off: %t, probes: %t", s.tier.name, s.statsInterval, s.ratesOff, s.probed)
	for _, name := range []string{"a", "b"}[:pick(r, 1, 1, 2)] {
		s.subjects = append(s.subjects, s.newSubject(s.tier.name+"."+name))
	}
	for range pick(r, 0, 0, 1, 1, 2, 3) {
		s.outages = append(s.outages, randomOutages(r, s.tier)...)
	}
	return s
}

// emptySubject is a queue without clients or settings.
func (s *scenario) emptySubject(name string) *subject {
	q := &subject{name: name, statistics: newStatistics(s.random, s.statsInterval), facts: newFacts(), seen: newSeen()}
	q.arguments, q.lost, q.totals = noArguments, map[model.LossCause]int64{}, s.totals
	q.firstRemoval = never
	return q
}

func (s *scenario) newSubject(name string) *subject {
	r, q := s.random, s.emptySubject(name)
	workloads := slices.Concat(subscribedWorkloads, periodicWorkloads)
	if r.oneIn(6) {
		workloads = subscribedWorkloads
		q.uncountedConsumer = !r.oneIn(3)
		q.uncountedPublisher = !q.uncountedConsumer || r.oneIn(2)
		s.log("%s: AMQP 1.0 publisher: %t, AMQP 1.0 consumer: %t", name, q.uncountedPublisher, q.uncountedConsumer)
	}
	w := pick(r, workloads...)(r, s.tier)
	q.publisher, q.healthy, q.phases = w.publisher, w.consumer, []phase{{0, w.consumer}}
	s.log("%s: %s", name, q.publisher)
	if r.oneIn(3) {
		return q
	}
	from, alertTime := r.between(0, s.tier.length/3), s.tier.maxProcessing+s.tier.holdFor
	for range pick(r, 1, 1, 2, 3) {
		fault := pick(r, faults...)(r)
		if fault.rejects && (q.uncountedConsumer || s.ratesOff) { // without counters, a reject looks the same as an ack
			fault = hang(r)
		}
		q.phases = append(q.phases, phase{from, fault})
		from += r.between(alertTime/6, pick(r, alertTime, 3*alertTime))
		if r.oneIn(6) {
			q.phases = append(q.phases, phase{from, q.healthy})
			from += r.between(1, alertTime)
		}
	}
	q.phases = append(q.phases, phase{from, q.healthy})
	return q
}

// run plays the scenario, one second at a time.
func (s *scenario) run(c configs) result {
	s.thumper.config = c.of(s)
	for ; s.now < s.tier.length; s.now++ {
		s.updateOutages()
		for _, q := range s.subjects {
			s.stepQueue(q)
		}
		if s.now >= thumperStart {
			s.stepThumper()
		}
	}
	return s.result
}

func (s *scenario) updateOutages() {
	before := s.active
	s.active = 0
	for _, o := range s.outages {
		if o.from == s.now {
			s.log("%s for %ds", o.kind, o.until-o.from)
		}
		if o.from <= s.now && s.now < o.until {
			s.active |= 1 << o.kind
		}
	}
	if before.has(brokerStopped) && !s.active.has(brokerStopped) {
		s.brokerStarted, s.clientsBack = s.now, s.now+s.random.between(0, 10)
		for _, q := range s.subjects {
			q.statistics.restart(s.random, s.now)
		}
	}
}

func (s *scenario) stepQueue(q *subject) {
	q.now = s.now
	switch {
	case s.active.has(brokerStopped):
		if q.transient && q.seen.depths.consumers == 0 {
			q.completedUnseen += max(q.counters.Completed()-q.seen.counters.counters.Completed(), 0)
		}
		q.restart()
	case s.active.has(brokerFrozen):
	default:
		if s.now >= s.clientsBack {
			s.stepClients(q)
		}
		q.statistics.step(&q.queue, s.now)
	}
	s.updateFacts(q)
}

func (s *scenario) stepClients(q *subject) {
	for len(q.phases) > 0 && q.phases[0].from <= s.now {
		q.current, q.phases = q.phases[0].consumer, q.phases[1:]
		if !q.current.keepsChannel {
			q.disconnect()
		}
		s.log("%s: %s (%s)", q.name, q.current.kind, q.current.detail)
	}
	q.current.act(&q.queue, s.now)
	if s.restAt == 0 || s.now < s.restAt {
		q.publisher.act(&q.queue, s.now)
	}
	q.expire()
	if slices.Contains(q.purges, s.now) {
		s.log("%s: %d are purged", q.name, q.ready())
		q.purge()
	}
}

func (s *scenario) log(format string, args ...any) {
	s.result.timeline = append(s.result.timeline, s.now.String()+" "+fmt.Sprintf(format, args...))
}

func (t seconds) String() string { return fmt.Sprintf("%02d:%02d", int(t/minute), int(t%minute)) }
