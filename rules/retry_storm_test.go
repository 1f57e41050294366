package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// retrying routes the failures of "orders" through a queue that holds them for 3 s.
func retrying(t *testing.T) (*sim, *simQueue) {
	s := newSim(t, "tier: critical")
	settings := deadLetterTo("shop", "order")
	settings.MessageTTL = model.Some[int64](3000)
	s.orders.Arguments = new(deadLetterTo("dlx", "retry"))
	s.bind("dlx", "retry", "orders.retry")
	return s, s.declare("orders.retry", settings)
}

func TestWorkThatKeepsComingBackIsARetryStorm(t *testing.T) {
	s, retry := retrying(t)
	s.run(4*time.Minute, func() {
		back := retry.ready / 3
		retry.ready, s.orders.ready = retry.ready-back, s.orders.ready+back
		s.orders.publish(2)
		s.orders.rejectInto(retry, 1000)
	})
	s.fires(model.RetryStorm, "came back", "120 new")
}

func TestSomeRetriesAndARetryQueueThatEmptiesAreHealthy(t *testing.T) {
	s, retry := retrying(t)
	retry.ready = 3000
	s.run(10*time.Minute, func() {
		back := min(retry.ready, 20)
		retry.ready, s.orders.ready = retry.ready-back, s.orders.ready+back
		s.orders.publish(5)
		s.orders.rejectInto(retry, 1)
		s.orders.work(1000)
	})
	s.quiet(model.RetryStorm)
}

func TestQueueFedOnlyThroughADelayQueueIsNoRetryStorm(t *testing.T) {
	s, delay := retrying(t)
	s.run(10*time.Minute, func() {
		due := delay.ready / 3
		delay.ready, s.orders.ready = delay.ready-due, s.orders.ready+due
		delay.publish(10)
		s.orders.work(1000)
	})
	s.quiet(model.RetryStorm)
}
