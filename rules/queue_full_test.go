package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestRejectPublishQueueAtItsLimitIsFull(t *testing.T) {
	s := newSim(t, "")
	s.orders.Arguments.MaxLength, s.orders.Arguments.Overflow = model.Some[int64](100), "reject-publish"
	s.orders.publish(100)
	s.run(3 * time.Minute)
	s.fires(model.QueueFull, "100 messages ready", "refuses")
}

func TestQueueNearItsByteLimitIsFull(t *testing.T) {
	s := newSim(t, "")
	s.orders.Arguments.MaxLengthBytes = model.Some[int64](1024)
	s.orders.spoil = func(stats *model.QueueStats) { stats.ReadyBytes = model.Some[int64](1000) }
	s.run(3 * time.Minute)
	s.fires(model.QueueFull, "1.0 KiB", "dead-letters the oldest")
}

func TestHalfFullQueueAndOneMeantToBeFullAreHealthy(t *testing.T) {
	for keys, ready := range map[string]int64{"": 50, "holds_messages: true": 100} {
		s := newSim(t, keys)
		s.orders.Arguments.MaxLength, s.orders.ready = model.Some[int64](100), ready
		s.run(5 * time.Minute)
		s.quiet(model.QueueFull)
	}
}
