package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestPoisonMessageRequeuedForeverIsALoopNotAStall(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Orders.Publish(1)
	s.Orders.Deliver(1)
	s.RunFor(3*time.Minute, func() {
		s.Orders.Delivered += 50
		s.Orders.Redelivered += 50
	})
	s.ExpectFiring(model.RedeliveryLoop, "nothing completed for 2m55s", "8,750 messages came back")
	s.ExpectNoFinding(model.Stalled)
}

func TestRedeliveriesAfterOneCrashAreNotALoop(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Orders.Unacked = 50
	slow := func() { s.Orders.Publish(1); s.Orders.Work(1) }
	s.RunFor(2*time.Minute, slow)
	s.Orders.Delivered, s.Orders.Redelivered = s.Orders.Delivered+1000, 1000
	s.RunFor(3*time.Minute, slow)
	s.ExpectQuiet(model.RedeliveryLoop)
}
