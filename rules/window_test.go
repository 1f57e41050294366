package rules_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestPendingTimerGoesOnAfterARestartAndPausesWhileUnknown(t *testing.T) {
	s := newSim(t, "max_ready: 1")
	s.orders.publish(2)
	s.run(61 * time.Second)
	s.restart()
	s.orders.spoil = noCounts
	s.run(10 * time.Minute)
	s.orders.spoil = nil
	s.run(50 * time.Second)
	if len(s.opened) > 0 {
		t.Fatal("unknown time counted")
	}
	s.run(20 * time.Second)
	s.fires(model.Backlog)
}

func TestSuspendedProcessCountsNoneOfTheGap(t *testing.T) {
	s := newSim(t, "max_ready: 1, max_silence: 30m, max_wait: off")
	s.orders.publish(2)
	s.run(30 * time.Second)
	s.wait(3 * time.Hour)
	s.run(30 * time.Second)
	if len(s.opened) > 0 {
		t.Errorf("got %+v", s.opened)
	}
}

func TestDeletedQueueClosesAsDeleted(t *testing.T) {
	s := newSim(t, "")
	s.dlq.ready = 1
	s.run(time.Minute)
	clear(s.queues)
	s.run(5 * time.Second)
	if s.ending() != model.Deleted || len(s.loop.Report().Queues) > 0 {
		t.Errorf("it ended as %q", s.ending())
	}
}

func TestReloadKeepsTheWindowAndMovesAFindingToItsNewOwner(t *testing.T) {
	s := newSim(t, "")
	s.orders.publish(1)
	s.run(15 * time.Minute)
	s.reload(`contracts: [{queues: "orders*", owner: checkout}]`)
	s.run(5 * time.Second)
	if f := s.fires(model.Stalled); f.Owner != "checkout" || s.ending() != "" {
		t.Errorf("it is %s's, and an incident ended as %q", f.Owner, s.ending())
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
		s := newSim(t, "")
		last := int64(0)
		for _, s.orders.Published = range c.seen {
			s.run(sweepPeriod)
			got := s.loop.Report().Queue(id("orders")).Stats.Counters.Value.Published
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
	s := newSim(t, "")
	busy := func() { s.orders.publish(int64(s.seconds % 7)); s.orders.work(3) }
	s.run(2*time.Minute, busy)
	early := s.loop.Report()
	copied := slices.Clone(early.Queue(id("orders")).History)

	s.run(3*time.Hour, busy)
	late := s.loop.Report()
	if !slices.Equal(copied, early.Queue(id("orders")).History) {
		t.Error("a published history changed")
	}
	if busy, idle := len(late.Queue(id("orders")).History), len(late.Queue(id("orders.dlq")).History); busy > 36 || idle != 1 {
		t.Errorf("a busy queue has %d samples and an idle one %d", busy, idle)
	}
}

func TestHalfAnHourOfHealthyMixedTrafficOpensNoIncident(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := newSim(t, "tier: critical")
		batch, auto, stream := s.declare("batch", model.Settings{}), s.declare("auto", model.Settings{}), s.declare("events", model.Settings{})
		s.declare("idle", model.Settings{})
		batch.consumers, auto.consumers, stream.Type = 2, 1, model.Stream
		for _, name := range slices.Sorted(maps.Keys(s.queues)) {
			s.queues[name].depthLag, s.queues[name].countersLag = random.IntN(10), random.IntN(10)
		}
		s.run(30*time.Minute, func() {
			s.orders.publish(random.Int64N(20))
			if random.IntN(60) == 0 {
				s.orders.publish(500)
			}
			// Its one consumer is away for ten seconds in every hundred.
			s.orders.consumers = min(int64(s.seconds%100/10), 1)
			s.orders.work(100 * s.orders.consumers)
			batch.work(100)
			if s.seconds%900 == 60 {
				batch.publish(50000)
			}
			auto.publish(200)
			auto.autoAck(190 + random.Int64N(30))
			stream.publish(100)

			reply := fmt.Sprint("amq.gen-", s.seconds%13)
			if s.queues[reply] != nil {
				delete(s.queues, reply)
			} else {
				q := s.declare(reply, model.Settings{})
				q.Exclusive, q.Durable, q.ready = true, false, 1
			}
		})
		s.quiet(model.Stalled)
	}
}

func TestLiveLaneWithNothingLeftToProbeIsNoFailedSource(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.run(time.Second)
	s.observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: []model.Probe{{Queue: id("orders")}}})
	s.reload("")
	s.run(time.Minute)
	for _, source := range s.loop.Report().Sources {
		if !source.Up {
			t.Errorf("%s is down: %v", source.Name(), source.Problem)
		}
	}
}
