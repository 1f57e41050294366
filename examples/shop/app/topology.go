package app

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

// declarer declares durable exchanges and queues, and keeps the first error.
type declarer struct {
	ch  *amqp.Channel
	err error
}

func declare(conn *amqp.Connection, topologies ...func(*declarer)) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	t := &declarer{ch: ch}
	for _, topology := range topologies {
		topology(t)
	}
	if t.err != nil {
		return fmt.Errorf("declare the shop's queues: %w", t.err)
	}
	return ch.Close()
}

func (t *declarer) exchange(name, kind string, args amqp.Table) {
	if t.err == nil {
		t.err = t.ch.ExchangeDeclare(name, kind, true, false, false, false, args)
	}
}

// queue declares a queue and binds it to an exchange.
func (t *declarer) queue(name, exchange, key string, args amqp.Table) {
	if t.err == nil {
		_, t.err = t.ch.QueueDeclare(name, true, false, false, false, args)
	}
	t.bind(name, exchange, key)
}

func (t *declarer) bind(queue, exchange, key string) {
	if t.err == nil {
		t.err = t.ch.QueueBind(queue, key, exchange, false, nil)
	}
}
