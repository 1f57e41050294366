package cases

import (
	"fmt"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	mqtt "github.com/eclipse/paho.mqtt.golang"
	streamamqp "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/thumper/thumper/test/rig"
)

// The clients in this file use protocols that the broker's counters of a queue do not cover.

// amqp10Session returns a session, and the address of the work queue.
func (e *Env) amqp10Session() (*amqp10.Session, string) {
	options := &amqp10.ConnOptions{SASLType: amqp10.SASLTypePlain("guest", "guest"), HostName: "vhost:" + e.vhost}
	conn := rig.Must(amqp10.Dial(e.Context(), e.broker.AMQP, options))(e)
	e.Cleanup(func() { conn.Close() })
	address := "/amq/queue/" + work
	if e.broker.Version.AtLeast(4, 0) {
		address = "/queues/" + work
	}
	return rig.Must(conn.NewSession(e.Context(), nil))(e), address
}

// amqp10Publisher returns a function that publishes one message.
func (e *Env) amqp10Publisher() func() error {
	session, address := e.amqp10Session()
	sender := rig.Must(session.NewSender(e.Context(), address, nil))(e)
	return func() error { return sender.Send(e.Context(), amqp10.NewMessage([]byte("job")), nil) }
}

// amqp10Receiver attaches a consumer, which holds its messages until they are accepted.
func (e *Env) amqp10Receiver() *amqp10.Receiver {
	session, address := e.amqp10Session()
	return rig.Must(session.NewReceiver(e.Context(), address, &amqp10.ReceiverOptions{Credit: 10}))(e)
}

func (e *Env) amqp10Consume(workTime time.Duration) {
	receiver := e.amqp10Receiver()
	e.repeat(func() error {
		message, err := receiver.Receive(e.Context(), nil)
		if err != nil || !e.sleep(workTime) {
			return err
		}
		return receiver.AcceptMessage(e.Context(), message)
	})
}

// mqttPublisher binds the work queue to a topic, and returns a function that publishes one message to it.
func (e *Env) mqttPublisher() func() error {
	const topic, atLeastOnce = "readings", 1
	rig.Check(e, e.channel().QueueBind(work, topic, "amq.topic", false, nil))
	options := mqtt.NewClientOptions().AddBroker("tcp://" + e.broker.MQTTAddress).SetClientID(e.vhost)
	client := mqtt.NewClient(options.SetUsername(e.vhost + ":guest").SetPassword("guest"))
	await := func(token mqtt.Token) error {
		select {
		case <-token.Done():
			return token.Error()
		case <-e.Context().Done():
			return e.Context().Err()
		}
	}
	rig.Check(e, await(client.Connect()))
	e.Cleanup(func() { client.Disconnect(0) })
	return func() error { return await(client.Publish(topic, atLeastOnce, false, "job")) }
}

func (e *Env) streamClient() *stream.Environment {
	uri := fmt.Sprintf("rabbitmq-stream://guest:guest@%s/%s", e.broker.StreamAddress, e.vhost)
	client := rig.Must(stream.NewEnvironment(stream.NewEnvironmentOptions().SetUri(uri)))(e)
	e.Cleanup(func() { client.Close() })
	return client
}

// streamPublisher returns a function that publishes one message with the stream protocol.
func (e *Env) streamPublisher() func() error {
	producer := rig.Must(e.streamClient().NewProducer(work, nil))(e)
	return func() error { return producer.Send(streamamqp.NewMessage([]byte("job"))) }
}
