package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestCriticalQueueThatLosesItsLastBindingFires(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.run(time.Minute)
	s.unbind("orders")
	s.run(time.Minute)
	s.fires(model.BindingLost)
	s.restart()
	s.run(2 * time.Minute)
	s.fires(model.BindingLost)
}

func TestQueueThatNeverHadABindingHasLostNone(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.unbind("orders")
	s.run(5 * time.Minute)
	s.quiet(model.BindingLost)
}

func TestQueueDeclaredAgainWithoutItsBindingHasLostIt(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.run(time.Minute)
	delete(s.queues, "orders")
	s.unbind("orders")
	s.run(2 * time.Minute)
	s.restart()
	s.restart() // the second start saves what the first never got to check
	s.queues["orders"] = s.orders
	s.run(3 * time.Minute)
	s.fires(model.BindingLost)
}
