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
	d := &declarer{ch: ch}
	for _, topology := range topologies {
		topology(d)
	}
	if d.err != nil {
		return fmt.Errorf("declare the shop's queues: %w", d.err)
	}
	return ch.Close()
}

func (d *declarer) exchange(name, kind string, args amqp.Table) {
	if d.err == nil {
		d.err = d.ch.ExchangeDeclare(name, kind, true, false, false, false, args)
	}
}

// queue declares a queue and binds it to an exchange.
func (d *declarer) queue(name, exchange, key string, args amqp.Table) {
	if d.err == nil {
		_, d.err = d.ch.QueueDeclare(name, true, false, false, false, args)
	}
	d.bind(name, exchange, key)
}

func (d *declarer) bind(queue, exchange, key string) {
	if d.err == nil {
		d.err = d.ch.QueueBind(queue, key, exchange, false, nil)
	}
}
