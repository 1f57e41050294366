package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestPoisonMessageRequeuedForeverIsALoopNotAStall(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.orders.publish(1)
	s.orders.deliver(1)
	s.run(3*time.Minute, func() { s.orders.Delivered, s.orders.Redelivered = s.orders.Delivered+50, s.orders.Redelivered+50 })
	s.fires(model.RedeliveryLoop, "3,000 redeliveries", "0 completed")
	s.clear(model.Stalled)
}

func TestOneWaveOfRedeliveriesAfterACrashIsNoLoop(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.orders.unacked = 1000
	slow := func() { s.orders.publish(1); s.orders.work(1) }
	s.run(2*time.Minute, slow)
	s.orders.Delivered, s.orders.Redelivered = s.orders.Delivered+1000, 1000
	s.run(3*time.Minute, slow)
	s.quiet(model.RedeliveryLoop)
}
