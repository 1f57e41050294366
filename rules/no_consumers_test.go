package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestNoConsumersWhileMessagesWaitFires(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Consumers = 0
	s.RunFor(3*time.Minute, func() { s.Orders.Publish(1) })
	s.ExpectFiring(model.NoConsumers, "no consumers", "waiting")
}

func TestFewerConsumersThanPromisedFiresEvenWhenEmpty(t *testing.T) {
	s := sim.New(t, "min_consumers: 3")
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.NoConsumers, "1 consumer of the 3")
}

func TestQueuesThatNeedNoConsumerAreHealthy(t *testing.T) {
	for name, c := range map[string]struct {
		keys  string
		ready int64
		each  func(*sim.Queue)
	}{
		"idle":           {},
		"on demand":      {keys: "on_demand: true", ready: 5},
		"holds messages": {keys: "holds_messages: true", ready: 5},
		"best effort":    {keys: "tier: best-effort", ready: 5},
		"polled by get":  {ready: 5, each: func(q *sim.Queue) { q.Publish(1); q.Work(1) }},
		"stream":         {ready: 5, each: func(q *sim.Queue) { q.Type = model.Stream }},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, c.keys)
			s.Orders.Consumers, s.Orders.Ready = 0, c.ready
			s.RunFor(8*time.Minute, func() {
				if c.each != nil {
					c.each(s.Orders)
				}
			})
			s.ExpectQuiet(model.NoConsumers)
		})
	}
}

func TestAlternateExchangeQueueThatLostItsConsumerStillFiresAfterARestart(t *testing.T) {
	s := sim.New(t, "")
	caught := addAlternateExchange(s)
	caught.Consumers = 1
	s.RunFor(time.Minute)
	caught.Consumers, caught.Ready = 0, 2
	s.RunFor(3 * time.Minute)
	s.Restart()
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.NoConsumers)
}
