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
func paymentsTopology(d *declarer) {
	d.exchange("payments.unrouted", amqp.ExchangeFanout, nil)
	d.queue("payments.unrouted", "payments.unrouted", "", nil)
	d.exchange("payments", amqp.ExchangeDirect, amqp.Table{"alternate-exchange": "payments.unrouted"})
	d.exchange("payments.dlx", amqp.ExchangeDirect, nil)

	d.queue("payments.charge", "payments", "charge", amqp.Table{
		"x-queue-type":           "quorum",
		"x-delivery-limit":       3,
		"x-dead-letter-exchange": "payments.dlx",
		// Keep a dead letter until the DLQ has confirmed it. This strategy requires reject-publish.
		"x-dead-letter-strategy": "at-least-once",
		"x-overflow":             "reject-publish",
	})
	d.queue("payments.receipts", "payments", "receipt", amqp.Table{"x-dead-letter-exchange": "payments.dlx"})
	d.queue("payments.refunds", "payments", "refund", amqp.Table{
		"x-queue-type": "quorum", "x-dead-letter-exchange": "payments.dlx",
	})

	// The DLQs are classic. From RabbitMQ 4.0, a quorum queue deletes a message that is fetched and requeued
	// 21 times. On 3.x, the argument that removes this limit deletes the message at the first requeue.
	d.queue("payments.charge.dlq", "payments.dlx", "charge", nil)
	d.queue("payments.receipts.dlq", "payments.dlx", "receipt", nil)
	d.queue("payments.refunds.dlq", "payments.dlx", "refund", nil)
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
		charges := tx.Bucket(chargesBucket)
		if err := charges.Put(encode(o.Number), encode(decode(charges.Get(encode(o.Number)))+o.Cents)); err != nil {
			return err
		}
		return processed.Put([]byte(d.MessageId), encode(o.Number))
	})
	if err != nil {
		return errors.Join(err, d.Reject(true)) // the delivery limit ends the loop
	}
	return d.Ack(false)
}

// Charged returns how many cents have been charged for an order.
func (s *Shop) Charged(orderNumber uint64) (cents uint64, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		cents = decode(tx.Bucket(chargesBucket).Get(encode(orderNumber)))
		return nil
	})
	return cents, err
}

func (s *Shop) printReceipt(ctx context.Context, d amqp.Delivery, _ *publisher) error {
	const printing = 25 * time.Millisecond
	if s.broken(ReceiptsAckedEarly) { // do not copy this: a crash while printing loses the receipt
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

// settleOnSecondTry is for a queue with no delivery limit, where requeueing every
// failure would loop forever.
func settleOnSecondTry(d amqp.Delivery, err error) error {
	if err != nil {
		return errors.Join(err, d.Reject(!d.Redelivered))
	}
	return d.Ack(false)
}
