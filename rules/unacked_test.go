package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestUnackedOverTheLimitFires(t *testing.T) {
	s := sim.New(t, "max_unacked: 400")
	s.Orders.Unacked = 500
	s.RunFor(3*time.Minute, func() { s.Orders.Publish(50); s.Orders.Work(50) })
	s.ExpectFiring(model.Unacked, "500 messages unacknowledged", "400")
}

func TestManyUnackedWithNoLimitAreHealthy(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Unacked = 500
	s.RunFor(30*time.Minute, func() { s.Orders.Publish(50); s.Orders.Work(50) })
	s.ExpectQuiet(model.Unacked)
}
