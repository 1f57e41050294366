package rules_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestWaitFiresWhenASlowConsumerLetsMessagesAge(t *testing.T) {
	s := newSim(t, "max_wait: 1m")
	s.run(10 * time.Second)
	s.orders.publish(1000)
	s.run(4*time.Minute, func() { s.orders.work(1) })
	if f := s.fires(model.Wait, "over the limit of 1m"); strings.Contains(f.Summary, "at least") {
		t.Errorf("we saw them arrive, yet it says %q", f.Summary)
	}
}

func TestDeepQueueThatMovesFastHasNoWait(t *testing.T) {
	s := newSim(t, "max_wait: 1m")
	s.orders.publish(20000)
	s.run(10*time.Minute, func() { s.orders.publish(1000); s.orders.work(1000) })
	s.quiet(model.Wait)
}

func TestWaitOlderThanThumperIsAtLeastAndSurvivesARestart(t *testing.T) {
	s := newSim(t, "max_wait: 5m, on_demand: true")
	s.orders.consumers, s.orders.ready = 0, 3
	s.run(time.Minute)
	s.unknown(model.Wait)
	s.run(7 * time.Minute)
	s.fires(model.Wait, "at least 7m55s")
	s.restart()
	s.run(3 * time.Minute)
	s.held(model.Wait)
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
				s := newSim(t, "")
				s.orders.depthLag, s.orders.countersLag = lags[0], lags[1]
				s.run(10 * time.Second)
				var arrived []int
				var ages []float64
				for i := range 1800 {
					f := traffic(i)
					arrived = append(arrived[min(f.purged, len(arrived)):], slices.Repeat([]int{i}, f.published+f.deadLettered)...)
					s.orders.Published, s.orders.ready = s.orders.Published+int64(f.published), int64(len(arrived))
					s.orders.work(int64(f.consumed))
					arrived, ages = arrived[len(arrived)-int(s.orders.ready):], append(ages, 0)
					if len(arrived) > 0 {
						ages[i] = float64(i - arrived[0])
					}
					s.run(time.Second)
					if i%5 != 0 {
						continue
					}
					// It may tell of any moment that the sweep could have seen.
					recent, got := ages[max(i-10, 0):], s.loop.Report().Queue(id("orders")).Wait.Value.Seconds()
					if got < 0.9*slices.Min(recent)-12 || got > 1.1*slices.Max(recent)+12 {
						t.Fatalf("with lags %v, at %d s: %.0f s, truly %.0f s", lags, i, got, ages[i])
					}
				}
			}
		})
	}
}

func TestWaitIsNoLongerThanTheMessageTTL(t *testing.T) {
	s := newSim(t, "max_wait: 1m, on_demand: true")
	s.orders.consumers, s.orders.ready, s.orders.Arguments.MessageTTL = 0, 10, model.Some[int64](30000)
	s.run(10 * time.Minute)
	s.quiet(model.Wait)
}

func TestRefusedPublishesDoNotMakeAFullQueueLookFresh(t *testing.T) {
	s := newSim(t, "max_wait: 1m")
	s.orders.Arguments.MaxLength, s.orders.Arguments.Overflow = model.Some[int64](25), "reject-publish"
	s.run(10 * time.Second)
	s.orders.publish(25)
	s.run(4*time.Minute, func() { s.orders.Published += 10 })
	s.fires(model.Wait, "waited 4m")
}

func TestBurstJustBeforeEachSlowSweepHasNotWaitedSinceTheLast(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.period = 2 * time.Minute
	s.run(20*time.Minute, func() {
		if s.seconds%120 == 119 {
			s.orders.publish(1000)
		}
		s.orders.work(50)
	})
	if len(s.opened) > 0 {
		t.Errorf("got %+v", s.opened)
	}
	s.run(10*time.Minute, func() { s.orders.publish(20); s.orders.work(1) })
	s.fires(model.Wait)
}

func TestBacklogFoundAfterAnOutageHasNotWaitedThroughIt(t *testing.T) {
	s := newSim(t, "")
	s.run(time.Minute)
	s.sweepProblem = refused
	s.run(time.Hour)
	s.sweepProblem = nil
	s.orders.publish(3000) // publishers empty their outboxes
	s.run(6*time.Minute, func() { s.clear(model.Wait); s.orders.work(10) })
}
