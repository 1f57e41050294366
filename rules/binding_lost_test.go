package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestCriticalQueueThatLosesItsLastBindingFires(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.RunFor(time.Minute)
	s.Unbind("orders")
	s.RunFor(time.Minute)
	s.ExpectFiring(model.BindingLost)
	s.Restart()
	s.RunFor(2 * time.Minute)
	s.ExpectFiring(model.BindingLost)
}

func TestQueueThatNeverHadABindingIsHealthy(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Unbind("orders")
	s.RunFor(5 * time.Minute)
	s.ExpectQuiet(model.BindingLost)
}

func TestQueueDeclaredAgainWithoutItsBindingHasLostIt(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.RunFor(time.Minute)
	delete(s.Queues, "orders")
	s.Unbind("orders")
	s.RunFor(2 * time.Minute)
	s.Restart()
	s.Restart() // the second start saves what the first never got to check
	s.Queues["orders"] = s.Orders
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.BindingLost)
}
