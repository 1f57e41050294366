package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestClusterUnseenForAMinuteIsCriticalAndResolvesNothing(t *testing.T) {
	for name, lose := range map[string]func(*sim){
		"refused": func(s *sim) { s.sweepProblem = refused; s.run(10 * time.Minute) },
		"hung": func(s *sim) {
			for range 600 {
				s.wait(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, "")
			s.dlq.ready = 1
			s.run(time.Minute)
			s.dlq.ready = 0
			lose(s)
			if f := s.fires(model.Blind, "cannot see the cluster"); f.Severity != model.Critical || f.Owner != "platform" || s.loop.Report().Up {
				t.Errorf("got %+v", f)
			}
			s.held(model.DeadLetters)

			s.sweepProblem = nil
			s.run(70 * time.Second)
			s.clear(model.Blind)
			s.clear(model.DeadLetters)
		})
	}
}

func TestOneFailedSweepIsNoIncident(t *testing.T) {
	s := newSim(t, "")
	s.run(10 * time.Second)
	s.sweepProblem = refused
	s.run(20 * time.Second)
	s.sweepProblem = nil
	s.run(5 * time.Minute)
	s.quiet(model.Blind)
}

func TestHiddenVhostIsBlindAndItsIncidentsStayOpen(t *testing.T) {
	s := newSim(t, "")
	s.dlq.ready = 1
	s.run(time.Minute)
	s.vhost.Problem = &model.Problem{Reason: "no permission", Fix: "Grant it."}
	s.run(10 * time.Minute)
	s.fires(model.Blind, "vhost /", "no permission")
	s.held(model.DeadLetters)
}

func TestUnseenNodesAreBlindWhileQueuesAreWatched(t *testing.T) {
	s := newSim(t, "")
	s.run(10 * time.Second)
	s.nodesProblem, s.dlq.ready = &model.Problem{Reason: "not a monitoring user", Fix: "Tag it."}, 1
	s.run(3 * time.Minute)
	s.fires(model.Blind, "nodes", "not a monitoring user")
	s.unknown(model.NodeDown)
	s.fires(model.DeadLetters)
}

func TestUnreachableAppIsBlindToItsOwner(t *testing.T) {
	s := newAppSim(t, "")
	s.appProblem = refused
	s.run(3 * time.Minute)
	if f := s.fires(model.Blind, "app shop"); f.Owner != "checkout" {
		t.Errorf("it goes to %s", f.Owner)
	}
}
