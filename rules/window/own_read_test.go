package window_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

// copyToTail is how a command reads a quorum queue.
func copyToTail(q *sim.Queue, n int64) {
	n = q.Deliver(n)
	q.Publish(n)
	q.Ack(n)
}

func requeue(q *sim.Queue) { q.Ready, q.Unacked = q.Ready+q.Unacked, 0 }

// readSim is a cluster with a quorum DLQ and one of the ways to watch it.
type readSim struct {
	*sim.Cluster
	probes, tap bool
}

// forEachSetup runs a test with late depths, late counters and slow sweeps, with and without probes and a tap.
func forEachSetup(t *testing.T, test func(s readSim)) {
	for _, lags := range [][2]int{{0, 0}, {9, 0}, {0, 9}} {
		for _, period := range []time.Duration{sim.SweepPeriod, 30 * time.Second} {
			for _, keys := range []string{"", "tier: critical", "tap: true"} {
				t.Run(fmt.Sprint(lags, period, keys), func(t *testing.T) {
					s := readSim{Cluster: sim.New(t, keys), probes: keys == "tier: critical", tap: keys == "tap: true"}
					s.DLQ.Type, s.DLQ.DepthLag, s.DLQ.CountersLag, s.Period = model.Quorum, lags[0], lags[1], period
					s.pass(time.Minute)
					test(s)
				})
			}
		}
	}
}

// pass is RunFor, with probes if the setup has them.
func (s readSim) pass(d time.Duration, each ...func()) {
	s.RunFor(d, func() {
		if s.probes {
			probe := model.Probe{Queue: s.DLQ.ID, Ready: s.DLQ.Ready, Consumers: s.DLQ.Consumers}
			s.Observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: []model.Probe{probe}})
		}
		for _, step := range each {
			step()
		}
	})
}

func (s readSim) arrive(n int64) {
	s.DLQ.Ready += n
	if s.tap {
		s.Tap(model.Deaths{Source: "orders", Reason: "rejected", Count: n})
	}
}

func (s readSim) setUserConsumers(n int) {
	s.DLQ.Consumers += int64(n - len(s.Clients.Consumers))
	s.Clients.Consumers = slices.Repeat([]model.Consumer{{Queue: s.DLQ.ID}}, n)
}

// alert adds dead letters, and returns the finding as soon as it fires.
func (s readSim) alert(n int64) model.TrackedFinding {
	s.arrive(n)
	for s.pass(time.Second); len(s.Findings(model.DeadLetters)) == 0; {
		s.pass(time.Second)
	}
	return s.ExpectFiring(model.DeadLetters)
}

func dlqConsumers(s *sim.Cluster) model.Count {
	for _, q := range s.Loop.Report().Queues {
		if q.Profile.ID == s.DLQ.ID {
			return q.Stats.Consumers
		}
	}
	return model.Count{}
}

// unchanged returns a check that the count and the last arrival stay the same, and that no consumer shows.
func (s readSim) unchanged(want model.TrackedFinding) func() {
	return func() {
		got := s.ExpectFiring(model.DeadLetters)
		hasConsumer := strings.Contains(got.Summary, "consumer") || dlqConsumers(s.Cluster).Value > 0
		if got.Value != want.Value || !got.LastArrival.Equal(want.LastArrival) || hasConsumer {
			s.Fatalf("got %q, last arrival %v, %d consumers; want %q, %v, none",
				got.Summary, got.LastArrival, dlqConsumers(s.Cluster).Value, want.Summary, want.LastArrival)
		}
	}
}

func TestInspectingJustAfterTheAlertChangesNothing(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		check := s.unchanged(s.alert(5))
		for range 3 {
			s.DLQCommand(func() { copyToTail(s.DLQ, 5) })
			s.pass(2*time.Second, check)
		}
		s.pass(2*time.Minute, check)
		s.DLQCommand(func() { copyToTail(s.DLQ, 5) })
		s.pass(6*time.Minute, check)
	})
}

func TestLongOrKilledReadsAreNotArrivals(t *testing.T) {
	reads := map[string]func(s readSim, check func()){
		"copying for minutes": func(s readSim, check func()) {
			s.pass(4*time.Minute, func() { copyToTail(s.DLQ, 50) }, check)
		},
		"copies double the depth": func(s readSim, check func()) {
			s.DLQ.Publish(s.DLQ.Deliver(300))
			s.pass(time.Minute, check)
			s.DLQ.Ack(300)
		},
		"holding, and then killed": func(s readSim, check func()) {
			s.DLQ.Deliver(300)
			s.pass(time.Minute, check)
			requeue(s.DLQ)
		},
	}
	for name, read := range reads {
		t.Run(name, func(t *testing.T) {
			forEachSetup(t, func(s readSim) {
				s.alert(300)
				s.pass(time.Minute)
				check := s.unchanged(s.ExpectFiring(model.DeadLetters, "300 dead letters in"))
				s.DLQCommand(func() {
					s.pass(s.Period, check)
					read(s, check)
				})
				s.pass(6*time.Minute, check)
			})
		})
	}
}

func TestDuplicatesOfAKilledRunAreNotArrivals(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.alert(5)
		s.pass(time.Minute)
		arrived := s.ExpectFiring(model.DeadLetters).LastArrival
		s.DLQCommand(func() {
			s.DLQ.Publish(s.DLQ.Deliver(5))
			s.pass(s.Period)
			requeue(s.DLQ)
		})
		s.pass(2 * time.Minute)
		f := s.ExpectFiring(model.DeadLetters, "10 dead letters in")
		if !f.LastArrival.Equal(arrived) {
			s.Errorf("the last arrival moved from %v to %v", arrived, f.LastArrival)
		}
	})
}

func TestPartialReplayLowersTheCountAndAFullOneResolves(t *testing.T) {
	for _, queueType := range []model.QueueType{model.Classic, model.Quorum} {
		forEachSetup(t, func(s readSim) {
			s.DLQ.Type = queueType
			arrived := s.alert(300).LastArrival
			s.DLQCommand(func() { s.pass(20*time.Second, func() { s.DLQ.Work(5) }) })
			s.pass(time.Minute)
			f := s.ExpectFiring(model.DeadLetters)
			// A tap reports all that it saw in the last 5 minutes.
			if !s.tap && f.Summary != "200 dead letters in orders.dlq" || !f.LastArrival.Equal(arrived) {
				s.Errorf("got %q, and the last arrival moved by %v", f.Summary, f.LastArrival.Sub(arrived))
			}
			s.DLQCommand(func() { s.DLQ.Work(200) })
			s.pass(150 * time.Second)
			s.pass(6*time.Minute, func() { s.ExpectNoFinding(model.DeadLetters) })
		})
	}
}

func TestRestartDuringOrAfterAReadCountsNoArrival(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.alert(3000)
		s.pass(time.Minute)
		check := s.unchanged(s.ExpectFiring(model.DeadLetters))
		copying := func() { copyToTail(s.DLQ, 50) }
		s.DLQCommand(func() {
			s.pass(time.Minute, copying)
			s.Restart()
			s.pass(time.Minute, copying)
		})
		s.pass(time.Minute, check)
		s.DLQCommand(func() { copyToTail(s.DLQ, 3000) })
		s.Restart()
		s.pass(time.Second)
		s.pass(6*time.Minute, check)
	})
}

func TestDeadLettersThatArriveDuringOrAfterAReadCount(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.alert(5)
		expectArrival := func(summary string) {
			s.Helper()
			arrived := s.Now
			s.pass(75 * time.Second)
			f := s.ExpectFiring(model.DeadLetters, summary)
			if f.LastArrival.Before(arrived) {
				s.Errorf("%s: the last arrival is %v too early", summary, arrived.Sub(f.LastArrival))
			}
		}
		s.DLQCommand(func() {
			copyToTail(s.DLQ, 5)
			s.pass(time.Minute)
			s.arrive(2)
			expectArrival("7 dead letters in")
		})
		s.arrive(1)
		expectArrival("8 dead letters in")
		s.DLQCommand(func() { s.DLQ.Work(8) })
		s.arrive(1)
		expectArrival("dead letter")
	})
}

func TestFailuresThatAnApplicationPublishesDuringAReadCount(t *testing.T) {
	s := sim.New(t, "")
	s.DLQ.Type = model.Quorum
	s.RunFor(time.Minute)
	s.DLQ.Publish(5)
	s.RunFor(time.Minute)
	started := s.Now
	s.DLQCommand(func() { copyToTail(s.DLQ, 5) })
	s.DLQ.Publish(2)
	s.RunFor(time.Minute)
	if s.ExpectFiring(model.DeadLetters, "7 dead letters in").LastArrival.Before(started) {
		t.Error("the last arrival did not move")
	}
}

func TestUsersConsumerIsReportedDuringAndAfterARead(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.setUserConsumers(1)
		s.pass(time.Minute)
		s.DLQCommand(func() {
			s.arrive(4)
			s.DLQ.Work(4)
			s.pass(2 * time.Minute)
			s.ExpectFiring(model.DeadLetters, "4 dead letters reached", "a consumer is taking them")
			if !dlqConsumers(s.Cluster).Is(1) {
				s.Errorf("the DLQ has %v consumers, want the user's one", dlqConsumers(s.Cluster))
			}
		})
	})
	forEachSetup(t, func(s readSim) {
		s.alert(5)
		s.DLQCommand(func() { copyToTail(s.DLQ, 5) })
		s.setUserConsumers(1)
		s.arrive(4)
		s.DLQ.Work(9)
		s.pass(2 * time.Minute)
		s.ExpectFiring(model.DeadLetters, "9 dead letters reached", "a consumer is taking them")
	})
}

func TestMessagesThatACommandHoldsAreNotUnackedButAConsumersAre(t *testing.T) {
	s := sim.New(t, "max_unacked: 10")
	s.Orders.Consumers, s.Orders.Ready = 0, 300
	s.RunFor(10 * time.Second)
	s.Orders.Read.Running, s.Orders.Consumers = true, 1
	s.Orders.Deliver(300)
	s.RunFor(10*time.Minute, func() {
		s.ExpectNoFinding(model.Unacked)
		s.ExpectNoFinding(model.Stalled)
	})
	s.Orders.Read.Running = false
	s.RunFor(10 * time.Minute)
	s.ExpectFiring(model.Unacked)
}

func TestCommandThatStartsDuringASweepIsNoConsumer(t *testing.T) {
	s := sim.New(t, "tier: critical")
	// The sweep has no consumer and no lock, because it read the queues before the probe did.
	probeAndSweep := func(consumers int64) {
		s.RunFor(s.Period, func() {
			probe := model.Probe{Queue: s.DLQ.ID, Consumers: consumers}
			s.Observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: []model.Probe{probe}})
		})
	}
	probeAndSweep(0)
	s.SweepTime = s.Period
	probeAndSweep(1)
	rig.Want(t, "before a sweep can have seen a lock", dlqConsumers(s), model.Some[int64](0))
	probeAndSweep(1)
	rig.Want(t, "after a sweep has seen no lock", dlqConsumers(s), model.Some[int64](1))
}

// inspectWithLostPublishes is an inspection whose acks the broker counts, but not its copies.
func (s readSim) inspectWithLostPublishes(n int64) {
	s.DLQCommand(func() {
		s.DLQ.Work(n)
		s.DLQ.Ready += n
		s.MarkCopies(n)
	})
}

func TestCopiesThatTheBrokerDidNotCountAreNotArrivals(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.alert(300)
		s.pass(time.Minute)
		check := s.unchanged(s.ExpectFiring(model.DeadLetters))
		for _, pause := range []time.Duration{2 * time.Second, 2 * time.Second, 3 * time.Minute, 6 * time.Minute} {
			s.inspectWithLostPublishes(300)
			s.pass(pause, check)
		}
	})
}

func TestAConsumersWorkCountsBesideCopiesThatTheBrokerDidNotCount(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.setUserConsumers(1)
		s.alert(300)
		s.pass(time.Minute)
		s.inspectWithLostPublishes(300)
		s.arrive(4)
		s.DLQ.Work(304)
		s.pass(2 * time.Minute)
		s.ExpectFiring(model.DeadLetters, "304 dead letters reached", "a consumer is taking them")
	})
}

func TestConsumersThatComeAndGoDuringALongReadAreReported(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.DLQCommand(func() {
			for _, n := range []int{0, 2, 1, 0} {
				s.setUserConsumers(n)
				s.pass(2 * time.Minute)
				rig.Want(s, "consumers", dlqConsumers(s.Cluster), model.Some(int64(n)))
			}
		})
	})
}

func TestAConsumerThatAPartialListLacksIsReportedDuringARead(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.DLQ.Consumers, s.Clients.AllConsumers = 1, false
		s.pass(time.Minute)
		s.DLQCommand(func() {
			s.pass(3*time.Minute, func() { rig.Want(s, "consumers", dlqConsumers(s.Cluster), model.Some[int64](1)) })
		})
	})
}
