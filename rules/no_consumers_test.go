package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestNoConsumersWhileMessagesWaitFires(t *testing.T) {
	s := newSim(t, "")
	s.orders.consumers = 0
	s.run(3*time.Minute, func() { s.orders.publish(1) })
	s.fires(model.NoConsumers, "no consumers", "waiting")
}

func TestFewerConsumersThanPromisedFiresEvenWhenEmpty(t *testing.T) {
	s := newSim(t, "min_consumers: 3")
	s.run(3 * time.Minute)
	s.fires(model.NoConsumers, "1 consumer of the 3")
}

func TestQueuesThatNeedNoConsumerAreHealthy(t *testing.T) {
	for name, c := range map[string]struct {
		keys  string
		ready int64
		each  func(*simQueue)
	}{
		"idle":           {},
		"on demand":      {keys: "on_demand: true", ready: 5},
		"holds messages": {keys: "holds_messages: true", ready: 5},
		"best effort":    {keys: "tier: best-effort", ready: 5},
		"polled by get":  {ready: 5, each: func(q *simQueue) { q.publish(1); q.work(1) }},
		"stream":         {ready: 5, each: func(q *simQueue) { q.Type = model.Stream }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, c.keys)
			s.orders.consumers, s.orders.ready = 0, c.ready
			s.run(8*time.Minute, func() {
				if c.each != nil {
					c.each(s.orders)
				}
			})
			s.quiet(model.NoConsumers)
		})
	}
}

func TestConsumerOfAnAlternateExchangesQueueIsStillMissedAfterARestart(t *testing.T) {
	s := newSim(t, "")
	caught := s.catchStrays()
	caught.consumers = 1
	s.run(time.Minute)
	caught.consumers, caught.ready = 0, 2
	s.run(3 * time.Minute)
	s.restart()
	s.run(3 * time.Minute)
	s.fires(model.NoConsumers)
}
