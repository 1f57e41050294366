package app

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Topology C: retry in place, with a flaw that is not to be copied. Nobody
// declares inventory.dlx, and the broker does not complain: every reject is lost.
//
//	inventory ─→ inventory.reserve ── third try ─→ (inventory.dlx)
//	                  ↑└─ fails ─┐
//	                  └──────────┘
func inventoryTopology(t *declarer) {
	t.exchange("inventory", amqp.ExchangeDirect, nil)
	t.queue("inventory.reserve", "inventory", "reserve", amqp.Table{"x-dead-letter-exchange": "inventory.dlx"})
}

func (s *Shop) reserveStock(ctx context.Context, d amqp.Delivery, out *publisher) error {
	err := s.call(WarehouseDown, d)
	if err == nil {
		return d.Ack(false)
	}
	tries := counter(d, retryCount) + 1
	if tries >= maxTries {
		return errors.Join(err, d.Reject(false))
	}
	return errors.Join(err, out.move(ctx, d, "", "inventory.reserve", withCounter(d, retryCount, tries)))
}
