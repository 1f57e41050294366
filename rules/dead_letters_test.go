package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestDeadLetterFiresAtOnceOnItsWorkQueueAndAPurgeResolvesIt(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(time.Minute)
	s.Orders.Publish(1)
	s.Orders.RejectInto(s.DLQ, 1)
	s.RunFor(time.Second)
	f := s.ExpectFiring(model.DeadLetters, "1 dead letter in orders.dlq")
	if f.Subject.Name != "orders" || f.Owner != "payments" || f.LastArrival.IsZero() {
		t.Errorf("got %+v", f)
	}
	s.DLQ.Ready = 0
	s.RunFor(70 * time.Second)
	s.ExpectNoFinding(model.DeadLetters)
}

func TestDeadLettersWithinTheLimitAreHealthy(t *testing.T) {
	s := sim.New(t, "max_dead_letters: 10")
	s.DLQ.Consumers = 1
	s.RunFor(time.Hour, func() {
		if s.Seconds%60 == 0 {
			s.DLQ.Ready++
			s.DLQ.Work(1)
		}
	})
	s.ExpectQuiet(model.DeadLetters)
}

func TestDrainedDLQFiresAlthoughItsDepthStaysZero(t *testing.T) {
	drains := map[string]func(*sim.Queue, int64){"ack": (*sim.Queue).Work, "auto-ack": (*sim.Queue).AutoAck}
	for name, drain := range drains {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "")
			s.DLQ.Consumers, s.DLQ.Acked = 1, 9000 // acks from before we began are not arrivals
			s.RunFor(time.Second)
			s.ExpectQuiet(model.DeadLetters)
			s.DLQ.Ready = 4
			drain(s.DLQ, 4)
			s.RunFor(3 * time.Minute)
			s.ExpectFiring(model.DeadLetters, "4 dead letters reached orders.dlq")
			s.Restart()
			s.RunFor(70 * time.Second)
			s.ExpectFiringUnknown(model.DeadLetters)
			s.RunFor(3 * time.Minute)
			s.ExpectNoFinding(model.DeadLetters)
		})
	}
}

func TestDLQWhoseConsumerNeverAcksFires(t *testing.T) {
	s := sim.New(t, "")
	s.DLQ.Consumers, s.DLQ.Ready = 1, 2
	s.DLQ.Deliver(2)
	s.RunFor(time.Second)
	s.ExpectFiring(model.DeadLetters, "2 dead letters in orders.dlq")
}

func TestReplayOfOldDeadLettersResolvesAndStaysResolved(t *testing.T) {
	for _, lags := range [][2]int{{9, 0}, {0, 9}} {
		s := sim.New(t, "")
		s.DLQ.Ready, s.DLQ.DepthLag, s.DLQ.CountersLag = 300, lags[0], lags[1]
		s.RunFor(20 * time.Minute)
		s.DLQCommand(func() { s.DLQ.Work(300) })
		s.RunFor(90 * time.Second)
		s.RunFor(10*time.Minute, func() { s.ExpectNoFinding(model.DeadLetters) })
	}
}

func TestArrivalInADLQThatWasAlreadyFullSetsTheLastArrival(t *testing.T) {
	s := sim.New(t, "")
	s.DLQ.Ready = 3
	s.RunFor(2 * time.Hour)
	if f := s.ExpectFiring(model.DeadLetters); !f.LastArrival.IsZero() {
		t.Errorf("nothing arrived, but the last arrival is %v", f.LastArrival)
	}
	s.DLQ.Ready += 2000
	s.RunFor(5 * time.Second)
	if f := s.ExpectFiring(model.DeadLetters, "2,003"); s.Now.Sub(f.LastArrival) > sim.SweepPeriod {
		t.Errorf("the last arrival is %v", f.LastArrival)
	}
}

func TestDeadLettersWithoutARouteFireUnlessHeldOnlyBriefly(t *testing.T) {
	s := sim.New(t, "")
	held := int64(2)
	s.Orders.Override = func(stats *model.QueueStats) { stats.HeldDeadLetters = model.Some(held) }
	s.RunFor(10 * time.Second)
	held = 0
	s.RunFor(time.Minute)
	s.ExpectQuiet(model.DeadLetters)
	held = 2
	s.RunFor(time.Minute)
	s.ExpectFiring(model.DeadLetters, "2 dead letters held in orders")
}

func TestTapFiresBeforeAnySweepAndSaysWhy(t *testing.T) {
	s := sim.New(t, "tap: true")
	s.RunFor(10 * time.Second)
	s.Tap(
		model.Deaths{Source: "orders", Reason: "expired", Count: 2},
		model.Deaths{Source: "orders", Reason: "rejected", Count: 14, MessageIDs: []string{"m-7"}},
	)
	f := s.ExpectFiring(model.DeadLetters, "14 from orders, rejected; 2 expired")
	if strings.Join(f.MessageIDs, " ") != "m-7" || strings.Contains(f.Cause, "m-7") {
		t.Errorf("the IDs are %q, and the cause is %q", f.MessageIDs, f.Cause)
	}
	s.RunFor(90 * time.Second) // someone purged it at once
	s.ExpectNoFinding(model.DeadLetters)
}

func TestSharedDLQGoesToTheDefaultOwnerUnlessATapNamesTheSource(t *testing.T) {
	for _, tapped := range []bool{false, true} {
		s := sim.NewWith(t, `contracts: [{queues: orders, owner: payments, tap: true}, {queues: emails, owner: checkout}]`)
		s.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
		s.RunFor(10 * time.Second)
		want := "platform"
		if tapped {
			want = "checkout"
			s.Tap(model.Deaths{Source: "emails", Reason: "rejected", Count: 3})
		}
		s.DLQ.Ready = 3
		s.RunFor(20 * time.Second)
		s.Restart()
		s.RunFor(10 * time.Minute)
		if f := s.ExpectFiring(model.DeadLetters, "3 dead letters"); f.Owner != want || len(s.Opened) != 1 {
			t.Errorf("tapped %v: it goes to %s in %d incidents, want %s in one", tapped, f.Owner, len(s.Opened), want)
		}
	}
}

func TestProbeOfAQuorumQueueWithoutALeaderEmptiesNothing(t *testing.T) {
	s := sim.New(t, "tier: critical")
	probe := func(ready int64) func() {
		return func() { s.Probe("orders.dlq", ready) }
	}
	s.DLQ.Type, s.DLQ.Ready = model.Quorum, 3
	s.RunFor(10*time.Second, probe(3))
	arrived := s.ExpectFiring(model.DeadLetters).LastArrival

	s.RunFor(2*time.Minute, probe(0))
	s.ExpectFiring(model.DeadLetters, "3 dead letters")
	s.RunFor(10*time.Second, probe(3))
	if f := s.ExpectFiring(model.DeadLetters); !f.LastArrival.Equal(arrived) {
		t.Error("the leader's return counts as new dead letters")
	}

	s.StopNode(2)
	s.DLQ.Ready = 40
	s.RunFor(10*time.Second, probe(3))
	s.ExpectFiring(model.DeadLetters, "40 dead letters")

	s.DLQ.Ready = 0
	s.RunFor(2*time.Minute, probe(0))
	s.ExpectNoFinding(model.DeadLetters)
}

func TestTapThatWouldBeUnsafeIsReportedAndTheDLQIsPolled(t *testing.T) {
	s := sim.New(t, "tap: true")
	s.Orders.Type = model.Quorum
	s.Orders.Arguments.DeadLetterStrategy, s.Orders.Arguments.Overflow = "at-least-once", "reject-publish"
	s.DLQ.Ready = 1
	s.RunFor(10 * time.Second)
	s.ExpectFiring(model.DeadLetters)
	r := s.Loop.Report()
	if len(r.Taps) != 1 || r.Taps[0].Problem == nil ||
		len(r.Unseen) != 1 || !strings.Contains(r.Unseen[0].Reason, "at least once") {
		t.Errorf("the taps are %+v, and unseen is %+v", r.Taps, r.Unseen)
	}
}

func TestInspectingAnUnchangedDLQIsNotAnArrival(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.DLQ.Type, s.DLQ.Ready, s.DLQ.CountersLag = model.Quorum, 300, 7
	probe := func() { s.Probe("orders.dlq", s.DLQ.Ready) }
	s.RunFor(2*time.Hour, probe)

	s.DLQCommand(func() {
		s.DLQ.Deliver(300)
		s.RunFor(6*time.Second, probe)
		s.DLQ.Publish(300)
		s.DLQ.Ack(300)
	})
	s.RunFor(2*time.Minute, probe)
	if f := s.ExpectFiring(model.DeadLetters, "300 dead letters in"); !f.LastArrival.IsZero() {
		t.Errorf("nothing arrived, but the last arrival is %v", f.LastArrival)
	}
}

func TestDLQInBreachIsJudgedSoonAfterAStart(t *testing.T) {
	s := sim.New(t, "")
	s.DLQ.Ready = 3
	s.RunFor(20 * time.Second)
	if q := s.Loop.Report().Queue(s.DLQ.ID); !q.Judged() {
		t.Errorf("unknown are %v", q.Unknown.Names())
	}
}
