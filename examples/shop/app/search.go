package app

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The search index applies backpressure: when its queue is full, the broker nacks new messages.
// Only the publisher can see a nack, or a message that matches no binding.
func searchTopology(d *declarer) {
	d.exchange("catalog", amqp.ExchangeDirect, nil)
	d.queue("search.index", "catalog", "product.changed", amqp.Table{"x-max-length": 25, "x-overflow": "reject-publish"})
}

// publishCatalog needs no outbox: the next change to a product replaces a lost one.
func (s *Shop) publishCatalog(ctx context.Context, out *publisher) error {
	for pause(ctx, s.config.OrderEvery/2) {
		key := "product.changed"
		if s.broken(CatalogKeyMistyped) {
			key = "product.updated"
		}
		err := out.publish(ctx, "catalog", key, amqp.Publishing{Timestamp: time.Now(), Body: []byte(`{"product":42}`)})
		if !channelUsable(err) {
			return err
		}
		if err != nil {
			s.config.Log.Debug("catalog change dropped", "error", err)
		}
	}
	return nil
}

func (s *Shop) index(ctx context.Context, d amqp.Delivery, _ *publisher) error {
	for s.broken(IndexerHangs) {
		if !pause(ctx, 100*time.Millisecond) {
			return nil
		}
	}
	return d.Ack(false)
}
