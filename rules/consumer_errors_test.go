package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// consuming makes the app consume "orders", naming no vhost.
func (s *sim) consuming(c model.Consuming) {
	c.Queue.Name = "orders"
	s.activity.Consuming = []model.Consuming{c}
}

func TestHandlerErrorsAndTheirDeadLettersAreOneIncident(t *testing.T) {
	s := newAppSim(t, "")
	s.consuming(model.Consuming{Handled: 10, Failed: 5, Classes: map[string]float64{"timeout": 4, "invalid": 1}})
	s.run(3*time.Minute, func() { s.dlq.ready++ })
	if f := s.fires(model.ConsumerErrors, "shop failed", "50%"); f.Owner != "payments" || !strings.Contains(f.Cause, "timeout") {
		t.Errorf("got %+v", f)
	}
	s.fires(model.DeadLetters)
	if len(s.opened) != 1 {
		t.Errorf("there are %d incidents", len(s.opened))
	}

	s.appProblem = refused
	s.run(20 * time.Minute)
	s.held(model.ConsumerErrors)
}

func TestOneErrorInTwoMessagesIsNoIncident(t *testing.T) {
	s := newAppSim(t, "tier: critical")
	s.run(10 * time.Minute)
	s.consuming(model.Consuming{Handled: 2, Failed: 1})
	s.run(5 * time.Second)
	s.consuming(model.Consuming{})
	s.run(4 * time.Minute)
	s.quiet(model.ConsumerErrors)
}

func TestFewMessagesJustAfterAnAppWasUnseenResolveNothing(t *testing.T) {
	s := newAppSim(t, "")
	trickle := func() {
		s.consuming(model.Consuming{})
		if s.seconds%10 == 0 {
			s.consuming(model.Consuming{Handled: 1, Failed: 1})
		}
	}
	s.run(10*time.Minute, trickle)
	s.appProblem = refused
	s.run(10 * time.Minute)
	s.appProblem = nil
	s.run(2*time.Minute, trickle)
	s.held(model.ConsumerErrors)
}
