package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// command runs a thumper dlq command on the DLQ. If work lets no time pass, no sweep sees the lock.
func (s *sim) command(work func()) {
	marker := topology.ReadMarker(s.dlq.ID.Name, fmt.Sprint(s.now.Unix()))
	s.dlq.read = model.DLQRead{Running: true, Markers: []string{marker}}
	s.dlq.consumers++
	work()
	s.dlq.consumers--
	s.dlq.read.Running = false
}

// copyToTail is how a command reads a quorum queue.
func (q *simQueue) copyToTail(n int64) {
	n = q.deliver(n)
	q.publish(n)
	q.ack(n)
}

func (q *simQueue) requeue() { q.ready, q.unacked = q.ready+q.unacked, 0 }

// readSim is a sim with a quorum DLQ and one of the ways to watch it.
type readSim struct {
	*sim
	probes, tap bool
}

// forEachSetup runs a test with late depths, late counters and slow sweeps, with and without probes and a tap.
func forEachSetup(t *testing.T, test func(s readSim)) {
	for _, lags := range [][2]int{{0, 0}, {9, 0}, {0, 9}} {
		for _, period := range []time.Duration{sweepPeriod, 30 * time.Second} {
			for _, keys := range []string{"", "tier: critical", "tap: true"} {
				t.Run(fmt.Sprint(lags, period, keys), func(t *testing.T) {
					s := readSim{sim: newSim(t, keys), probes: keys == "tier: critical", tap: keys == "tap: true"}
					s.dlq.Type, s.dlq.depthLag, s.dlq.countersLag, s.period = model.Quorum, lags[0], lags[1], period
					s.pass(time.Minute)
					test(s)
				})
			}
		}
	}
}

// pass is run, with probes if the setup has them.
func (s readSim) pass(d time.Duration, each ...func()) {
	s.run(d, func() {
		if s.probes {
			probe := model.Probe{Queue: s.dlq.ID, Ready: s.dlq.ready, Consumers: s.dlq.consumers}
			s.observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: []model.Probe{probe}})
		}
		for _, step := range each {
			step()
		}
	})
}

func (s readSim) arrive(n int64) {
	s.dlq.ready += n
	if s.tap {
		s.tapped(model.Deaths{Source: "orders", Reason: "rejected", Count: n})
	}
}

// alert adds dead letters, and returns the finding as soon as it fires.
func (s readSim) alert(n int64) model.TrackedFinding {
	s.arrive(n)
	for s.pass(time.Second); len(s.findings(model.DeadLetters)) == 0; {
		s.pass(time.Second)
	}
	return s.fires(model.DeadLetters)
}

func (s *sim) dlqConsumers() model.Count {
	for _, q := range s.loop.Report().Queues {
		if q.Profile.ID == s.dlq.ID {
			return q.Stats.Consumers
		}
	}
	return model.Count{}
}

// unchanged returns a check that the count and the last arrival stay the same, and that no consumer shows.
func (s readSim) unchanged(want model.TrackedFinding) func() {
	return func() {
		got := s.fires(model.DeadLetters)
		hasConsumer := strings.Contains(got.Summary, "consumer") || s.dlqConsumers().Value > 0
		if got.Value != want.Value || !got.LastArrival.Equal(want.LastArrival) || hasConsumer {
			s.Fatalf("got %q, last arrival %v, %d consumers; want %q, %v, none",
				got.Summary, got.LastArrival, s.dlqConsumers().Value, want.Summary, want.LastArrival)
		}
	}
}

func TestInspectingJustAfterTheAlertChangesNothing(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		check := s.unchanged(s.alert(5))
		for range 3 {
			s.command(func() { s.dlq.copyToTail(5) })
			s.pass(2*time.Second, check)
		}
		s.pass(2*time.Minute, check)
		s.command(func() { s.dlq.copyToTail(5) })
		s.pass(6*time.Minute, check)
	})
}

func TestLongOrKilledReadsAreNoArrivals(t *testing.T) {
	reads := map[string]func(s readSim, check func()){
		"copying for minutes": func(s readSim, check func()) {
			s.pass(4*time.Minute, func() { s.dlq.copyToTail(50) }, check)
		},
		"copies double the depth": func(s readSim, check func()) {
			s.dlq.publish(s.dlq.deliver(300))
			s.pass(time.Minute, check)
			s.dlq.ack(300)
		},
		"holding, and then killed": func(s readSim, check func()) {
			s.dlq.deliver(300)
			s.pass(time.Minute, check)
			s.dlq.requeue()
		},
	}
	for name, read := range reads {
		t.Run(name, func(t *testing.T) {
			forEachSetup(t, func(s readSim) {
				s.alert(300)
				s.pass(time.Minute)
				check := s.unchanged(s.fires(model.DeadLetters, "300 dead letters in"))
				s.command(func() {
					s.pass(s.period, check)
					read(s, check)
				})
				s.pass(6*time.Minute, check)
			})
		})
	}
}

func TestDuplicatesOfAKilledRunAreNoArrivals(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.alert(5)
		s.pass(time.Minute)
		arrived := s.fires(model.DeadLetters).LastArrival
		s.command(func() {
			s.dlq.publish(s.dlq.deliver(5))
			s.pass(s.period)
			s.dlq.requeue()
		})
		s.pass(2 * time.Minute)
		f := s.fires(model.DeadLetters, "10 dead letters in")
		if !f.LastArrival.Equal(arrived) {
			s.Errorf("the last arrival moved from %v to %v", arrived, f.LastArrival)
		}
	})
}

func TestPartialReplayLowersTheCountAndAFullOneResolves(t *testing.T) {
	for _, queueType := range []model.QueueType{model.Classic, model.Quorum} {
		forEachSetup(t, func(s readSim) {
			s.dlq.Type = queueType
			arrived := s.alert(300).LastArrival
			s.command(func() { s.pass(20*time.Second, func() { s.dlq.work(5) }) })
			s.pass(time.Minute)
			f := s.fires(model.DeadLetters)
			// A tap reports all that it saw in the last 5 minutes.
			if !s.tap && f.Summary != "200 dead letters in orders.dlq" || !f.LastArrival.Equal(arrived) {
				s.Errorf("got %q, and the last arrival moved by %v", f.Summary, f.LastArrival.Sub(arrived))
			}
			s.command(func() { s.dlq.work(200) })
			s.pass(150 * time.Second)
			s.pass(6*time.Minute, func() { s.clear(model.DeadLetters) })
		})
	}
}

func TestRestartDuringOrAfterAReadCountsNoArrival(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.alert(3000)
		s.pass(time.Minute)
		check := s.unchanged(s.fires(model.DeadLetters))
		copying := func() { s.dlq.copyToTail(50) }
		s.command(func() {
			s.pass(time.Minute, copying)
			s.restart()
			s.pass(time.Minute, copying)
		})
		s.pass(time.Minute, check)
		s.command(func() { s.dlq.copyToTail(3000) })
		s.restart()
		s.pass(time.Second)
		s.pass(6*time.Minute, check)
	})
}

func TestDeadLettersThatArriveDuringOrAfterAReadCount(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.alert(5)
		expectArrival := func(summary string) {
			s.Helper()
			arrived := s.now
			s.pass(75 * time.Second)
			f := s.fires(model.DeadLetters, summary)
			if f.LastArrival.Before(arrived) {
				s.Errorf("%s: the last arrival is %v too early", summary, arrived.Sub(f.LastArrival))
			}
		}
		s.command(func() {
			s.dlq.copyToTail(5)
			s.pass(time.Minute)
			s.arrive(2)
			expectArrival("7 dead letters in")
		})
		s.arrive(1)
		expectArrival("8 dead letters in")
		s.command(func() { s.dlq.work(8) })
		s.arrive(1)
		expectArrival("dead letter")
	})
}

func TestFailuresThatAnApplicationPublishesDuringAReadCount(t *testing.T) {
	s := newSim(t, "")
	s.dlq.Type = model.Quorum
	s.run(time.Minute)
	s.dlq.publish(5)
	s.run(time.Minute)
	started := s.now
	s.command(func() { s.dlq.copyToTail(5) })
	s.dlq.publish(2)
	s.run(time.Minute)
	if s.fires(model.DeadLetters, "7 dead letters in").LastArrival.Before(started) {
		t.Error("the last arrival did not move")
	}
}

func TestListenerIsReportedDuringAndAfterARead(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.dlq.consumers = 1
		s.pass(time.Minute)
		s.command(func() {
			s.arrive(4)
			s.dlq.work(4)
			s.pass(2 * time.Minute)
			s.fires(model.DeadLetters, "4 dead letters reached", "a consumer is taking them")
			if !s.dlqConsumers().Is(1) {
				s.Errorf("the DLQ has %v consumers, want the user's one", s.dlqConsumers())
			}
		})
	})
	forEachSetup(t, func(s readSim) {
		s.alert(5)
		s.command(func() { s.dlq.copyToTail(5) })
		s.dlq.consumers = 1
		s.arrive(4)
		s.dlq.work(9)
		s.pass(2 * time.Minute)
		s.fires(model.DeadLetters, "9 dead letters reached", "a consumer is taking them")
	})
}

func TestMessagesThatACommandHoldsAreNotUnackedButAConsumersAre(t *testing.T) {
	s := newSim(t, "max_unacked: 10")
	s.orders.consumers, s.orders.ready = 0, 300
	s.run(10 * time.Second)
	s.orders.read.Running, s.orders.consumers = true, 1
	s.orders.deliver(300)
	s.run(10*time.Minute, func() {
		s.clear(model.Unacked)
		s.clear(model.Stalled)
	})
	s.orders.read.Running = false
	s.run(10 * time.Minute)
	s.fires(model.Unacked)
}
