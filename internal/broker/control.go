package broker

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/collector/amqp"
)

// Control declares, deletes and asks about things on a connection. The broker
// answers "no" by closing the channel, so Control opens another when it must.
// It is for one goroutine.
type Control struct {
	Conn    *amqp091.Connection
	channel *amqp091.Channel
}

// Do calls f with an open channel.
func (c *Control) Do(f func(*amqp091.Channel) error) (err error) {
	if c.channel == nil {
		if c.channel, err = c.Conn.Channel(); err != nil {
			return err
		}
	}
	if err = f(c.channel); err != nil {
		c.channel.Close()
		c.channel = nil
	}
	return err
}

// LiveCounts returns a queue's live numbers of ready messages and consumers.
func (c *Control) LiveCounts(queue string) (q amqp091.Queue, err error) {
	err = c.Do(func(ch *amqp091.Channel) error {
		q, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	})
	return q, err
}

// Lock declares an exclusive queue, which marks a run as alive: the broker
// removes it with the connection, however that ends.
func (c *Control) Lock(name string) error {
	return c.Do(func(ch *amqp091.Channel) error {
		classic := amqp091.Table{amqp091.QueueTypeArg: amqp091.QueueTypeClassic}
		_, err := ch.QueueDeclare(name, false, false, true, false, classic)
		return err
	})
}

// DeclareExpiring declares a queue that the broker deletes after it has been unused for that long.
// It is durable because RabbitMQ 4.3 denies transient queues that are not exclusive.
func (c *Control) DeclareExpiring(name string, after time.Duration) error {
	arguments := amqp091.Table{amqp091.QueueTypeArg: amqp091.QueueTypeClassic, amqp091.QueueTTLArg: after.Milliseconds()}
	return c.Do(func(ch *amqp091.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
		return err
	})
}

// DeleteQueue deletes a queue with its messages, if it exists.
func (c *Control) DeleteQueue(name string) error {
	return c.Do(func(ch *amqp091.Channel) error {
		_, err := ch.QueueDelete(name, false, false, false)
		return err
	})
}

// IsGone reports whether a queue is certain not to exist.
func (c *Control) IsGone(queue string) bool {
	_, err := c.LiveCounts(queue)
	return amqp.Refused(err, amqp091.NotFound)
}

// DeleteExchange deletes an exchange, if it exists.
func (c *Control) DeleteExchange(name string) error {
	return c.Do(func(ch *amqp091.Channel) error { return ch.ExchangeDelete(name, false, false) })
}

// NewRunID names one run of a command.
func NewRunID() string {
	const length = 8
	return strings.ToLower(rand.Text()[:length])
}
