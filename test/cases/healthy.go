package cases

import (
	"time"

	"github.com/thumper/thumper/model"
)

func pollEvery45Seconds(e *Env) {
	e.publishEvery(work, 2*time.Second)
	e.poll(45*time.Second, ack)
}

// Healthy are queues that keep their contracts, and look like failures.
var Healthy = []Case{
	{Name: "polled-every-45-seconds", Start: pollEvery45Seconds},
	{
		Name: "polling-worker-on-long-jobs", Tier: model.StandardTier,
		Start: func(e *Env) {
			const job = 4 * time.Minute
			e.publish(work, 1) // so that one job always waits
			e.publishEvery(work, job)
			e.poll(5*time.Second, e.after(job, ack))
		},
	},
	{
		Name: "drained-every-5-minutes", Tier: model.StandardTier,
		Start: func(e *Env) {
			e.publishEvery(work, 5*time.Second)
			e.consumeInCycles(10*time.Second, 290*time.Second, 100, ack)
		},
		// Two cycles show the period, and an earlier alert then needs time to resolve.
		Want: Want{QuietAfter: 14 * time.Minute},
	},
	{
		Name: "busy-consumer-always-holds-messages",
		Start: func(e *Env) {
			e.publish(work, 20)
			e.publishEvery(work, 500*time.Millisecond)
			e.consume(250, e.after(480*time.Millisecond, ack))
		},
	},
	{
		Name: "backlog-drains-from-the-prefetch",
		Start: func(e *Env) {
			e.publish(work, 600)
			e.publishEvery(work, 500*time.Millisecond)
			e.consume(1000, e.after(250*time.Millisecond, ack))
		},
	},
	{
		Name: "amqp10-consumer",
		Start: func(e *Env) {
			e.publishEvery(work, time.Second)
			e.amqp10Consume(500 * time.Millisecond)
		},
		Want: Want{Blind: lossesUncounted, OwnerBlind: true},
	},
	{
		Name: "amqp10-publisher", MaxSilence: time.Minute,
		Start: func(e *Env) {
			e.every(time.Second, e.amqp10Publisher())
			e.consume(10, ack)
		},
	},
	{
		Name: "mqtt-publisher", MaxSilence: time.Minute,
		Start: func(e *Env) {
			e.every(time.Second, e.mqttPublisher())
			e.consume(10, ack)
		},
	},
	{
		Name: "stream-publisher", MaxSilence: time.Minute,
		Declare: declareStream,
		Start:   func(e *Env) { e.every(time.Second, e.streamPublisher()) },
	},
	{
		Name: "delayed-and-direct-traffic",
		Declare: func(e *Env) {
			e.declare(work, nil)
			e.declare("work.delay", e.deadLetterTo(work, 10*time.Second))
		},
		Start: func(e *Env) {
			e.consume(10, ack)
			e.publishEvery("work.delay", 500*time.Millisecond)
			e.publishEvery(work, 3*time.Second)
		},
	},
}
