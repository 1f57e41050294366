package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func setOnlineReplicas(s *sim.Cluster, online uint8) {
	s.Orders.Type = model.Quorum
	s.Orders.Override = func(stats *model.QueueStats) {
		stats.Members, stats.Online, stats.MemberNodes = 3, online, "rabbit@a rabbit@b rabbit@c"
	}
}

func TestQueueThatIsDownOrWithoutAMajorityFires(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Orders.Override = func(stats *model.QueueStats) { *stats = model.QueueStats{State: "down"} }
	s.RunFor(time.Minute)
	s.ExpectFiring(model.QueueDown, "is down")
	setOnlineReplicas(s, 1)
	s.RunFor(10 * time.Second)
	s.ExpectFiring(model.QueueDown, "1 of its 3 replicas")
}

func TestMissingReplicaIsTheQueuesProblemOnlyIfEveryNodeRuns(t *testing.T) {
	s := sim.New(t, "tier: critical")
	setOnlineReplicas(s, 2)
	s.StopNode(1)
	s.RunFor(9 * time.Minute)
	s.ExpectQuiet(model.QueueDown)
	s.Nodes[1].Running = model.Some(true)
	s.RunFor(11 * time.Minute)
	if f := s.ExpectFiring(model.QueueDown, "2 of its 3"); f.Severity != model.Warning {
		t.Errorf("it is %s", f.Severity)
	}
}

func TestQueueOfADrainedNodeIsOnlyAWarning(t *testing.T) {
	s := sim.New(t, "tier: critical")
	healthy := s.Nodes[0]
	s.StopNode(0)
	s.Nodes[0].Draining = true // it was stopped within a sweep of being drained
	s.Orders.Override = func(stats *model.QueueStats) { *stats = model.QueueStats{State: "down", Node: "rabbit@a"} }
	s.RunFor(45 * time.Second)
	s.Nodes[0] = healthy
	for _, want := range []model.Severity{model.Warning, model.Critical} {
		s.RunFor(sim.SweepPeriod)
		if s.ExpectFiring(model.QueueDown).Severity != want {
			t.Errorf("with the node back, it should be %s by now", want)
		}
	}
}

func TestQueueThatIsDownFiresAlthoughTheTopologyLeavesItOut(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Topology.Seen = map[model.QueueID]struct{}{sim.ID("orders.dlq"): {}}
	s.Orders.Override = func(stats *model.QueueStats) { *stats = model.QueueStats{State: "down"} }
	s.RunFor(time.Minute)
	s.ExpectFiring(model.QueueDown, "is down")
}

func TestAQueueThatDoesNotAnswerIsDown(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Orders.Override = func(stats *model.QueueStats) { *stats = model.QueueStats{State: model.Unresponsive} }
	s.RunFor(10 * time.Minute)
	s.ExpectFiring(model.QueueDown, "not answering")
	s.ExpectNoFinding(model.Blind)
}
