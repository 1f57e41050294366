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
// SMS has the same topology, but a different consumer on its DLQ. Both consumers hide failures from
// an alert that only checks ready messages.
func notificationsTopology(d *declarer) {
	d.exchange("notifications", amqp.ExchangeDirect, nil)
	for _, medium := range []string{"emails", "sms"} {
		dlx := medium + ".dlx"
		d.exchange(dlx, amqp.ExchangeDirect, nil)
		d.queue(medium+".send", "notifications", medium, amqp.Table{
			"x-dead-letter-exchange": dlx, "x-dead-letter-routing-key": "dead",
		})
		d.bind(medium+".send", dlx, "work")
		d.queue(medium+".retry", dlx, "retry", amqp.Table{
			"x-message-ttl": 3000, "x-dead-letter-exchange": dlx, "x-dead-letter-routing-key": "work",
		})
		d.queue(medium+".dlq", dlx, "dead", nil)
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
			key, msg.MessageId = "dead", "" // many applications lose the ID here; yours should keep it
		}
		return errors.Join(err, out.move(ctx, d, medium+".dlx", key, msg))
	}
}

// logDeadLetter drains its queue, so the depth stays near zero however many fail.
func (s *Shop) logDeadLetter(_ context.Context, d amqp.Delivery, _ *publisher) error {
	s.config.Log.Debug("an email failed on its last try", "tries", counter(d, retryCount))
	return d.Ack(false)
}

// holdDeadLetter never acks, so no message is ready and the unacknowledged count grows.
func (s *Shop) holdDeadLetter(_ context.Context, d amqp.Delivery, _ *publisher) error {
	s.config.Log.Debug("an SMS failed on its last try", "tries", counter(d, retryCount))
	return nil
}
