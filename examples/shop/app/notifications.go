package app

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	retryCount = "x-retry-count"
	maxTries   = 3
)

// Topology B: timed retry. Three queues share one exchange, and the application counts the tries.
//
//	notifications ─→ emails.send ── fails ─→ emails.dlx "retry" ─→ emails.retry (3 s)
//	                     ↑└── third try ───→ emails.dlx "dead"  ─→ emails.dlq    │
//	                     └────────────────── emails.dlx "work"  ←────────────────┘
//
// SMS is the same. They differ in their DLQ's listener, and either one hides
// failures from an alert on ready messages.
func notificationsTopology(t *declarer) {
	t.exchange("notifications", amqp.ExchangeDirect, nil)
	for _, medium := range []string{"emails", "sms"} {
		dlx := medium + ".dlx"
		t.exchange(dlx, amqp.ExchangeDirect, nil)
		t.queue(medium+".send", "notifications", medium, amqp.Table{"x-dead-letter-exchange": dlx, "x-dead-letter-routing-key": "dead"})
		t.bind(medium+".send", dlx, "work")
		t.queue(medium+".retry", dlx, "retry", amqp.Table{"x-message-ttl": 3000, "x-dead-letter-exchange": dlx, "x-dead-letter-routing-key": "work"})
		t.queue(medium+".dlq", dlx, "dead", nil)
	}
}

func (s *Shop) notify(medium string, provider Fault) handler {
	return func(ctx context.Context, d amqp.Delivery, out *publisher) error {
		err := s.call(provider, d)
		if err == nil {
			return d.Ack(false)
		}
		tries := counter(d, retryCount) + 1
		key, msg := "retry", withCounter(d, retryCount, tries)
		if tries >= maxTries {
			key, msg.MessageId = "dead", "" // as many do; keep the ID in yours
		}
		return errors.Join(err, out.move(ctx, d, medium+".dlx", key, msg))
	}
}

// logDeadLetter drains its queue, so the depth stays near zero however many fail.
func (s *Shop) logDeadLetter(_ context.Context, d amqp.Delivery, _ *publisher) error {
	s.config.Log.Debug("gave up on an email", "tries", counter(d, retryCount))
	return d.Ack(false)
}

// holdDeadLetter never acks, so nothing is ready and the unacknowledged pile up.
func (s *Shop) holdDeadLetter(_ context.Context, d amqp.Delivery, _ *publisher) error {
	s.config.Log.Debug("gave up on an SMS", "tries", counter(d, retryCount))
	return nil
}
