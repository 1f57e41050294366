package stack

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// SpecialNameQueues have names that must be escaped in URLs, HTML, labels and Slack text.
var SpecialNameQueues = []string{"a/b?x=1#c 주문", `<img src=x> & "<!here>" \n`}

func addSpecialNameQueues(broker *rig.Broker, vhost string) error {
	conn, err := broker.Connect(vhost)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	for _, name := range SpecialNameQueues {
		if _, err := ch.QueueDeclare(name, true, false, false, false, nil); err != nil {
			return err
		}
		if err := ch.Publish("", name, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}); err != nil {
			return err
		}
	}
	return ch.Close()
}
