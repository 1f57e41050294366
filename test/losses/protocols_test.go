//go:build long

package losses

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/thumper/thumper/test/rig"
)

// briefly is how long a short-lived client stays. Most sweeps miss it.
const briefly = 300 * time.Millisecond

// countedProtocols have clients that cannot take a message from an ordinary queue without a count.
var countedProtocols = map[string]func(*vhost){
	"stomp": func(v *vhost) {
		v.watch(nil)
		v.wantNoLoss(v.publishEvery(work, steadyPace), repeat(v.T, 11*time.Second, v.stompVisit))
	},
	"mqtt": func(v *vhost) {
		v.watch(nil)
		rig.Check(v, v.ch.QueueBind(work, "readings", "amq.topic", false, nil))
		v.consume(work, 10, after(steadyPace, ack))
		publish := func() error { return v.ch.Publish("amq.topic", "readings", false, false, persistent) }
		v.wantNoLoss(repeat(v.T, 2*steadyPace, publish), repeat(v.T, 11*time.Second, v.mqttVisit))
	},
	"shovel": func(v *vhost) {
		v.declare("archive", nil)
		v.watch(nil)
		rig.Check(v, v.shovel("amqp091", "never"))
		v.wantNoLoss(v.publishEvery(work, steadyPace))
	},
	"short-lived shovel": func(v *vhost) { v.moveOnce("amqp091") },
}

// uncountedClients take messages that no counter of the queue shows.
var uncountedClients = map[string]func(*vhost){
	"amqp10 consumer": func(v *vhost) {
		v.watch(nil)
		v.publish(work, 50)
		stop := v.publishEvery(work, steadyPace)
		rig.Check(v, v.amqp10Visit(15*time.Second))
		stop()
		v.wantNoLoss()
	},
	"short-lived amqp10 consumer": func(v *vhost) {
		v.watch(nil)
		v.publish(work, 200)
		v.awaitShown(work, 200)
		rig.Check(v, v.amqp10Visit(briefly))
		v.wantNoLoss()
	},
	"short-lived local shovel": func(v *vhost) {
		// Only the plugin has a count of what such a shovel has moved. RabbitMQ 4.2 is the first that has one.
		if v.plugin && v.broker.Version.AtLeast(4, 2) {
			v.moveOnce("local")
		} else {
			v.moveOnce("amqp091")
		}
	},
}

func (v *vhost) shovel(protocol, deleteAfter string) error {
	const value = `{"value": {"src-protocol": %[1]q, "src-uri": %[2]q, "src-queue": %[3]q, "src-delete-after": %[4]q,
		"src-predeclared": true,
		"dest-protocol": %[1]q, "dest-uri": %[2]q, "dest-queue": "archive", "dest-predeclared": true}}`
	body := fmt.Sprintf(value, protocol, "amqp:///"+v.name, work, deleteAfter)
	return v.broker.Request("PUT", rig.Path("parameters", "shovel", v.name, "move"), body, nil)
}

// moveOnce does what "Move messages" in the management UI does.
func (v *vhost) moveOnce(protocol string) {
	v.declare("archive", nil)
	v.watch(nil)
	v.publish(work, 200)
	v.awaitShown(work, 200)
	rig.Check(v, v.shovel(protocol, "queue-length"))
	rig.Eventually(v, "the shovel has moved them", func() bool { return v.ready("archive") == 200 })
	v.wantNoLoss()
}

// amqp10Visit accepts messages for some time, and at least until none is ready.
func (v *vhost) amqp10Visit(stay time.Duration) error {
	options := &amqp10.ConnOptions{SASLType: amqp10.SASLTypePlain("guest", "guest"), HostName: "vhost:" + v.name}
	conn := rig.Must(amqp10.Dial(v.Context(), v.broker.AMQP, options))(v)
	defer conn.Close()
	session := rig.Must(conn.NewSession(v.Context(), nil))(v)
	receiver := rig.Must(session.NewReceiver(v.Context(), "/queues/"+work, &amqp10.ReceiverOptions{Credit: 50}))(v)
	for end := time.Now().Add(stay); ; {
		ctx, cancel := context.WithTimeout(v.Context(), steadyPace/2)
		message, err := receiver.Receive(ctx, nil)
		cancel()
		switch {
		case err == nil:
			err = receiver.AcceptMessage(v.Context(), message)
		case errors.Is(err, context.DeadlineExceeded) && time.Now().After(end) && v.ready(work) == 0:
			return nil
		case errors.Is(err, context.DeadlineExceeded):
			err = nil
		}
		if err != nil {
			return err
		}
	}
}

// mqttVisit publishes, and gets what has arrived for its session while it was away.
func (v *vhost) mqttVisit() error {
	const topic, atLeastOnce = "readings", 1
	options := mqtt.NewClientOptions().AddBroker("tcp://" + v.broker.MQTTAddress).SetClientID(v.name)
	options.SetCleanSession(false)
	options.SetDefaultPublishHandler(func(mqtt.Client, mqtt.Message) {})
	client := mqtt.NewClient(options.SetUsername(v.name + ":guest").SetPassword("guest"))
	defer client.Disconnect(100)
	await := func(token mqtt.Token) error { token.Wait(); return token.Error() }
	err := errors.Join(await(client.Connect()), await(client.Subscribe(topic, atLeastOnce, nil)))
	for range 10 {
		err = errors.Join(err, await(client.Publish(topic, atLeastOnce, false, "21.5")))
	}
	time.Sleep(briefly)
	return err
}

// stompVisit sends one message, and acknowledges those that come until there is a pause.
func (v *vhost) stompVisit() error {
	conn, err := net.Dial("tcp", v.stompAddress)
	if err != nil {
		return err
	}
	defer conn.Close()
	send := func(command string, headers ...string) {
		_, failed := fmt.Fprintf(conn, "%s\n%s\n\n\x00", command, strings.Join(headers, "\n"))
		err = errors.Join(err, failed)
	}
	const destination = "destination:/amq/queue/" + work
	send("CONNECT", "accept-version:1.2", "host:"+v.name, "login:guest", "passcode:guest")
	send("SEND", destination)
	send("SUBSCRIBE", "id:1", destination, "ack:client-individual")
	for frames, wait := bufio.NewReader(conn), rig.Timeout; err == nil; {
		err = conn.SetReadDeadline(time.Now().Add(wait))
		frame, ended := frames.ReadString(0)
		if ended != nil && wait < rig.Timeout {
			break
		} else if ended != nil || strings.HasPrefix(strings.TrimSpace(frame), "ERROR") {
			return fmt.Errorf("STOMP answered %q: %w", frame, ended)
		}
		if _, rest, ok := strings.Cut(frame, "\nack:"); ok {
			id, _, _ := strings.Cut(rest, "\n")
			send("ACK", "id:"+id)
			wait = steadyPace / 2
		}
	}
	return err
}
