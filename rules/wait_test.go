package rules_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestWaitFiresWhenASlowConsumerLetsMessagesAge(t *testing.T) {
	s := sim.New(t, "max_wait: 1m")
	s.RunFor(10 * time.Second)
	s.Orders.Publish(1000)
	s.RunFor(4*time.Minute, func() { s.Orders.Work(1) })
	if f := s.ExpectFiring(model.Wait, "over the limit of 1m"); strings.Contains(f.Summary, "at least") {
		t.Errorf("we saw them arrive, but it says %q", f.Summary)
	}
}

func TestDeepQueueThatMovesFastHasNoWait(t *testing.T) {
	s := sim.New(t, "max_wait: 1m")
	s.Orders.Publish(20000)
	s.RunFor(10*time.Minute, func() { s.Orders.Publish(1000); s.Orders.Work(1000) })
	s.ExpectQuiet(model.Wait)
}

func TestWaitOlderThanThumperIsAtLeastAndSurvivesARestart(t *testing.T) {
	s := sim.New(t, "max_wait: 5m, on_demand: true")
	s.Orders.Consumers, s.Orders.Ready = 0, 3
	s.RunFor(time.Minute)
	s.ExpectUnknown(model.Wait)
	s.RunFor(7 * time.Minute)
	s.ExpectFiring(model.Wait, "at least 7m55s")
	s.Restart()
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.Wait, "at least 11m25s")
}

// The true queue is a list of arrival times. The sweep sees its depth and its
// counters up to 9 s late, and out of step with each other.
func TestWaitFollowsTheTrueAgeOfTheHeadMessage(t *testing.T) {
	type flow struct{ published, deadLettered, consumed, purged int }
	for name, traffic := range map[string]func(second int) flow{
		"steady":         func(i int) flow { return flow{published: 20, consumed: 20 * min(i/90, 1)} },
		"falling behind": func(int) flow { return flow{published: 20, consumed: 15} },
		"bursty":         func(i int) flow { return flow{published: 1000 * max(1-i%120, 0), consumed: 10} },
		"stopped":        func(i int) flow { return flow{published: 5, consumed: 5 * max(1-i/300, 0)} },
		"purged":         func(i int) flow { return flow{published: 10, consumed: 4, purged: 100000 * max(1-i%400, 0)} },
		"dead-lettered":  func(i int) flow { return flow{published: 2, deadLettered: 10, consumed: 12 * min(i/60, 1)} },
	} {
		t.Run(name, func(t *testing.T) {
			for _, lags := range [][2]int{{0, 0}, {9, 2}, {2, 9}} {
				s := sim.New(t, "")
				s.Orders.DepthLag, s.Orders.CountersLag = lags[0], lags[1]
				s.RunFor(10 * time.Second)
				var arrived []int
				var ages []float64
				for i := range 1800 {
					f := traffic(i)
					arrived = append(arrived[min(f.purged, len(arrived)):], slices.Repeat([]int{i}, f.published+f.deadLettered)...)
					s.Orders.Published, s.Orders.Ready = s.Orders.Published+int64(f.published), int64(len(arrived))
					s.Orders.Work(int64(f.consumed))
					arrived, ages = arrived[len(arrived)-int(s.Orders.Ready):], append(ages, 0)
					if len(arrived) > 0 {
						ages[i] = float64(i - arrived[0])
					}
					s.RunFor(time.Second)
					if i%5 != 0 {
						continue
					}
					// It may match any moment that the sweep could have seen.
					recent, got := ages[max(i-10, 0):], s.Loop.Report().Queue(sim.ID("orders")).Wait.Value.Seconds()
					if got < 0.9*slices.Min(recent)-12 || got > 1.1*slices.Max(recent)+12 {
						t.Fatalf("with lags %v, at %d s: %.0f s, really %.0f s", lags, i, got, ages[i])
					}
				}
			}
		})
	}
}

func TestWaitIsNoLongerThanTheMessageTTL(t *testing.T) {
	s := sim.New(t, "max_wait: 1m, on_demand: true")
	s.Orders.Consumers, s.Orders.Ready, s.Orders.Arguments.MessageTTL = 0, 10, model.Some[int64](30000)
	s.RunFor(10 * time.Minute)
	s.ExpectQuiet(model.Wait)
}

func TestRefusedPublishesDoNotShortenTheWaitOfAFullQueue(t *testing.T) {
	s := sim.New(t, "max_wait: 1m")
	s.Orders.Arguments.MaxLength, s.Orders.Arguments.Overflow = model.Some[int64](25), "reject-publish"
	s.RunFor(10 * time.Second)
	s.Orders.Publish(25)
	s.RunFor(4*time.Minute, func() { s.Orders.Published += 10 })
	s.ExpectFiring(model.Wait, "waited 4m")
}

func TestBurstJustBeforeEachSlowSweepHasNotWaitedSinceTheLast(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Period = 2 * time.Minute
	s.RunFor(20*time.Minute, func() {
		if s.Seconds%120 == 119 {
			s.Orders.Publish(1000)
		}
		s.Orders.Work(50)
	})
	for subject := range s.Opened {
		rig.Want(t, "an incident is only about the slow sweeps", subject.Kind, model.ClusterSubject)
	}
	s.RunFor(10*time.Minute, func() { s.Orders.Publish(20); s.Orders.Work(1) })
	s.ExpectFiring(model.Wait)
}

func TestBacklogFoundAfterAnOutageHasNotWaitedThroughIt(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(time.Minute)
	s.SweepProblem = sim.Refused
	s.RunFor(time.Hour)
	s.SweepProblem = nil
	s.Orders.Publish(3000) // publishers empty their outboxes
	s.RunFor(6*time.Minute, func() { s.ExpectNoFinding(model.Wait); s.Orders.Work(10) })
}

func TestTheAgeOfABacklogThatWasThereFirstStaysALowerBoundAfterARestart(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Publish(5000)
	s.Restart()
	s.RunFor(time.Minute, func() { s.Orders.Work(1) })
	s.ExpectUnknown(model.Wait)
	s.Restart()
	s.RunFor(time.Minute, func() { s.Orders.Work(1) })
	s.ExpectUnknown(model.Wait)
}

func TestTheWaitOfAPriorityQueueIsBoundedOnlyByWhenItWasEmpty(t *testing.T) {
	start := func(maxPriority int64) (s *sim.Cluster, busy func()) {
		s = sim.New(t, "tier: critical, max_wait: 1m")
		s.Orders.Arguments.MaxPriority = model.Some(maxPriority)
		s.RunFor(time.Minute)
		s.Orders.Publish(5)
		return s, func() { s.Orders.Publish(10); s.Orders.Work(10) }
	}
	s, busy := start(0)
	s.RunFor(10*time.Minute, busy)
	s.ExpectQuiet(model.Wait)

	s, busy = start(5)
	for range 10 {
		s.RunFor(45*time.Second, busy)
		s.ExpectQuiet(model.Wait)
		s.Probe("orders", 0)
	}
	s.RunFor(2*time.Minute, busy) // the same five may be passed by all others
	s.ExpectUnknown(model.Wait)
	s.Restart()
	s.RunFor(7*time.Minute, busy)
	rig.WantText(t, blindFor(s, "payments").Summary, "wait", "priorities")

	s.Orders.Publish(5000)
	s.RunFor(4*time.Minute, busy)
	s.ExpectFiring(model.Wait, "at least")
}
