package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestConnectionPerMessageIsChurn(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(4*time.Minute, func() { s.Broker.ConnectionsOpened.Value += 200 })
	s.ExpectFiring(model.ConnectionChurn, "opened")
}

func TestManyClientsThatReconnectOnceAreNotChurn(t *testing.T) {
	s := sim.NewWith(t, "defaults: {tier: critical}")
	s.RunFor(time.Minute)
	s.Broker.ConnectionsOpened.Value += 50000
	s.RunFor(5*time.Minute, func() { s.Broker.ConnectionsOpened.Value += 3 })
	s.ExpectQuiet(model.ConnectionChurn)
}

func TestChurnIsTheSameRateAtAnySweepPeriod(t *testing.T) {
	for _, period := range []time.Duration{5 * time.Second, 20 * time.Second, time.Minute, 2 * time.Minute} {
		t.Run(period.String(), func(t *testing.T) {
			s := sim.New(t, "")
			s.Period = period
			s.RunFor(15*time.Minute, func() { s.Broker.ConnectionsOpened.Value += 40 })
			s.ExpectQuiet(model.ConnectionChurn)
			s.RunFor(15*time.Minute, func() { s.Broker.ConnectionsOpened.Value += 60 })
			s.ExpectFiring(model.ConnectionChurn)
		})
	}
}
