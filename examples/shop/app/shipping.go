package app

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	labelKey     = "label.print"
	currentRetry = "x-current-retry"
	maxRetry     = "x-max-retry"
)

// Topology D: retry, wait, failure. The worker only rejects; another consumer decides what follows.
//
//	shipping ─→ shipping.labels ─→ shipping.errors "retry"       ─→ shipping.labels.retry
//	    ↑                          shipping.errors "label.print" ─→ shipping.labels.wait (2 s) ─┐
//	    │                          shipping.errors "failed"      ─→ shipping.labels.failed      │
//	    └───────────────────────────────────────────────────────────────────────────────────────┘
//
// The retry queue looks like a drained DLQ, so thumper.yml names the real one.
func shippingTopology(d *declarer) {
	d.exchange("shipping", amqp.ExchangeDirect, nil)
	d.exchange("shipping.errors", amqp.ExchangeDirect, nil)
	d.queue("shipping.labels", "shipping", labelKey, amqp.Table{
		"x-dead-letter-exchange": "shipping.errors", "x-dead-letter-routing-key": "retry",
	})
	d.queue("shipping.labels.retry", "shipping.errors", "retry", nil)
	// It has no dead-letter routing key, so an expired message keeps the key that it arrived with.
	d.queue("shipping.labels.wait", "shipping.errors", labelKey, amqp.Table{
		"x-message-ttl": 2000, "x-dead-letter-exchange": "shipping",
	})
	d.queue("shipping.labels.failed", "shipping.errors", "failed", nil)
}

func (s *Shop) printLabel(_ context.Context, d amqp.Delivery, _ *publisher) error {
	if err := s.call(CarrierDown, d); err != nil {
		return errors.Join(err, d.Reject(false))
	}
	return d.Ack(false)
}

func (s *Shop) retryLabel(ctx context.Context, d amqp.Delivery, out *publisher) error {
	retries, limit := counter(d, currentRetry), counter(d, maxRetry)
	if limit == 0 {
		limit = maxTries - 1
	}
	key := "failed"
	if retries < limit {
		key = labelKey
		retries++
	}
	msg := withCounter(d, currentRetry, retries)
	msg.Headers[maxRetry] = limit
	return out.move(ctx, d, "shipping.errors", key, msg)
}
