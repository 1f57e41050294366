package window_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestLeaderChangeNeitherEmptiesNorGrowsAQuorumQueue(t *testing.T) {
	for name, disturb := range map[string]func(s *sim.Cluster) (leader string){
		"its leader moves": func(*sim.Cluster) string { return "rabbit@b" },
		"a node comes back": func(s *sim.Cluster) string {
			healthy := slices.Clone(s.Nodes)
			s.StopNode(2)
			s.RunFor(time.Minute)
			s.Nodes = healthy
			return "rabbit@a"
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "resolve_after: 1s")
			s.DLQ.Type, s.DLQ.Ready = model.Quorum, 3
			s.RunFor(time.Minute)
			arrived := s.ExpectFiring(model.DeadLetters).LastArrival

			leader := disturb(s)
			s.DLQ.Override = func(stats *model.QueueStats) { stats.Node, stats.Persistent = leader, model.Some[int64](3) }
			for _, wrongDepth := range []int64{0, 0, 6, 6, 6, 6, 6} {
				s.DLQ.Ready = wrongDepth
				s.RunFor(sim.SweepPeriod)
				s.ExpectFiringUnknown(model.DeadLetters)
			}
			s.DLQ.Ready = 3
			s.RunFor(time.Minute)
			if f := s.ExpectFiring(model.DeadLetters, "3 dead letters"); !f.LastArrival.Equal(arrived) {
				t.Error("the leader change counts as new dead letters")
			}
		})
	}
}

func TestDoubledDepthIsUnknownWhileANodeIsDownAndARealRiseIsNot(t *testing.T) {
	s := sim.New(t, "")
	persistent := int64(3)
	s.DLQ.Type, s.DLQ.Ready = model.Quorum, 3
	s.DLQ.Override = func(stats *model.QueueStats) { stats.Persistent = model.Some(persistent) }
	s.StopNode(2)
	s.RunFor(time.Minute)
	s.DLQ.Ready = 6
	s.RunFor(time.Minute)
	s.ExpectFiringUnknown(model.DeadLetters)
	persistent = 6
	s.RunFor(sim.SweepPeriod)
	s.ExpectFiring(model.DeadLetters, "6 dead letters")
}
