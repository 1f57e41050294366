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

// crashLoop is a consumer that takes up to prefetch messages, acks none, exits after up and returns after down.
func crashLoop(s *sim.Cluster, prefetch int64, up, down int) func() {
	q, requeued := s.Orders, int64(0)
	return func() {
		if s.Seconds%(up+down) >= up {
			q.Consumers, q.Ready, q.Unacked, requeued = 0, q.Ready+q.Unacked, 0, requeued+q.Unacked
			return
		}
		q.Consumers = 1
		again := min(q.Deliver(prefetch-q.Unacked), requeued)
		q.Redelivered, requeued = q.Redelivered+again, requeued-again
	}
}

func TestACrashLoopIsReportedAsSoonAsAHangAndNeverRecovers(t *testing.T) {
	for name, c := range map[string]struct {
		tier     string
		messages int64
		up, down int
		limit    time.Duration
		period   string
	}{
		"many messages":      {"critical", 1000, 15, 12, 95 * time.Second, "about every 2"},
		"one poison message": {"critical", 1, 15, 12, 95 * time.Second, "about every 2"},
		"a slow rhythm":      {"standard", 1000, 30, 60, 725 * time.Second, "about every 1m30s"},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "tier: "+c.tier)
			s.Orders.Publish(c.messages)
			loop := crashLoop(s, 250, c.up, c.down)
			s.RunFor(c.limit, loop)
			for range 100 {
				rig.WantText(t, s.ExpectFiring(model.RedeliveryLoop).Cause, "crash loop", c.period)
				s.RunFor(5*time.Second, loop)
			}
			s.ExpectNoRecovery()
			waited := s.Loop.Report().Queue(sim.ID("orders")).Wait.Value
			rig.Want(t, "wait covers the whole loop", waited >= c.limit+490*time.Second, true)
		})
	}
}

func TestAClientThatGetsAndRequeuesIsNoCrashLoop(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Orders.Consumers = 0
	s.Orders.Publish(1)
	s.RunFor(5*time.Minute, func() { s.Orders.Gets++; s.Orders.Delivered++; s.Orders.Redelivered++ })
	rig.WantText(t, s.ExpectFiring(model.RedeliveryLoop).Cause, "requeues a message")
}

func TestAConsumerThatRestartsOftenButCompletesWorkIsHealthy(t *testing.T) {
	s := sim.New(t, "tier: critical")
	loop := crashLoop(s, 5, 15, 12)
	s.RunFor(10*time.Minute, loop, func() {
		s.Orders.Publish(1)
		s.Orders.Work(3 * s.Orders.Consumers)
		s.Orders.Ack(s.Orders.Unacked / 2)
	})
	rig.Want(t, "incidents", len(s.Opened), 0)
}

func TestAChangeOfDiagnosisNeitherRestartsTheTimeNorRecovers(t *testing.T) {
	s := sim.New(t, "tier: critical, disable: wait")
	s.Orders.Publish(5)
	s.Orders.Deliver(5)
	s.RunFor(80 * time.Second)
	s.Orders.Consumers, s.Orders.Ready, s.Orders.Unacked = 0, 5, 0
	s.RunFor(15 * time.Second)
	s.ExpectFiring(model.NoConsumers)
	s.RunFor(5 * time.Minute)
	s.Orders.Consumers = 1
	s.Orders.Redelivered += s.Orders.Deliver(5)
	s.RunFor(50 * time.Second)
	s.ExpectFiring(model.NoConsumers, "completed nothing yet")
	s.RunFor(5 * time.Minute)
	s.ExpectFiring(model.Stalled)
	s.ExpectNoRecovery()
	s.Orders.Ack(5)
	s.RunFor(70 * time.Second)
	rig.Want(t, "ending", s.LastEnding(), model.Recovered)
}

func TestConsumersThatComeNowAndThenAreHealthyUntilTheyMissMaxWait(t *testing.T) {
	for name, c := range map[string]struct {
		keys  string
		every int
		visit func(s *sim.Cluster, second int)
	}{
		"a get every 45s": {"tier: critical", 45, func(s *sim.Cluster, second int) {
			if second == 0 {
				s.Orders.Gets += s.Orders.Ready + 1
				s.Orders.Work(1000)
			}
		}},
		"a drain every 5m": {"", 300, func(s *sim.Cluster, second int) {
			s.Orders.Consumers = map[bool]int64{true: 1}[second >= 60 && second < 80]
			s.Orders.Work(1000 * s.Orders.Consumers)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, c.keys)
			s.Orders.Consumers = 0
			s.RunFor(30*time.Minute, func() { s.Orders.Publish(1); c.visit(s, s.Seconds%c.every) })
			s.ExpectQuiet(model.NoConsumers)
			s.Restart()
			s.RunFor(13*time.Minute, func() { s.Orders.Publish(1) })
			rig.WantText(t, s.ExpectFiring(model.NoConsumers).Cause, "now and then")
		})
	}
}

func TestAPeriodicConsumerIsLearntWhileThumperKeepsRestarting(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Consumers = 0
	publish := func() { s.Orders.Publish(1) }
	for n := range 40 {
		s.RunFor(17*time.Second, publish)
		if n == 1 || n%6 == 0 { // every visit falls between two processes
			s.Orders.Work(1000)
		}
		s.Restart()
	}
	rig.Want(t, "incidents", len(s.Opened), 0)
}

func TestAnUncountedQueueThatOnlyExpiresHasNoConsumersAndOneThatIsConsumedIsHealthy(t *testing.T) {
	for _, consumers := range []int64{0, 1} {
		s := sim.New(t, "tier: critical, disable: [wait, dead-letters]")
		s.Orders.Arguments.MessageTTL = model.Some[int64](10_000)
		s.Orders.Publish(20)
		s.Orders.Ready, s.Orders.Unacked = 19, 1
		churn := func() { s.Orders.Publish(1); s.Orders.Ready -= int64(s.Seconds%2) * 2 }
		s.RunFor(time.Minute, churn)
		s.Orders.Consumers, s.Orders.Unacked = consumers, consumers
		s.RunFor(time.Minute, churn)
		if consumers == 0 {
			s.ExpectFiring(model.NoConsumers)
		} else {
			s.ExpectQuiet(model.NoConsumers)
		}
	}
}

func TestALongWaitDoesNotRecoverWhenAHungConsumerTakesTheMessages(t *testing.T) {
	for _, completes := range []bool{false, true} {
		s := sim.New(t, "max_wait: 1m, max_processing: 10m, on_demand: true")
		s.Orders.Consumers = 0
		s.RunFor(10 * time.Second)
		s.Orders.Publish(5)
		s.RunFor(4 * time.Minute)
		s.ExpectFiring(model.Wait)
		s.Orders.Consumers = 1
		s.Orders.Deliver(5)
		if completes {
			s.Orders.Ack(5)
		}
		s.RunFor(15 * time.Minute)
		rig.Want(t, "recovered", s.Endings[model.Recovered], completes)
	}
}

func TestAStallIsReportedAlthoughEverySweepFollowsAGap(t *testing.T) {
	firing := func(f model.TrackedFinding) bool { return f.State == model.Firing }
	for _, hangs := range []bool{true, false} {
		s := sim.New(t, "tier: critical")
		s.Orders.Publish(100)
		s.Orders.Deliver(100)
		s.RunFor(5 * time.Second)
		for range 8 {
			s.Idle(15 * time.Second)
			s.RunFor(5 * time.Second)
			if !hangs {
				s.Orders.Ack(12)
			}
		}
		rig.Want(t, "stalled", slices.ContainsFunc(s.Findings(model.Stalled), firing), hangs)
	}
}

func TestAHangThatEndsInRejectsDoesNotRecoverButOneThatEndsInAcksDoes(t *testing.T) {
	for _, acks := range []bool{false, true} {
		s := sim.New(t, "tier: critical")
		s.RunFor(10 * time.Second)
		s.Orders.Publish(2)
		s.Orders.Deliver(2)
		s.RunFor(2 * time.Minute)
		if acks {
			s.Orders.Ack(2)
		}
		s.Orders.Unacked = 0
		s.RunFor(10 * time.Minute)
		rig.Want(t, "recovered", s.Endings[model.Recovered], acks)
	}
}

// holdUncounted gives the consumer five messages without a counted delivery, as with AMQP 1.0.
func holdUncounted(q *sim.Queue) { q.Published, q.Unacked = 5, 5 }

func TestWhatExpiresBesideAnUncountedConsumerIsNoProgress(t *testing.T) {
	for _, hangs := range []bool{true, false} {
		s := sim.New(t, "tier: critical, disable: dead-letters")
		s.Orders.Arguments.MessageTTL = model.Some[int64](20_000)
		holdUncounted(s.Orders)
		s.RunFor(4*time.Minute, func() {
			s.Orders.Publish(1)
			s.Orders.Ready = min(s.Orders.Ready, map[bool]int64{true: 20}[hangs])
		})
		if hangs {
			s.ExpectUnknown(model.Stalled)
		} else {
			s.ExpectQuiet(model.Stalled)
		}
	}
}

func TestAnUncountedConsumerThatHangsIsReportedWhileThumperKeepsRestarting(t *testing.T) {
	for _, hangs := range []bool{true, false} {
		s := sim.New(t, "tier: critical, disable: wait")
		holdUncounted(s.Orders)
		for range 4 {
			s.RunFor(40*time.Second, func() {
				s.Orders.Publish(1)
				if !hangs {
					s.Orders.Ready = 0
				}
			})
			s.Restart()
		}
		rig.Want(t, "an incident opened", len(s.Opened) > 0, hangs)
	}
}

func TestMessagesThatExpireOneByOneWithoutAConsumerAreReported(t *testing.T) {
	for _, polled := range []bool{false, true} {
		s := sim.New(t, "tier: critical, disable: dead-letters")
		s.Orders.Arguments.MessageTTL, s.Orders.Consumers = model.Some[int64](25_000), 0
		s.RunFor(5*time.Minute, func() {
			switch second := s.Seconds % 40; {
			case second == 0:
				s.Orders.Publish(1)
			case second == 24 && polled:
				s.Orders.Work(1)
			case second == 25:
				s.Orders.Ready = 0
			}
		})
		rig.Want(t, "an incident opened", len(s.Opened) > 0, !polled)
		s.ExpectNoRecovery()
	}
}

func TestAShortAbsenceDuringAStallIsNoNewFinding(t *testing.T) {
	s := sim.New(t, "tier: critical, disable: wait")
	s.Orders.Publish(5)
	s.Orders.Deliver(5)
	s.RunFor(3 * time.Minute)
	s.Orders.Consumers, s.Orders.Ready, s.Orders.Unacked = 0, 5, 0
	s.RunFor(15 * time.Second)
	s.ExpectNoFinding(model.NoConsumers)
	s.RunFor(30 * time.Second)
	s.ExpectFiring(model.NoConsumers)
}

func TestTheClocksGoOnWhileThumperKeepsRestarting(t *testing.T) {
	hung, slow := sim.New(t, "tier: critical"), sim.New(t, "max_wait: 3m")
	hung.Orders.Publish(1)
	hung.Orders.Deliver(1)
	slow.RunFor(10 * time.Second)
	slow.Orders.Publish(5000)
	for range 8 {
		hung.Restart()
		hung.RunFor(20 * time.Second)
		slow.Restart()
		slow.RunFor(20*time.Second, func() { slow.Orders.Work(1) })
	}
	hung.ExpectFiring(model.Stalled)
	slow.ExpectFiring(model.Wait)
}

func TestMessagesThatAreNeverAckedAreStalledOnceThatIsProven(t *testing.T) {
	for _, leaks := range []bool{true, false} {
		s := sim.New(t, "tier: critical")
		s.RunFor(70*time.Minute, func() {
			s.Orders.Publish(1)
			s.Orders.Deliver(1)
			if !leaks || s.Seconds%50 != 0 {
				s.Orders.Ack(1)
			}
		})
		if leaks {
			s.ExpectFiring(model.Stalled, "have been held for over 1m")
		} else {
			s.ExpectQuiet(model.Stalled)
		}
	}
}

func TestALargeLeakIsStalledAlsoAfterARestartAndAPrefetchThatDrainsIsNot(t *testing.T) {
	leak, draining := sim.New(t, "tier: critical"), sim.New(t, "tier: critical")
	ackOneInTen := func() { leak.Orders.Publish(10); leak.Orders.Deliver(10); leak.Orders.Ack(1) }
	leak.RunFor(3*time.Minute, ackOneInTen)
	leak.ExpectFiring(model.Stalled, "have been held for over 1m")
	leak.Restart()
	leak.RunFor(3*time.Minute, ackOneInTen)
	leak.ExpectFiring(model.Stalled)
	leak.ExpectNoRecovery()

	draining.Orders.Publish(600)
	draining.RunFor(9*time.Minute, func() {
		draining.Orders.Publish(4)
		draining.Orders.Deliver(1000)
		draining.Orders.Ack(5)
	})
	draining.ExpectQuiet(model.Stalled)
}

func TestAConsumerThatKeepsUpByRejectingEverythingIsStalledAndAFewRejectsAreNot(t *testing.T) {
	few := sim.New(t, "tier: critical, disable: dead-letters")
	for range 20 {
		few.Orders.Publish(10)
		few.Orders.RejectInto(few.DLQ, 10)
		few.RunFor(5 * time.Minute)
		few.Orders.Publish(10)
		few.Orders.Deliver(10)
		few.RunFor(50 * time.Second)
		few.Orders.Ack(10)
		few.RunFor(5 * time.Second)
	}
	few.ExpectQuiet(model.Stalled)

	for _, every := range []int{1, 15, 45} {
		s := sim.New(t, "tier: critical, disable: dead-letters")
		reject := func() {
			if s.Seconds%every == 0 {
				s.Orders.Publish(1)
				s.Orders.RejectInto(s.DLQ, 1)
			}
		}
		s.RunFor(time.Duration(115+every)*time.Second, reject)
		rig.WantText(t, s.ExpectFiring(model.Stalled).Cause, "Every delivery is failing")
		rig.Want(t, "an empty queue's summary has counts", strings.Contains(s.ExpectFiring(model.Stalled).Summary, "ready"),
			false)
		s.Restart()
		s.RunFor(5*time.Minute, reject)
		s.RunFor(time.Hour)
		s.ExpectNoRecovery()
		s.RunFor(90*time.Second, func() { s.Orders.Publish(1); s.Orders.Work(1) })
		rig.Want(t, "ending", s.LastEnding(), model.Recovered)
	}
}

func TestAProbesConsumerCountWinsOverAnOldSweep(t *testing.T) {
	s := sim.New(t, "tier: critical, min_consumers: 1")
	s.Orders.Consumers = 0
	s.RunFor(5*time.Minute, func() {
		probes := []model.Probe{{Queue: sim.ID("orders"), Consumers: 1}}
		s.Observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: probes})
	})
	s.ExpectQuiet(model.NoConsumers)
}

func TestALoopThatBecomesAHangDoesNotRecoverUntilWorkIsCompleted(t *testing.T) {
	s := sim.New(t, "disable: wait")
	s.Orders.Publish(1)
	s.Orders.Deliver(1)
	s.RunFor(4*time.Minute, func() { s.Orders.Delivered += 50; s.Orders.Redelivered += 50 })
	s.ExpectFiring(model.RedeliveryLoop)
	s.RunFor(15 * time.Minute)
	s.ExpectFiring(model.Stalled)
	s.ExpectNoRecovery()
	s.Orders.Ack(1)
	s.RunFor(6 * time.Minute)
	rig.Want(t, "ending", s.LastEnding(), model.Recovered)
}

func TestAProbeShowsThatConsumersLeftBeforeTheStatisticsDo(t *testing.T) {
	for _, consumers := range []int64{0, 1} {
		s := sim.New(t, "tier: critical")
		s.RunFor(45*time.Second, func() {
			probes := []model.Probe{{Queue: sim.ID("orders"), Ready: 100, Consumers: consumers}}
			s.Observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: probes})
		})
		rig.Want(t, "consumers", s.Loop.Report().Queue(sim.ID("orders")).Stats.Consumers, model.Some(consumers))
		if consumers == 0 {
			s.ExpectFiring(model.NoConsumers)
		} else {
			s.ExpectQuiet(model.NoConsumers)
		}
	}
}
