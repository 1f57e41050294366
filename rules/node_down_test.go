package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestOneNodeDownIsAWarningAfterTenMinutes(t *testing.T) {
	s := sim.New(t, "")
	s.StopNode(2)
	s.RunFor(9 * time.Minute)
	if len(s.Opened) > 0 {
		t.Error("it fired early")
	}
	s.RunFor(2 * time.Minute)
	f := s.ExpectFiring(model.NodeDown, "every majority is intact")
	if f.Severity != model.Warning || f.Node != "rabbit@c" {
		t.Errorf("got %+v", f)
	}
	s.Nodes = s.Nodes[:2]
	s.RunFor(5 * time.Second)
	if s.LastEnding() != model.Deleted {
		t.Errorf("a node that left the cluster ended as %q", s.LastEnding())
	}
}

func TestRollingRestartIsQuiet(t *testing.T) {
	s := sim.New(t, "tier: critical")
	for i, healthy := range slices.Clone(s.Nodes) {
		s.StopNode(i)
		setOnlineReplicas(s, 2)
		s.RunFor(3 * time.Minute)
		s.Nodes[i] = healthy
		s.RunFor(30 * time.Second) // its replica is still catching up
		setOnlineReplicas(s, 3)
		s.RunFor(30 * time.Second)
	}
	s.ExpectQuiet(model.NodeDown)
}

func TestLostMajorityIsOneCriticalIncident(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.StopNode(1)
	s.StopNode(2)
	setOnlineReplicas(s, 1)
	s.RunFor(time.Minute)
	folded := func(i model.Incident) bool { return i.FoldedInto != nil }
	causes := slices.DeleteFunc(slices.Clone(s.Loop.Report().Incidents), folded)
	if len(causes) != 1 || causes[0].Severity != model.Critical || len(causes[0].Symptoms) != 2 {
		t.Errorf("want one cause with the other node and the queue folded in, got %+v", causes)
	}
}

func TestHalfOfTheNodesIsNotAMajority(t *testing.T) {
	s := sim.New(t, "")
	s.Nodes = append(s.Nodes, model.Node{Name: "rabbit@d"})
	s.StopNode(2)
	s.StopNode(3)
	s.RunFor(time.Minute)
	found := s.Findings(model.NodeDown)
	if len(found) != 2 || found[0].Severity != model.Critical || found[0].State != model.Firing {
		t.Errorf("with 2 of 4 nodes down, want two critical findings, got %+v", found)
	}
}
