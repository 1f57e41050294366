package hooks

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Publish is [amqp.Channel.Publish], counted.
func (c *Channel) Publish(exchange, key string, mandatory, immediate bool, msg amqp.Publishing) error {
	_, err := c.PublishWithDeferredConfirm(exchange, key, mandatory, immediate, msg)
	return err
}

// PublishWithContext is [amqp.Channel.PublishWithContext], counted.
func (c *Channel) PublishWithContext(
	ctx context.Context, exchange, key string, mandatory, immediate bool, msg amqp.Publishing,
) error {
	_, err := c.PublishWithDeferredConfirmWithContext(ctx, exchange, key, mandatory, immediate, msg)
	return err
}

// PublishWithDeferredConfirm is [amqp.Channel.PublishWithDeferredConfirm], counted.
func (c *Channel) PublishWithDeferredConfirm(
	exchange, key string, mandatory, immediate bool, msg amqp.Publishing,
) (*amqp.DeferredConfirmation, error) {
	return c.PublishWithDeferredConfirmWithContext(context.Background(), exchange, key, mandatory, immediate, msg)
}

// PublishWithDeferredConfirmWithContext is [amqp.Channel.PublishWithDeferredConfirmWithContext], counted.
func (c *Channel) PublishWithDeferredConfirmWithContext(
	ctx context.Context, exchange, key string, mandatory, immediate bool, msg amqp.Publishing,
) (*amqp.DeferredConfirmation, error) {
	p := publish{route: c.metrics.route(c.vhost, exchange, key), mandatory: mandatory, started: c.metrics.now()}
	confirmation, err := c.Channel.PublishWithDeferredConfirmWithContext(ctx, exchange, key, mandatory, immediate, msg)
	if err != nil {
		p.route.outcomes[publishFailed].Inc()
		return confirmation, err
	}

	c.metrics.lastPublish.Store(int64(p.started))
	if msg.DeliveryMode != amqp.Persistent {
		p.route.exchange.transient.Inc()
	}
	if confirmation != nil {
		p.confirmation, p.tag = confirmation, confirmation.DeliveryTag
	}
	c.confirms.add(p)
	return confirmation, nil
}
