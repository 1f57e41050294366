package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestDeadLetterFiresAtOnceOnItsWorkQueueAndAPurgeResolvesIt(t *testing.T) {
	s := newSim(t, "")
	s.run(time.Minute)
	s.orders.publish(1)
	s.orders.rejectInto(s.dlq, 1)
	s.run(time.Second)
	if f := s.fires(model.DeadLetters, "1 dead letter in orders.dlq"); f.Subject.Name != "orders" || f.Owner != "payments" || f.LastArrival.IsZero() {
		t.Errorf("got %+v", f)
	}
	s.dlq.ready = 0
	s.run(70 * time.Second)
	s.clear(model.DeadLetters)
}

func TestDeadLettersWithinTheAllowanceAreHealthy(t *testing.T) {
	s := newSim(t, "max_dead_letters: 10")
	s.dlq.consumers = 1
	s.run(time.Hour, func() {
		if s.seconds%60 == 0 {
			s.dlq.ready++
			s.dlq.work(1)
		}
	})
	s.quiet(model.DeadLetters)
}

func TestDrainedDLQFiresThoughItsDepthStaysZero(t *testing.T) {
	for name, drain := range map[string]func(*simQueue, int64){"ack": (*simQueue).work, "auto-ack": (*simQueue).autoAck} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, "")
			s.dlq.consumers, s.dlq.Acked = 1, 9000 // what it took before we began is no news
			s.run(time.Second)
			s.quiet(model.DeadLetters)
			s.dlq.ready = 4
			drain(s.dlq, 4)
			s.run(3 * time.Minute)
			s.fires(model.DeadLetters, "4 dead letters reached orders.dlq")
			s.restart()
			s.run(70 * time.Second)
			s.held(model.DeadLetters)
			s.run(3 * time.Minute)
			s.clear(model.DeadLetters)
		})
	}
}

func TestDLQWhoseListenerNeverAcksFires(t *testing.T) {
	s := newSim(t, "")
	s.dlq.consumers, s.dlq.ready = 1, 2
	s.dlq.deliver(2)
	s.run(time.Second)
	s.fires(model.DeadLetters, "2 dead letters in orders.dlq")
}

func TestReplayOfOldDeadLettersResolvesAndStaysResolved(t *testing.T) {
	for _, lags := range [][2]int{{9, 0}, {0, 9}} {
		s := newSim(t, "")
		s.dlq.ready, s.dlq.depthLag, s.dlq.countersLag = 300, lags[0], lags[1]
		s.run(20 * time.Minute)
		s.command(func() { s.dlq.work(300) })
		s.run(90 * time.Second)
		s.run(10*time.Minute, func() { s.clear(model.DeadLetters) })
	}
}

func TestArrivalsInALongFullDLQAreNews(t *testing.T) {
	s := newSim(t, "")
	s.dlq.ready = 3
	s.run(2 * time.Hour)
	if f := s.fires(model.DeadLetters); !f.LastArrival.IsZero() {
		t.Errorf("nothing arrived, yet the last arrival is %v", f.LastArrival)
	}
	s.dlq.ready += 2000
	s.run(5 * time.Second)
	if f := s.fires(model.DeadLetters, "2,003"); s.now.Sub(f.LastArrival) > sweepPeriod {
		t.Errorf("the last arrival is %v", f.LastArrival)
	}
}

func TestDeadLettersHeldForWantOfARouteFireButNotInPassing(t *testing.T) {
	s := newSim(t, "")
	held := int64(2)
	s.orders.spoil = func(stats *model.QueueStats) { stats.HeldDeadLetters = model.Some(held) }
	s.run(10 * time.Second)
	held = 0
	s.run(time.Minute)
	s.quiet(model.DeadLetters)
	held = 2
	s.run(time.Minute)
	s.fires(model.DeadLetters, "2 dead letters held in orders")
}

func (s *sim) tapped(deaths ...model.Deaths) {
	s.observe(model.Observation{Source: model.TapSource, Tap: &model.TapReading{Queue: id("orders.dlq"), Deaths: deaths}})
}

func TestTapFiresBeforeAnySweepAndSaysWhy(t *testing.T) {
	s := newSim(t, "tap: true")
	s.run(10 * time.Second)
	s.tapped(
		model.Deaths{Source: "orders", Reason: "expired", Count: 2},
		model.Deaths{Source: "orders", Reason: "rejected", Count: 14, MessageIDs: []string{"m-7"}},
	)
	if f := s.fires(model.DeadLetters, "14 from orders, rejected; 2 expired"); !strings.Contains(f.Cause, "m-7") {
		t.Errorf("no message ID in %q", f.Cause)
	}
	s.run(90 * time.Second) // someone purged it at once
	s.clear(model.DeadLetters)
}

func TestSharedDLQGoesToTheDefaultOwnerUnlessATapNamesTheSource(t *testing.T) {
	for _, tapped := range []bool{false, true} {
		s := newSimWith(t, `contracts: [{queues: orders, owner: payments, tap: true}, {queues: emails, owner: checkout}]`)
		s.declare("emails", deadLetterTo("dlx", "orders"))
		s.run(10 * time.Second)
		want := "platform"
		if tapped {
			want = "checkout"
			s.tapped(model.Deaths{Source: "emails", Reason: "rejected", Count: 3})
		}
		s.dlq.ready = 3
		s.run(20 * time.Second)
		s.restart()
		s.run(10 * time.Minute)
		if f := s.fires(model.DeadLetters, "3 dead letters"); f.Owner != want || len(s.opened) != 1 {
			t.Errorf("tapped %v: it goes to %s in %d incidents, want %s in one", tapped, f.Owner, len(s.opened), want)
		}
	}
}

func TestProbeOfAQuorumQueueWithoutALeaderEmptiesNothing(t *testing.T) {
	s := newSim(t, "tier: critical")
	probe := func(ready int64) func() {
		return func() {
			s.observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: []model.Probe{{Queue: id("orders.dlq"), Ready: ready}}})
		}
	}
	s.dlq.Type, s.dlq.ready = model.Quorum, 3
	s.run(10*time.Second, probe(3))
	arrived := s.fires(model.DeadLetters).LastArrival

	s.run(2*time.Minute, probe(0))
	s.fires(model.DeadLetters, "3 dead letters")
	s.run(10*time.Second, probe(3))
	if f := s.fires(model.DeadLetters); !f.LastArrival.Equal(arrived) {
		t.Error("the leader's return counts as new dead letters")
	}

	s.stop(2)
	s.dlq.ready = 40
	s.run(10*time.Second, probe(3))
	s.fires(model.DeadLetters, "40 dead letters")

	s.dlq.ready = 0
	s.run(2*time.Minute, probe(0))
	s.clear(model.DeadLetters)
}

func TestTapThatWouldBeUnsafeIsReportedAndTheDLQIsPolled(t *testing.T) {
	s := newSim(t, "tap: true")
	s.orders.Type, s.orders.Arguments.DeadLetterStrategy, s.orders.Arguments.Overflow = model.Quorum, "at-least-once", "reject-publish"
	s.dlq.ready = 1
	s.run(10 * time.Second)
	s.fires(model.DeadLetters)
	if r := s.loop.Report(); len(r.Taps) != 1 || r.Taps[0].Problem == nil || len(r.Unseen) != 1 || !strings.Contains(r.Unseen[0].Reason, "at least once") {
		t.Errorf("the taps are %+v, and unseen is %+v", r.Taps, r.Unseen)
	}
}

func TestInspectingAStandingDLQIsNoArrival(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.dlq.Type, s.dlq.ready, s.dlq.countersLag = model.Quorum, 300, 7
	probe := func() {
		s.observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: []model.Probe{{Queue: id("orders.dlq"), Ready: s.dlq.ready}}})
	}
	s.run(2*time.Hour, probe)

	s.command(func() {
		s.dlq.deliver(300)
		s.run(6*time.Second, probe)
		s.dlq.publish(300)
		s.dlq.ack(300)
	})
	s.run(2*time.Minute, probe)
	if f := s.fires(model.DeadLetters, "300 dead letters in"); !f.LastArrival.IsZero() {
		t.Errorf("nothing arrived, yet the last arrival is %v", f.LastArrival)
	}
}
