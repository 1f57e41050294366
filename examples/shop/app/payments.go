package app

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	bolt "go.etcd.io/bbolt"
)

// Topology A: let the broker count the tries. Copy this one unless you need a delay between them.
//
//	payments ─→ payments.charge ── 4th failure ─→ payments.dlx ─→ payments.charge.dlq
//	    └── no binding matches ─→ payments.unrouted
//
// Receipts are the same on a classic queue, and refunds on a quorum queue with no limit set.
func paymentsTopology(t *declarer) {
	t.exchange("payments.unrouted", amqp.ExchangeFanout, nil)
	t.queue("payments.unrouted", "payments.unrouted", "", nil)
	t.exchange("payments", amqp.ExchangeDirect, amqp.Table{"alternate-exchange": "payments.unrouted"})
	t.exchange("payments.dlx", amqp.ExchangeDirect, nil)

	t.queue("payments.charge", "payments", "charge", amqp.Table{
		"x-queue-type":           "quorum",
		"x-delivery-limit":       3,
		"x-dead-letter-exchange": "payments.dlx",
		// Keep a dead letter until its queue has confirmed it. The first needs the second.
		"x-dead-letter-strategy": "at-least-once",
		"x-overflow":             "reject-publish",
	})
	t.queue("payments.receipts", "payments", "receipt", amqp.Table{"x-dead-letter-exchange": "payments.dlx"})
	t.queue("payments.refunds", "payments", "refund", amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "payments.dlx"})

	// Classic, because from RabbitMQ 4.0 a quorum queue deletes what is looked at 21 times,
	// and the argument that lifts that limit deletes at the first look on 3.x.
	t.queue("payments.charge.dlq", "payments.dlx", "charge", nil)
	t.queue("payments.receipts.dlq", "payments.dlx", "receipt", nil)
	t.queue("payments.refunds.dlq", "payments.dlx", "refund", nil)
}

// charge is an idempotent consumer: the message's ID and its effect are saved in
// one transaction, and the ack comes last. A redelivery then changes nothing.
func (s *Shop) charge(_ context.Context, d amqp.Delivery, _ *publisher) error {
	var o order
	if err := json.Unmarshal(d.Body, &o); err != nil || d.MessageId == "" {
		return errors.Join(errMalformed, d.Reject(false)) // trying again cannot help
	}
	err := s.db.Update(func(tx *bolt.Tx) error {
		processed := tx.Bucket(processedBucket)
		if processed.Get([]byte(d.MessageId)) != nil {
			return nil
		}
		// A real card processor gets d.MessageId as its idempotency key.
		if err := s.call(CardProcessorDown, d); err != nil {
			return err
		}
		takings := tx.Bucket(takingsBucket)
		if err := takings.Put(encode(o.Number), encode(decode(takings.Get(encode(o.Number)))+o.Cents)); err != nil {
			return err
		}
		return processed.Put([]byte(d.MessageId), encode(o.Number))
	})
	if err != nil {
		return errors.Join(err, d.Reject(true)) // the delivery limit ends the loop
	}
	return d.Ack(false)
}

// Charged is how many cents have been taken for an order.
func (s *Shop) Charged(orderNumber uint64) (cents uint64, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		cents = decode(tx.Bucket(takingsBucket).Get(encode(orderNumber)))
		return nil
	})
	return cents, err
}

func (s *Shop) printReceipt(ctx context.Context, d amqp.Delivery, _ *publisher) error {
	const printing = 25 * time.Millisecond
	if s.broken(ReceiptsAckedEarly) { // not to be copied: a crash while printing loses the receipt
		err := d.Ack(false)
		pause(ctx, printing)
		return err
	}
	pause(ctx, printing)
	return settleOnSecondTry(d, s.call(ReceiptPrinterDown, d))
}

func (s *Shop) refund(_ context.Context, d amqp.Delivery, _ *publisher) error {
	return settleOnSecondTry(d, s.call(BankDown, d))
}

// settleOnSecondTry is for a queue with no delivery limit, where to requeue every
// failure would be to loop for ever.
func settleOnSecondTry(d amqp.Delivery, err error) error {
	if err != nil {
		return errors.Join(err, d.Reject(!d.Redelivered))
	}
	return d.Ack(false)
}
