package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/hooks"
)

// These errors leave the channel usable. After any other error, open a new channel.
var (
	errRefused    = errors.New("the broker refused the message")
	errUnroutable = errors.New("no queue is bound for the message")
)

const confirmTimeout = time.Minute

// publisher sends one message at a time, and returns only once a queue has accepted it.
type publisher struct {
	ch      *hooks.Channel
	returns chan amqp.Return
}

func newPublisher(h *hooks.Hooks, conn *amqp.Connection) (*publisher, error) {
	ch, err := h.Channel(conn) // without the hooks: conn.Channel()
	if err != nil {
		return nil, err
	}
	if err := ch.Confirm(false); err != nil {
		return nil, err
	}
	return &publisher{ch: ch, returns: ch.NotifyReturn(make(chan amqp.Return, 1))}, nil
}

func (p *publisher) publish(ctx context.Context, exchange, key string, msg amqp.Publishing) error {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()

	msg.DeliveryMode = amqp.Persistent
	confirm, err := p.ch.PublishWithDeferredConfirmWithContext(ctx, exchange, key, true, false, msg)
	if err != nil {
		return fmt.Errorf("publish to %s: %w", exchange, err)
	}
	acked, err := confirm.WaitContext(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("publish to %s: no confirm: %w", exchange, err)
	// The broker also acks a message that it could not route, but it returns the message first.
	case len(p.returns) > 0:
		<-p.returns
		return errUnroutable
	case acked:
		return nil
	case p.ch.IsClosed():
		return amqp.ErrClosed
	}
	return errRefused
}

func channelUsable(err error) bool {
	return err == nil || errors.Is(err, errRefused) || errors.Is(err, errUnroutable)
}

// move publishes a copy and acks the original, in that order: a crash between
// the two makes a duplicate, where the other order would lose the message.
func (p *publisher) move(ctx context.Context, d amqp.Delivery, exchange, key string, msg amqp.Publishing) error {
	if err := p.publish(ctx, exchange, key, msg); err != nil {
		if !channelUsable(err) {
			_ = p.ch.Close() // a late return must not be mistaken for a return of the next message
		}
		pause(ctx, time.Second) // the broker redelivers a requeued message immediately
		return errors.Join(err, d.Reject(true))
	}
	return d.Ack(false)
}

// withCounter copies a delivery, with a counter header set.
func withCounter(d amqp.Delivery, header string, n int64) amqp.Publishing {
	headers := amqp.Table{}
	maps.Copy(headers, d.Headers)
	headers[header] = n
	return amqp.Publishing{
		Headers: headers, MessageId: d.MessageId, Timestamp: d.Timestamp, ContentType: d.ContentType, Body: d.Body,
	}
}

func counter(d amqp.Delivery, header string) int64 {
	n, _ := d.Headers[header].(int64)
	return n
}
