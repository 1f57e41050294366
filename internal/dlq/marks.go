package dlq

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/broker"
)

// setMark records something on the broker, for later runs.
// A mark is an empty durable exchange:
// every node knows it, and no policy or alarm affects it.
func setMark(c *broker.Control, name string, note amqp.Table) error {
	return c.Do(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(name, amqp.ExchangeFanout, true, false, true, false, note)
	})
}

func hasMark(c *broker.Control, name string) (bool, error) {
	err := c.Do(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(name, amqp.ExchangeFanout, true, false, true, false, nil)
	})
	if broker.Refused(err, amqp.NotFound) {
		return false, nil
	}
	return err == nil, err
}
