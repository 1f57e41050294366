package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestDelayedMessagesCountTowardTheLengthLimit(t *testing.T) {
	for _, delayed := range []int64{10, 45} {
		s := sim.New(t, "")
		s.Orders.Arguments.MaxLength, s.Orders.Ready = model.Some[int64](100), 50
		s.Orders.Override = func(stats *model.QueueStats) { stats.Delayed = model.Some(delayed) }
		s.RunFor(3 * time.Minute)
		if delayed == 10 {
			s.ExpectQuiet(model.QueueFull)
		} else {
			s.ExpectFiring(model.QueueFull, "95 messages ready or in delayed retry")
		}
	}
}

func TestMessagesInDelayedRetryAreNeitherStalledNorRejected(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(time.Minute)
	s.Orders.Override = func(stats *model.QueueStats) {
		stats.Delayed = model.Some[int64](20)
		stats.Counters.Value.Published += 20
		stats.Counters.Value.Delivered += 20
	}
	s.RunFor(20 * time.Minute)
	s.ExpectQuiet(model.Stalled)
	s.ExpectQuiet(model.DeadLetters)
	s.ExpectQuiet(model.RedeliveryLoop)
}
