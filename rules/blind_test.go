package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestClusterUnseenForAMinuteIsCriticalAndResolvesNothing(t *testing.T) {
	for name, lose := range map[string]func(*sim.Cluster){
		"refused": func(s *sim.Cluster) { s.SweepProblem = sim.Refused; s.RunFor(10 * time.Minute) },
		"hung": func(s *sim.Cluster) {
			for range 600 {
				s.Idle(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "")
			s.DLQ.Ready = 1
			s.RunFor(time.Minute)
			s.DLQ.Ready = 0
			lose(s)
			f := blindFor(s, "platform")
			rig.WantText(t, f.Summary, "cannot see the cluster")
			rig.Want(t, "the queues' owner", blindFor(s, "payments").Severity, model.Warning)
			if f.Severity != model.Critical || s.Loop.Report().Up {
				t.Errorf("got %+v", f)
			}
			s.ExpectFiringUnknown(model.DeadLetters)

			s.SweepProblem = nil
			s.RunFor(70 * time.Second)
			s.ExpectNoFinding(model.Blind)
			s.ExpectNoFinding(model.DeadLetters)
		})
	}
}

func TestOneFailedSweepIsNotAnIncident(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(10 * time.Second)
	s.SweepProblem = sim.Refused
	s.RunFor(20 * time.Second)
	s.SweepProblem = nil
	s.RunFor(5 * time.Minute)
	s.ExpectQuiet(model.Blind)
}

func TestHiddenVhostIsBlindAndItsIncidentsStayOpen(t *testing.T) {
	s := sim.New(t, "")
	s.DLQ.Ready = 1
	s.RunFor(time.Minute)
	s.Vhost.Problem = &model.Problem{Reason: "no permission", Fix: "Grant it."}
	s.RunFor(10 * time.Minute)
	s.ExpectFiring(model.Blind, "vhost /", "no permission")
	s.ExpectFiringUnknown(model.DeadLetters)
}

func TestUnseenNodesAreBlindWhileQueuesAreWatched(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(10 * time.Second)
	s.NodesProblem, s.DLQ.Ready = &model.Problem{Reason: "not a monitoring user", Fix: "Tag it."}, 1
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.Blind, "nodes", "not a monitoring user")
	s.ExpectUnknown(model.NodeDown)
	s.ExpectFiring(model.DeadLetters)
}

func TestUnreachableAppIsBlindToItsOwner(t *testing.T) {
	s := sim.NewWithApp(t, "")
	s.AppProblem = sim.Refused
	s.RunFor(3 * time.Minute)
	if f := s.ExpectFiring(model.Blind, "app shop"); f.Owner != "checkout" {
		t.Errorf("it goes to %s", f.Owner)
	}
}

func TestAnAPIThatIsDownMostOfTheTimeIsBlindAndOneOutageIsNot(t *testing.T) {
	for outages, blind := range map[int]bool{1: false, 3: true} {
		s := sim.New(t, "")
		s.RunFor(5 * time.Minute)
		for range outages {
			s.SweepProblem = sim.Refused
			s.RunFor(35 * time.Second)
			s.SweepProblem = nil
			s.RunFor(10 * time.Second)
		}
		s.RunFor(20 * time.Second)
		if opened := len(s.Opened) > 0; opened != blind {
			t.Errorf("after %d outages, an incident opened: %t", outages, opened)
		}
	}
}
