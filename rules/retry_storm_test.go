package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

// retrying routes the failures of "orders" through a queue that holds them for 3 s.
func retrying(t *testing.T) (*sim.Cluster, *sim.Queue) {
	s := sim.New(t, "tier: critical")
	settings := sim.DeadLetterTo("shop", "order")
	settings.MessageTTL = model.Some[int64](3000)
	s.Orders.Arguments = new(sim.DeadLetterTo("dlx", "retry"))
	s.Bind("dlx", "retry", "orders.retry")
	return s, s.Declare("orders.retry", settings)
}

func TestWorkThatKeepsComingBackIsARetryStorm(t *testing.T) {
	s, retry := retrying(t)
	s.RunFor(4*time.Minute, func() {
		back := retry.Ready / 3
		retry.Ready, s.Orders.Ready = retry.Ready-back, s.Orders.Ready+back
		s.Orders.Publish(2)
		s.Orders.RejectInto(retry, 1000)
	})
	s.ExpectFiring(model.RetryStorm, "came back", "120 new")
}

func TestSomeRetriesAndARetryQueueThatEmptiesAreHealthy(t *testing.T) {
	s, retry := retrying(t)
	retry.Ready = 3000
	s.RunFor(10*time.Minute, func() {
		back := min(retry.Ready, 20)
		retry.Ready, s.Orders.Ready = retry.Ready-back, s.Orders.Ready+back
		s.Orders.Publish(5)
		s.Orders.RejectInto(retry, 1)
		s.Orders.Work(1000)
	})
	s.ExpectQuiet(model.RetryStorm)
}

func TestQueueFedOnlyThroughADelayQueueIsNotARetryStorm(t *testing.T) {
	s, delay := retrying(t)
	s.RunFor(10*time.Minute, func() {
		due := delay.Ready / 3
		delay.Ready, s.Orders.Ready = delay.Ready-due, s.Orders.Ready+due
		delay.Publish(10)
		s.Orders.Work(1000)
	})
	s.ExpectQuiet(model.RetryStorm)
}

func TestASteadyLoopFiresOnTimeWhateverTheRetryQueueHolds(t *testing.T) {
	s, retry := retrying(t)
	retry.Ready = 4
	s.RunFor(100*time.Second, func() {
		if s.Seconds%5 == 0 {
			s.Orders.Ready, retry.Ready = s.Orders.Ready+retry.Ready, 0
		} else {
			s.Orders.RejectInto(retry, 1000)
		}
	})
	s.ExpectFiring(model.RetryStorm)
}

func TestDelayedAndDirectTrafficIsNotARetryStorm(t *testing.T) {
	s, delay := retrying(t)
	s.RunFor(10*time.Minute, func() {
		due := delay.Ready / 3
		delay.Ready, s.Orders.Ready = delay.Ready-due, s.Orders.Ready+due
		delay.Publish(10)
		s.Orders.Publish(1)
		s.Orders.Work(1000)
	})
	s.ExpectQuiet(model.RetryStorm)
}

func TestARetryQueueFromWhichNothingLeavesIsAWarning(t *testing.T) {
	for _, blocked := range []bool{true, false} {
		s, retry := retrying(t)
		retry.Arguments.MessageTTL, retry.Ready = model.Count{}, 30
		s.RunFor(2*time.Minute, func() {
			retry.Publish(1)
			if !blocked {
				retry.Ready--
			}
		})
		if blocked {
			rig.Want(t, "severity", s.ExpectFiring(model.Wait, "none has left").Severity, model.Warning)
		} else {
			s.ExpectQuiet(model.Wait)
		}
	}
}
