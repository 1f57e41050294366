package window_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestPendingTimerContinuesAfterARestartAndPausesWhileUnknown(t *testing.T) {
	s := sim.New(t, "max_ready: 1")
	s.Orders.Publish(2)
	s.RunFor(61 * time.Second)
	s.Restart()
	s.Orders.Override = sim.NoCounts
	s.RunFor(10 * time.Minute)
	s.Orders.Override = nil
	s.RunFor(50 * time.Second)
	rig.Want(t, "after unknown time", s.Findings(model.Backlog)[0].State, model.Pending)
	s.RunFor(20 * time.Second)
	s.ExpectFiring(model.Backlog)
}

func TestSuspendedProcessCountsNoneOfTheGap(t *testing.T) {
	s := sim.New(t, "max_ready: 1, max_silence: 30m, max_wait: off")
	s.Orders.Publish(2)
	s.RunFor(30 * time.Second)
	s.Idle(3 * time.Hour)
	s.RunFor(30 * time.Second)
	if len(s.Opened) > 0 {
		t.Errorf("got %+v", s.Opened)
	}
}

func TestDeletedQueueClosesAsDeleted(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Consumers = 0
	s.Orders.Publish(1)
	s.RunFor(3 * time.Minute)
	s.Vhost.Delivered.Value++ // so it may have been completed
	clear(s.Queues)
	s.RunFor(30 * time.Second)
	if s.LastEnding() != model.Deleted || len(s.Loop.Report().Queues) > 0 {
		t.Errorf("it ended as %q", s.LastEnding())
	}
}

func TestReloadKeepsTheWindowAndMovesAFindingToItsNewOwner(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Publish(1)
	s.RunFor(15 * time.Minute)
	s.Reload(`contracts: [{queues: "orders*", owner: checkout}]`)
	s.RunFor(5 * time.Second)
	if f := s.ExpectFiring(model.Stalled); f.Owner != "checkout" || s.LastEnding() != "" {
		t.Errorf("it is %s's, and an incident ended as %q", f.Owner, s.LastEnding())
	}
}

func TestCounterThatFallsOrFlipsBetweenNodesGivesNoFalseRate(t *testing.T) {
	for name, c := range map[string]struct {
		seen []int64
		want int64
	}{
		"reset":         {[]int64{1000, 1010, 0, 10, 20, 30, 40, 2000}, 3010},
		"load balancer": {[]int64{1000, 400, 1000, 400, 1000, 400, 1005}, 1005},
	} {
		s := sim.New(t, "")
		last := int64(0)
		for _, s.Orders.Published = range c.seen {
			s.RunFor(sim.SweepPeriod)
			got := s.Loop.Report().Queue(sim.ID("orders")).Stats.Counters.Value.Published
			if got < last {
				t.Errorf("%s: the counter fell from %d to %d", name, last, got)
			}
			last = got
		}
		if last != c.want {
			t.Errorf("%s: it counts %d, want %d", name, last, c.want)
		}
	}
}

func TestHistoryIsBoundedAndReportsNeverChange(t *testing.T) {
	s := sim.New(t, "")
	busy := func() { s.Orders.Publish(int64(s.Seconds % 7)); s.Orders.Work(3) }
	s.RunFor(2*time.Minute, busy)
	early := s.Loop.Report()
	copied := slices.Clone(early.Queue(sim.ID("orders")).History)

	s.RunFor(3*time.Hour, busy)
	late := s.Loop.Report()
	if !slices.Equal(copied, early.Queue(sim.ID("orders")).History) {
		t.Error("a published history changed")
	}
	long, short := len(late.Queue(sim.ID("orders")).History), len(late.Queue(sim.ID("orders.dlq")).History)
	if long > 36 || short != 1 {
		t.Errorf("a busy queue has %d samples and an idle one %d", long, short)
	}
}

func TestHalfAnHourOfHealthyMixedTrafficOpensNoIncident(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := sim.New(t, "tier: critical")
		batch, auto := s.Declare("batch", model.Settings{}), s.Declare("auto", model.Settings{})
		stream := s.Declare("events", model.Settings{})
		s.Declare("idle", model.Settings{})
		batch.Consumers, auto.Consumers, stream.Type = 2, 1, model.Stream
		for _, name := range slices.Sorted(maps.Keys(s.Queues)) {
			s.Queues[name].DepthLag, s.Queues[name].CountersLag = random.IntN(10), random.IntN(10)
		}
		s.RunFor(30*time.Minute, func() {
			s.Orders.Publish(random.Int64N(20))
			if random.IntN(60) == 0 {
				s.Orders.Publish(500)
			}
			// Its one consumer is away for ten seconds in every hundred.
			s.Orders.Consumers = min(int64(s.Seconds%100/10), 1)
			s.Orders.Work(100 * s.Orders.Consumers)
			batch.Work(100)
			if s.Seconds%900 == 60 {
				batch.Publish(50000)
			}
			auto.Publish(200)
			auto.AutoAck(190 + random.Int64N(30))
			stream.Publish(100)

			reply := fmt.Sprint("amq.gen-", s.Seconds%13)
			if s.Queues[reply] != nil {
				delete(s.Queues, reply)
			} else {
				q := s.Declare(reply, model.Settings{})
				q.Exclusive, q.Durable, q.Ready = true, false, 1
			}
		})
		s.ExpectQuiet(model.Stalled)
	}
}

func TestProbeSourceIsNotDownWhenThereIsNothingToProbe(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.RunFor(time.Second)
	s.Probe("orders", 0)
	s.Reload("")
	s.Probe("orders", 0) // it was on its way during the reload
	s.RunFor(time.Minute)
	for _, source := range s.Loop.Report().Sources {
		if !source.Up {
			t.Errorf("%s is down: %v", source.Name(), source.Problem)
		}
	}
}
