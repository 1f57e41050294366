package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestSteadyGrowthTowardsALimitSaysWhen(t *testing.T) {
	s := sim.New(t, "max_ready: 6000")
	s.RunFor(8*time.Minute, func() { s.Orders.Publish(25); s.Orders.Work(20) })
	s.ExpectFiring(model.FallingBehind, "growing by 5/s", "max_ready of 6,000", "in about 12m")
}

func TestGrowthThatPausesOrIsFarFromALimitIsHealthy(t *testing.T) {
	for name, published := range map[string]func(second int) int64{
		"bursts":   func(second int) int64 { return int64(second / 120 % 2 * 41) },
		"far away": func(second int) int64 { return 20 + int64(second%2) },
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "max_ready: 6000")
			s.RunFor(20*time.Minute, func() { s.Orders.Publish(published(s.Seconds)); s.Orders.Work(20) })
			s.ExpectQuiet(model.FallingBehind)
		})
	}
}
