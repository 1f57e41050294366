package window_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func wantDeadLetters(s *sim.Cluster, queue string, want int64) {
	s.Helper()
	rig.Want(s.T, "dead letters of "+queue, s.Loop.Report().Queue(sim.ID(queue)).DeadLetters, want)
}

func TestDeadLettersCountOnceThroughReadsReplaysPurgesAndRestarts(t *testing.T) {
	forEachSetup(t, func(s readSim) {
		s.arrive(5)
		s.pass(time.Minute)
		s.DLQCommand(func() { copyToTail(s.DLQ, 5) })
		s.pass(2 * time.Minute)
		wantDeadLetters(s.Cluster, "orders.dlq", 5)
		s.DLQ.Ready = 0
		s.pass(s.Period)
		s.arrive(2)
		s.pass(2 * time.Minute)
		wantDeadLetters(s.Cluster, "orders.dlq", 7)
		s.DLQCommand(func() { s.DLQ.Work(2) })
		s.arrive(1)
		s.pass(3 * time.Minute)
		wantDeadLetters(s.Cluster, "orders.dlq", 8)
		s.Restart()
		s.DLQ.Ready += 3
		s.pass(3 * time.Minute)
		wantDeadLetters(s.Cluster, "orders.dlq", 3)
	})
}

func TestOldDeadLettersDoNotCountAndDepthAloneIsEnough(t *testing.T) {
	s := sim.New(t, "")
	s.DLQ.Ready = 40
	s.DLQ.Override = func(stats *model.QueueStats) { stats.Counters.Known = false }
	s.RunFor(time.Second)
	s.DLQ.Ready += 2
	s.RunFor(time.Minute)
	wantDeadLetters(s, "orders.dlq", 2)
	s.DLQ.Ready = 0
	s.RunFor(time.Minute)
	s.Restart()
	s.DLQ.Ready = 4
	s.RunFor(time.Minute)
	wantDeadLetters(s, "orders.dlq", 4)
}

func TestDeadLettersOfASharedDLQCountForTheirSource(t *testing.T) {
	for _, keys := range []string{"", "tap: true"} {
		s := sim.New(t, keys).WithNodeStats()
		s.Declare("orders2", sim.DeadLetterTo("dlx", "orders")).Consumers = 1
		s.RunFor(time.Minute)
		s.Orders.Publish(3)
		s.Orders.RejectInto(s.DLQ, 3)
		s.DLQ.Publish(1) // an application moves this one
		if keys != "" {
			s.Tap(model.Deaths{Source: "orders", Count: 3})
		}
		s.RunFor(2 * time.Minute)
		wantDeadLetters(s, "orders", 3)
		wantDeadLetters(s, "orders2", 0)
		wantDeadLetters(s, "orders.dlq", 1)
	}
}
