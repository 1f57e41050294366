package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestUnackedOverTheLimitFires(t *testing.T) {
	s := newSim(t, "max_unacked: 400")
	s.orders.unacked = 500
	s.run(3*time.Minute, func() { s.orders.publish(50); s.orders.work(50) })
	s.fires(model.Unacked, "500 messages unacknowledged", "400")
}

func TestManyUnackedWithNoLimitAreHealthy(t *testing.T) {
	s := newSim(t, "")
	s.orders.unacked = 500
	s.run(30*time.Minute, func() { s.orders.publish(50); s.orders.work(50) })
	s.quiet(model.Unacked)
}
