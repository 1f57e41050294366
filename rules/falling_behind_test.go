package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestSteadyGrowthTowardsALimitSaysWhen(t *testing.T) {
	s := newSim(t, "max_ready: 6000")
	s.run(8*time.Minute, func() { s.orders.publish(25); s.orders.work(20) })
	s.fires(model.FallingBehind, "growing by 5/s", "max_ready of 6,000", "in about 12m")
}

func TestGrowthThatPausesOrIsFarFromALimitIsHealthy(t *testing.T) {
	for name, published := range map[string]func(second int) int64{
		"bursts":   func(second int) int64 { return int64(second / 120 % 2 * 41) },
		"far away": func(second int) int64 { return 20 + int64(second%2) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, "max_ready: 6000")
			s.run(20*time.Minute, func() { s.orders.publish(published(s.seconds)); s.orders.work(20) })
			s.quiet(model.FallingBehind)
		})
	}
}
