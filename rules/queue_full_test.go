package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestRejectPublishQueueAtItsLimitIsFull(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Arguments.MaxLength, s.Orders.Arguments.Overflow = model.Some[int64](100), "reject-publish"
	s.Orders.Publish(100)
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.QueueFull, "100 messages ready", "refuses")
}

func TestQueueNearItsByteLimitIsFull(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Arguments.MaxLengthBytes = model.Some[int64](1024)
	s.Orders.Override = func(stats *model.QueueStats) { stats.ReadyBytes = model.Some[int64](1000) }
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.QueueFull, "1.0 KiB", "dead-letters the oldest")
}

func TestHalfFullQueueAndOneMeantToBeFullAreHealthy(t *testing.T) {
	for keys, ready := range map[string]int64{"": 50, "holds_messages: true": 100} {
		s := sim.New(t, keys)
		s.Orders.Arguments.MaxLength, s.Orders.Ready = model.Some[int64](100), ready
		s.RunFor(5 * time.Minute)
		s.ExpectQuiet(model.QueueFull)
	}
}

func TestAFullQueueKeepsSayingThatMessagesAreDropped(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Orders.Arguments = &model.Settings{MaxLength: model.Some[int64](100)}
	flood := func() {
		s.Orders.Publish(3)
		s.Orders.Ready = min(s.Orders.Ready, 100)
		s.Orders.Work(int64(s.Seconds % 3))
	}
	s.RunFor(3*time.Minute, flood)
	for range 20 {
		s.RunFor(5*time.Second, flood)
		rig.WantText(t, s.ExpectFiring(model.QueueFull).Cause, "the rest is dropped")
	}
}
