package dlq

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Control declares, deletes and asks about things on a connection. The broker
// answers "no" by closing the channel, so Control opens another when it must.
// It is for one goroutine.
type Control struct {
	Conn    *amqp.Connection
	channel *amqp.Channel
}

// Do calls f with an open channel.
func (c *Control) Do(f func(*amqp.Channel) error) (err error) {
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

// Ask returns a queue's live numbers of ready messages and consumers.
func (c *Control) Ask(queue string) (q amqp.Queue, err error) {
	err = c.Do(func(ch *amqp.Channel) error {
		q, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	})
	return q, err
}

// Claim declares an exclusive queue, which marks a run as alive: the broker
// removes it with the connection, however that ends.
func (c *Control) Claim(name string) error {
	return c.Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(name, false, false, true, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic})
		return err
	})
}

// Gone reports whether a queue is certain not to exist.
func (c *Control) Gone(queue string) bool {
	_, err := c.Ask(queue)
	return Refused(err, amqp.NotFound)
}

// DeleteExchange deletes an exchange, if it exists.
func (c *Control) DeleteExchange(name string) error {
	return c.Do(func(ch *amqp.Channel) error { return ch.ExchangeDelete(name, false, false) })
}

// mark leaves a sign that outlives the run. It is an empty durable exchange:
// every node knows it, and no policy or alarm affects it.
func (c *Control) mark(name string, note amqp.Table) error {
	return c.Do(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(name, amqp.ExchangeFanout, true, false, true, false, note)
	})
}

func (c *Control) marked(name string) (bool, error) {
	err := c.Do(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(name, amqp.ExchangeFanout, true, false, true, false, nil)
	})
	if Refused(err, amqp.NotFound) {
		return false, nil
	}
	return err == nil, err
}

// Refused reports whether the broker answered with that AMQP reply code.
func Refused(err error, code int) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == code
}

// Hangup closes a connection, which may be nil, also one that the broker has stopped reading.
func Hangup(conn *amqp.Connection, within time.Duration) {
	if conn != nil {
		_ = conn.CloseDeadline(time.Now().Add(within)) // it is closed either way
	}
}

// NewRunID names one run of a command.
func NewRunID() string { return strings.ToLower(rand.Text()[:8]) }
