package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func (s *sim) stop(node int) {
	s.nodes[node] = model.Node{Name: s.nodes[node].Name, Running: model.Some(false)}
}

func TestOneNodeDownIsAWarningAfterTenMinutes(t *testing.T) {
	s := newSim(t, "")
	s.stop(2)
	s.run(9 * time.Minute)
	if len(s.opened) > 0 {
		t.Error("it fired early")
	}
	s.run(2 * time.Minute)
	if f := s.fires(model.NodeDown, "every majority is intact"); f.Severity != model.Warning || f.Node != "rabbit@c" {
		t.Errorf("got %+v", f)
	}
	s.nodes = s.nodes[:2]
	s.run(5 * time.Second)
	if s.ending() != model.Deleted {
		t.Errorf("a node that left the cluster ended as %q", s.ending())
	}
}

func TestRollingRestartIsQuiet(t *testing.T) {
	s := newSim(t, "tier: critical")
	for i, healthy := range slices.Clone(s.nodes) {
		s.stop(i)
		s.replicas(2)
		s.run(3 * time.Minute)
		s.nodes[i] = healthy
		s.run(30 * time.Second) // its replica is still catching up
		s.replicas(3)
		s.run(30 * time.Second)
	}
	s.quiet(model.NodeDown)
}

func TestLostMajorityIsOneCriticalIncident(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.stop(1)
	s.stop(2)
	s.replicas(1)
	s.run(time.Minute)
	causes := slices.DeleteFunc(slices.Clone(s.loop.Report().Incidents), func(i model.Incident) bool { return i.FoldedInto != nil })
	if len(causes) != 1 || causes[0].Severity != model.Critical || len(causes[0].Symptoms) != 2 {
		t.Errorf("want one cause with the other node and the queue folded in, got %+v", causes)
	}
}

func TestHalfOfTheNodesIsNotAMajority(t *testing.T) {
	s := newSim(t, "")
	s.nodes = append(s.nodes, model.Node{Name: "rabbit@d"})
	s.stop(2)
	s.stop(3)
	s.run(time.Minute)
	found := s.findings(model.NodeDown)
	if len(found) != 2 || found[0].Severity != model.Critical || found[0].State != model.Firing {
		t.Errorf("with 2 of 4 nodes down, want two critical findings, got %+v", found)
	}
}
