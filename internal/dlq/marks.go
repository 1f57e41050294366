package dlq

import (
	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/broker"
)

// setMark records something on the broker, for later runs.
// A mark is an empty durable exchange:
// every node knows it, and no policy or alarm affects it.
func setMark(c *broker.Control, name string, note amqp091.Table) error {
	return c.Do(func(ch *amqp091.Channel) error {
		return ch.ExchangeDeclare(name, amqp091.ExchangeFanout, true, false, true, false, note)
	})
}

func hasMark(c *broker.Control, name string) (bool, error) {
	err := c.Do(func(ch *amqp091.Channel) error {
		return ch.ExchangeDeclarePassive(name, amqp091.ExchangeFanout, true, false, true, false, nil)
	})
	if amqp.Refused(err, amqp091.NotFound) {
		return false, nil
	}
	return err == nil, err
}
