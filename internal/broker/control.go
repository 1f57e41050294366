package broker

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

// LiveCounts returns a queue's live numbers of ready messages and consumers.
func (c *Control) LiveCounts(queue string) (q amqp.Queue, err error) {
	err = c.Do(func(ch *amqp.Channel) error {
		q, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	})
	return q, err
}

// Lock declares an exclusive queue, which marks a run as alive: the broker
// removes it with the connection, however that ends.
func (c *Control) Lock(name string) error {
	return c.Do(func(ch *amqp.Channel) error {
		classic := amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic}
		_, err := ch.QueueDeclare(name, false, false, true, false, classic)
		return err
	})
}

// IsGone reports whether a queue is certain not to exist.
func (c *Control) IsGone(queue string) bool {
	_, err := c.LiveCounts(queue)
	return Refused(err, amqp.NotFound)
}

// DeleteExchange deletes an exchange, if it exists.
func (c *Control) DeleteExchange(name string) error {
	return c.Do(func(ch *amqp.Channel) error { return ch.ExchangeDelete(name, false, false) })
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
func NewRunID() string {
	const length = 8
	return strings.ToLower(rand.Text()[:length])
}
