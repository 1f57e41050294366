package stack

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// AwkwardQueues have names that break careless URLs, HTML, labels and Slack text.
var AwkwardQueues = []string{"a/b?x=1#c 주문", `<img src=x> & "<!here>" \n`}

func addAwkwardQueues(broker *rig.Broker, vhost string) error {
	conn, err := broker.Connect(vhost)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	for _, name := range AwkwardQueues {
		if _, err := ch.QueueDeclare(name, true, false, false, false, nil); err != nil {
			return err
		}
		if err := ch.Publish("", name, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}); err != nil {
			return err
		}
	}
	return ch.Close()
}
