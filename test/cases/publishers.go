package cases

import (
	"fmt"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const events, created = "events", "created"

func declareBound(e *Env) {
	e.declare(work, nil)
	e.bind(events, "topic", created, work)
}

func (e *Env) publishEvents(key string, interval time.Duration) {
	ch := e.channel()
	e.every(interval, func() error { return ch.Publish(events, key, false, false, persistent) })
}

func healthyEvents(e *Env) {
	e.consume(10, ack)
	e.publishEvents(created, time.Second)
	e.sleep(healthyTime)
}

func misspeltKey(e *Env) {
	healthyEvents(e)
	e.publishEvents("craeted", 5*time.Second)
}

// declareShovel moves the messages of "work" to another queue, as a user who is named after the vhost.
func declareShovel(e *Env) {
	e.declare(work, nil)
	e.declare("moved", nil)
	e.broker.Put(e, rig.Path("users", e.vhost), `{"password": "shovel", "tags": ""}`)
	e.broker.Permit(e, e.vhost, e.vhost, ".*", ".*", ".*")
	uri := fmt.Sprintf("amqp://%s:shovel@%s/%[1]s", e.vhost, e.broker.AMQPAddress)
	const shovel = `{"value": {"src-uri": %q, "src-queue": "work", "dest-uri": %[1]q, "dest-queue": "moved"}}`
	e.broker.Put(e, rig.Path("parameters", "shovel", e.vhost, "move"), fmt.Sprintf(shovel, uri))
}

func shovelledTraffic(e *Env) {
	e.consumeFrom("moved", 10, ack)
	e.publishEvery(work, time.Second)
}

// PublisherFaults are messages that do not reach their queue. They need the shovel plugins.
var PublisherFaults = []Case{
	{
		Name: "publisher-stops", MaxSilence: time.Minute, Want: wantRule(model.SilentPublisher),
		Declare: func(e *Env) {
			e.declare(work, nil)
			e.failing = e.channel()
			e.every(time.Second, func() error {
				_ = e.failing.Publish("", work, false, false, persistent) // the fault closes the channel
				return nil
			})
			e.consume(10, ack)
		},
		Start: func(e *Env) { rig.Check(e, e.failing.Close()) },
	},
	{
		Name: "routing-key-is-misspelt", Keys: "max_unroutable: 0", Declare: declareBound,
		Start: misspeltKey, Want: wantRule(model.Unroutable),
	},
	{
		Name: "binding-is-removed", Declare: declareBound, Want: wantRule(model.BindingLost, model.Unroutable),
		Start: func(e *Env) {
			healthyEvents(e)
			rig.Check(e, e.channel().QueueUnbind(work, created, events, nil))
		},
	},
	{
		Name: "empty-queue-is-deleted", Declare: declareBound, Want: wantRule(model.QueueMissing),
		Start: func(e *Env) { rig.Must(e.channel().QueueDelete(work, false, false, false))(e) },
	},
	{
		Name: "full-queue-refuses-publishes", Want: wantRule(model.QueueFull),
		Declare: workWith(amqp.Table{"x-max-length": 20, "x-overflow": "reject-publish"}),
		Start: func(e *Env) {
			e.publish(work, 20)
			e.publishEvery(work, 500*time.Millisecond)
			e.consume(1, e.after(time.Second, ack))
		},
	},
	{
		Name: "shovel-cannot-log-in", Declare: declareShovel, Want: wantRule(model.LinkDown),
		Start: func(e *Env) {
			shovelledTraffic(e)
			e.sleep(healthyTime)
			rig.Check(e, e.broker.Request(http.MethodDelete, rig.Path("users", e.vhost), "", nil))
		},
	},
}

// HealthyPublishers need the shovel plugins.
var HealthyPublishers = []Case{{Name: "shovel-is-the-consumer", Declare: declareShovel, Start: shovelledTraffic}}
