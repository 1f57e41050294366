package app

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Topology C: retry in place. It has a deliberate mistake, so do not copy it as it is: inventory.dlx
// is never declared. The broker reports no error, and every rejected message is lost.
//
//	inventory ─→ inventory.reserve ── third try ─→ (inventory.dlx)
//	                  ↑└─ fails ─┐
//	                  └──────────┘
func inventoryTopology(d *declarer) {
	d.exchange("inventory", amqp.ExchangeDirect, nil)
	d.queue("inventory.reserve", "inventory", "reserve", amqp.Table{"x-dead-letter-exchange": "inventory.dlx"})
}

func (s *Shop) reserveStock(ctx context.Context, d amqp.Delivery, out *publisher) error {
	err := s.call(WarehouseDown, d)
	if err == nil {
		return d.Ack(false)
	}
	tries := counter(d, retryCount) + 1
	if tries >= maxTries {
		s.lost.Add(1)
		return errors.Join(err, d.Reject(false))
	}
	return errors.Join(err, out.move(ctx, d, "", "inventory.reserve", withCounter(d, retryCount, tries)))
}

// Lost counts the reservations that the shop has rejected, and that the broker has therefore dropped.
func (s *Shop) Lost() int64 { return s.lost.Load() }
