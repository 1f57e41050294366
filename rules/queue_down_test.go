package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func (s *sim) replicas(online uint8) {
	s.orders.Type = model.Quorum
	s.orders.spoil = func(stats *model.QueueStats) { stats.Members, stats.Online = 3, online }
}

func TestQueueThatIsDownOrWithoutAMajorityFires(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.orders.spoil = func(stats *model.QueueStats) { *stats = model.QueueStats{State: "down"} }
	s.run(time.Minute)
	s.fires(model.QueueDown, "is down")
	s.replicas(1)
	s.run(10 * time.Second)
	s.fires(model.QueueDown, "1 of its 3 replicas")
}

func TestMissingReplicaIsTheQueuesProblemOnlyIfEveryNodeRuns(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.replicas(2)
	s.stop(1)
	s.run(9 * time.Minute)
	s.quiet(model.QueueDown)
	s.nodes[1].Running = model.Some(true)
	s.run(11 * time.Minute)
	if f := s.fires(model.QueueDown, "2 of its 3"); f.Severity != model.Warning {
		t.Errorf("it is %s", f.Severity)
	}
}

func TestQueueOfADrainedNodeIsOnlyAWarning(t *testing.T) {
	s := newSim(t, "tier: critical")
	healthy := s.nodes[0]
	s.stop(0)
	s.nodes[0].Draining = true // it was stopped within a sweep of being drained
	s.orders.spoil = func(stats *model.QueueStats) { *stats = model.QueueStats{State: "down", Node: "rabbit@a"} }
	s.run(45 * time.Second)
	s.nodes[0] = healthy
	for _, want := range []model.Severity{model.Warning, model.Critical} {
		s.run(sweepPeriod)
		if s.fires(model.QueueDown).Severity != want {
			t.Errorf("with the node back, it should be %s by now", want)
		}
	}
}

func TestQueueThatIsDownFiresThoughTheTopologyLeavesItOut(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.topology.Seen = map[model.QueueID]struct{}{id("orders.dlq"): {}}
	s.orders.spoil = func(stats *model.QueueStats) { *stats = model.QueueStats{State: "down"} }
	s.run(time.Minute)
	s.fires(model.QueueDown, "is down")
}
