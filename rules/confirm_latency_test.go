package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func confirms(quick, slow float64) model.Publishing {
	histogram := model.Histogram{{To: 0.01, Count: quick}, {From: 2, To: 4, Count: slow}}
	return model.Publishing{Published: quick + slow, Confirms: histogram}
}

func TestSlowConfirmsAreJudgedByTheContractOfTheTargetQueue(t *testing.T) {
	s := sim.NewWithApp(t, "tier: critical")
	s.AppPublishes(confirms(90, 10))
	s.RunFor(time.Minute)
	f := s.ExpectFiring(model.ConfirmLatency, "exchange shop", "limit of 1s", "it routes to orders")
	if f.Owner != "checkout" || f.Severity != model.Critical {
		t.Errorf("got %+v", f)
	}
}

func TestPublishThatIsNeverConfirmedFires(t *testing.T) {
	s := sim.NewWithApp(t, "")
	s.AppPublishes(model.Publishing{OldestUnconfirmed: 90})
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.ConfirmLatency, "has waited 1m30s")
}

func TestOneSlowConfirmIsHealthy(t *testing.T) {
	s := sim.NewWithApp(t, "tier: critical")
	s.AppPublishes(confirms(1, 1))
	s.RunFor(5 * time.Second)
	s.AppPublishes(confirms(1, 0))
	s.RunFor(10 * time.Minute)
	s.ExpectQuiet(model.ConfirmLatency)
}

func TestABrokerThatFreezesDoesNotEndSlowConfirms(t *testing.T) {
	s := sim.NewWithApp(t, "tier: critical")
	s.AppPublishes(confirms(90, 10))
	s.RunFor(time.Minute)
	s.SweepProblem, s.Activity = sim.Refused, model.Activity{}
	s.RunFor(10 * time.Minute)
	s.ExpectFiringUnknown(model.ConfirmLatency)
	s.ExpectNoRecovery()
}
