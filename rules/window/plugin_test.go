package window_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestCountersContinueWhenThePluginsSumsStartAgain(t *testing.T) {
	s := sim.New(t, "")
	s.Plugin, s.Orders.Published = model.PluginStatus{InUse: true, Since: time.Unix(1, 0)}, 100
	s.RunFor(time.Minute)
	s.Plugin.Since, s.Orders.Published = time.Unix(2, 0), 5000
	s.RunFor(sim.SweepPeriod)
	s.Orders.Published += 7
	s.RunFor(sim.SweepPeriod)
	rig.Want(t, "published", s.Loop.Report().Queue(sim.ID("orders")).Stats.Counters.Value.Published, 107)
}

// afterRejoin has three dead letters in a quorum queue, read from the plugin. A follower has just come back.
func afterRejoin(t *testing.T) *sim.Cluster {
	s := sim.New(t, "resolve_after: 1s")
	s.Plugin.InUse = true
	s.DLQ.Type, s.DLQ.Ready = model.Quorum, 3
	s.DLQ.Override = func(stats *model.QueueStats) { stats.Persistent = model.Some[int64](3) }
	healthy := slices.Clone(s.Nodes)
	s.StopNode(2)
	s.RunFor(time.Minute)
	s.Nodes = healthy
	s.RunFor(sim.SweepPeriod)
	return s
}

func TestThePluginsNumbersStayKnownWhenAFollowerComesBack(t *testing.T) {
	s := afterRejoin(t)
	rig.Want(t, "depth", s.Loop.Report().Queue(sim.ID("orders.dlq")).Stats.Ready, model.Some[int64](3))
}

func TestSwitchToTheAPIAfterARejoinNeitherEmptiesNorGrowsAQuorumQueue(t *testing.T) {
	for wrongDepth, after := range map[int64]time.Duration{0: 0, 6: time.Minute} {
		s := afterRejoin(t)
		s.RunFor(after)
		s.Plugin.InUse, s.DLQ.Ready = false, wrongDepth
		s.RunFor(2 * sim.SweepPeriod)
		s.ExpectFiringUnknown(model.DeadLetters)
		s.DLQ.Ready = 3
		s.RunFor(time.Minute)
		s.ExpectFiring(model.DeadLetters, "3 dead letters")
	}
}
