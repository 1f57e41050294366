package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestQuorumQueueThatChangesHandsNeitherEmptiesNorGrows(t *testing.T) {
	for name, disturb := range map[string]func(s *sim) (leader string){
		"its leader moves": func(*sim) string { return "rabbit@b" },
		"a node comes back": func(s *sim) string {
			healthy := slices.Clone(s.nodes)
			s.stop(2)
			s.run(time.Minute)
			s.nodes = healthy
			return "rabbit@a"
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, "resolve_after: 1s")
			s.dlq.Type, s.dlq.ready = model.Quorum, 3
			s.run(time.Minute)
			arrived := s.fires(model.DeadLetters).LastArrival

			leader := disturb(s)
			s.dlq.spoil = func(stats *model.QueueStats) { stats.Node, stats.Persistent = leader, model.Some[int64](3) }
			for _, misread := range []int64{0, 0, 6, 6, 6, 6, 6} {
				s.dlq.ready = misread
				s.run(sweepPeriod)
				s.held(model.DeadLetters)
			}
			s.dlq.ready = 3
			s.run(time.Minute)
			if f := s.fires(model.DeadLetters, "3 dead letters"); !f.LastArrival.Equal(arrived) {
				t.Error("the handover counts as new dead letters")
			}
		})
	}
}

func TestDoubledDepthIsDoubtedWhileANodeIsDownAndARealRiseIsNot(t *testing.T) {
	s := newSim(t, "")
	persistent := int64(3)
	s.dlq.Type, s.dlq.ready = model.Quorum, 3
	s.dlq.spoil = func(stats *model.QueueStats) { stats.Persistent = model.Some(persistent) }
	s.stop(2)
	s.run(time.Minute)
	s.dlq.ready = 6
	s.run(time.Minute)
	s.held(model.DeadLetters)
	persistent = 6
	s.run(sweepPeriod)
	s.fires(model.DeadLetters, "6 dead letters")
}
