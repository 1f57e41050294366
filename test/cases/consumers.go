package cases

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func wantRule(rules ...model.Rule) Want { return Want{Rules: model.Rules(rules...)} }

// ConsumerFaults are consumers that leave, are too slow, or fail while others work.
var ConsumerFaults = []Case{
	{
		Name: "consumer-disconnects", Want: wantRule(model.NoConsumers),
		Declare: func(e *Env) {
			e.declare(work, quorum)
			e.failing = e.channel()
			rig.Must(subscribe(e.failing, work, 10))(e)
		},
		Start: func(e *Env) {
			rig.Check(e, e.failing.Close())
			e.publishEvery(work, time.Second)
		},
	},
	{
		Name: "fewer-consumers-than-needed", MinConsumers: 2, Want: wantRule(model.NoConsumers),
		Declare: func(e *Env) {
			e.declare(work, nil)
			e.consume(10, ack)
			e.failing = e.channel()
			rig.Must(subscribe(e.failing, work, 10))(e)
		},
		Start: func(e *Env) {
			rig.Check(e, e.failing.Close())
			e.publishEvery(work, time.Second)
		},
	},
	{
		Name: "polling-worker-stops", Want: wantRule(model.NoConsumers),
		Start: func(e *Env) {
			e.publishEvery(work, 2*time.Second)
			ch := e.channel()
			for range 3 {
				e.sleep(healthyTime / 3)
				rig.Check(e, e.getAll(ch, ack))
			}
		},
	},
	{
		Name: "consumer-is-too-slow", Want: wantRule(model.Wait, model.FallingBehind),
		Start: func(e *Env) {
			e.publishEvery(work, 500*time.Millisecond)
			e.consume(1, e.after(time.Second, ack))
		},
	},
	{
		Name: "one-of-three-consumers-hangs", Declare: workWith(quorum), Want: wantRule(model.Stalled),
		Start: func(e *Env) {
			healthyTraffic(e)
			e.consume(10, ack)
			e.consume(10, e.healthyThen(hold))
			e.sleep(healthyTime)
		},
	},
	{
		Name: "single-active-consumer-hangs", Want: wantRule(model.Stalled),
		Declare: workWith(with(quorum, "x-single-active-consumer", true)),
		Start: func(e *Env) {
			e.consume(10, e.healthyThen(hold))
			healthyTraffic(e)
			e.sleep(healthyTime)
		},
	},
	{
		Name: "poison-message-loops-beside-work", Want: wantRule(model.RedeliveryLoop),
		Start: func(e *Env) {
			e.consume(10, onPoison(e.after(100*time.Millisecond, requeue)))
			e.publishEvery(work, time.Second)
			e.sleep(healthyTime)
			e.publishPoison()
		},
	},
}

// Invisible are faults in which the broker's numbers are those of a healthy queue.
var Invisible = []Case{
	{
		Name: "low-priority-never-runs", Declare: workWith(amqp.Table{"x-max-priority": 5}), Want: wantRule(model.Wait),
		Start: func(e *Env) {
			ch := e.channel()
			publish := func(priority uint8) error {
				return ch.Publish("", work, false, false, amqp.Publishing{Priority: priority, Timestamp: time.Now()})
			}
			for range 10 {
				rig.Check(e, publish(5))
			}
			rig.Check(e, publish(0))
			// Each completed message is replaced, so an urgent one is always waiting.
			e.consume(1, e.after(500*time.Millisecond, func(d amqp.Delivery) error {
				if err := publish(5); err != nil {
					return err
				}
				return ack(d)
			}))
		},
	},
	{
		Name: "auto-ack-consumer-hangs", Want: wantRule(model.Stalled),
		Start: func(e *Env) {
			e.consumeAutoAck(e.after(never, hold))
			e.publishEvery(work, time.Second)
		},
	},
}

// HealthyConsumers are usual ways to consume, each of which has one sign of a fault.
var HealthyConsumers = []Case{
	{Name: "idle-with-a-consumer", Declare: workWith(quorum), Start: func(e *Env) { e.consume(10, ack) }},
	{Name: "idle-without-a-consumer", Start: func(*Env) {}},
	{
		Name: "burst-of-1000-every-90-seconds",
		Start: func(e *Env) {
			ch := e.channel()
			e.consume(50, e.after(30*time.Millisecond, ack))
			e.every(90*time.Second, func() error { return publishMany(ch, work, persistent, 1000) })
		},
	},
	{
		Name: "batch-drains-in-7-minutes", Tier: model.StandardTier,
		Start: func(e *Env) {
			e.consume(10, e.after(140*time.Millisecond, ack))
			e.publish(work, 3000)
		},
	},
	{
		Name: "deployed-every-minute", Declare: workWith(quorum),
		Start: func(e *Env) {
			e.publishEvery(work, time.Second)
			e.consumeInCycles(50*time.Second, 10*time.Second, 10, ack)
		},
	},
	{
		Name: "jobs-of-40-seconds",
		Start: func(e *Env) {
			e.consume(1, e.after(40*time.Second, ack))
			e.publishEvery(work, 41*time.Second)
		},
	},
	{
		Name: "auto-ack",
		Start: func(e *Env) {
			e.consumeAutoAck(hold)
			e.publishEvery(work, 500*time.Millisecond)
		},
	},
	{
		Name: "one-in-five-is-requeued-once",
		Start: func(e *Env) {
			e.consume(10, oneIn(5, requeue))
			e.publishEvery(work, 500*time.Millisecond)
		},
	},
	{
		Name: "one-in-five-is-retried-once",
		Declare: func(e *Env) {
			e.declare(work, e.deadLetterTo("work.retry", 0))
			e.declare("work.retry", e.deadLetterTo(work, 10*time.Second))
		},
		Start: func(e *Env) {
			e.consume(10, oneIn(5, reject))
			e.publishEvery(work, 500*time.Millisecond)
		},
	},
	{
		Name: "celery-holds-a-task-with-a-countdown",
		Declare: func(e *Env) {
			e.declare(work, nil)
			e.bind("celery", "direct", "celery", work)
		},
		Start: func(e *Env) {
			e.consume(10, hold)
			e.publish(work, 1)
		},
	},
	{
		Name: "dramatiq-holds-delayed-messages",
		Declare: func(e *Env) {
			e.declare(work, e.deadLetterTo("work.XQ", 0))
			e.declare("work.DQ", e.deadLetterTo("work.XQ", 0))
			e.declare("work.XQ", nil)
		},
		Start: func(e *Env) {
			healthyTraffic(e)
			e.consumeFrom("work.DQ", 1000, hold)
			e.publish("work.DQ", 200)
		},
	},
}
