package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestConnectionPerMessageIsChurn(t *testing.T) {
	s := newSim(t, "")
	s.run(4*time.Minute, func() { s.broker.ConnectionsOpened.Value += 200 })
	s.fires(model.ConnectionChurn, "opened")
}

func TestFleetThatReconnectsOnceIsNoChurn(t *testing.T) {
	s := newSimWith(t, "defaults: {tier: critical}")
	s.run(time.Minute)
	s.broker.ConnectionsOpened.Value += 50000
	s.run(5*time.Minute, func() { s.broker.ConnectionsOpened.Value += 3 })
	s.quiet(model.ConnectionChurn)
}

func TestChurnIsTheSameRateAtAnySweepPeriod(t *testing.T) {
	for _, period := range []time.Duration{5 * time.Second, 20 * time.Second, time.Minute, 2 * time.Minute} {
		t.Run(period.String(), func(t *testing.T) {
			s := newSim(t, "")
			s.period = period
			s.run(15*time.Minute, func() { s.broker.ConnectionsOpened.Value += 40 })
			s.quiet(model.ConnectionChurn)
			s.run(15*time.Minute, func() { s.broker.ConnectionsOpened.Value += 60 })
			s.fires(model.ConnectionChurn)
		})
	}
}
