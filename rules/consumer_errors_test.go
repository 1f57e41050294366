package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestHandlerErrorsAndTheirDeadLettersAreOneIncident(t *testing.T) {
	s := sim.NewWithApp(t, "")
	s.AppConsumes(model.Consuming{Handled: 10, Failed: 5, Classes: map[string]float64{"timeout": 4, "invalid": 1}})
	s.RunFor(3*time.Minute, func() { s.DLQ.Ready++ })
	f := s.ExpectFiring(model.ConsumerErrors, "shop failed", "50%")
	if f.Owner != "payments" || !strings.Contains(f.Cause, "timeout") {
		t.Errorf("got %+v", f)
	}
	s.ExpectFiring(model.DeadLetters)
	if len(s.Opened) != 1 {
		t.Errorf("there are %d incidents", len(s.Opened))
	}

	s.AppProblem = sim.Refused
	s.RunFor(20 * time.Minute)
	s.ExpectFiringUnknown(model.ConsumerErrors)
}

func TestOneErrorInTwoMessagesIsNotAnIncident(t *testing.T) {
	s := sim.NewWithApp(t, "tier: critical")
	s.RunFor(10 * time.Minute)
	s.AppConsumes(model.Consuming{Handled: 2, Failed: 1})
	s.RunFor(5 * time.Second)
	s.AppConsumes(model.Consuming{})
	s.RunFor(4 * time.Minute)
	s.ExpectQuiet(model.ConsumerErrors)
}

func TestFewMessagesJustAfterAnAppWasUnseenResolveNothing(t *testing.T) {
	s := sim.NewWithApp(t, "")
	trickle := func() {
		s.AppConsumes(model.Consuming{})
		if s.Seconds%10 == 0 {
			s.AppConsumes(model.Consuming{Handled: 1, Failed: 1})
		}
	}
	s.RunFor(10*time.Minute, trickle)
	s.AppProblem = sim.Refused
	s.RunFor(10 * time.Minute)
	s.AppProblem = nil
	s.RunFor(2*time.Minute, trickle)
	s.ExpectFiringUnknown(model.ConsumerErrors)
}
