package cases

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// noProgress are the diagnoses of a queue that has work and completes none.
var noProgress = model.Rules(model.Stalled, model.NoConsumers, model.RedeliveryLoop)

// A limit of max_wait or max_processing, plus for.
const (
	criticalDue = 90 * time.Second
	standardDue = 12 * time.Minute
)

const (
	crashLoopCause = "reconnects"
	// lossesUncounted is the gap of a queue whose consumer uses AMQP 1.0.
	lossesUncounted = "cannot judge messages-lost"
)

func hungConsumer(e *Env) {
	e.consume(10, hold)
	e.publishEvery(work, time.Second)
}

// crashLoop has so few messages that the consumer's prefetch takes them all.
func crashLoop(up, down, publishInterval time.Duration) func(*Env) {
	return func(e *Env) {
		e.publishEvery(work, publishInterval)
		e.consumeInCycles(up, down, 250, hold)
	}
}

// ackOneInTen has no prefetch limit, and was given so many messages at first that the leak is soon provable.
func ackOneInTen(e *Env) {
	var count int
	e.consume(0, func(d amqp.Delivery) error {
		count++
		if count%10 == 0 {
			return ack(d)
		}
		return nil
	})
	e.publish(work, 1000)
	e.publishEvery(work, 200*time.Millisecond)
}

var mostAreNeverAcked = Want{
	Rules: model.Rules(model.Stalled), Within: criticalDue, WithinFixed: statisticsLag, Cause: "never acks",
}

// Failures are faults that must each give one alert, on time.
var Failures = []Case{
	{
		Name:  "hung-consumer",
		Start: hungConsumer,
		Want:  Want{Rules: model.Rules(model.Stalled), Within: criticalDue},
	},
	{
		Name:  "crash-loop",
		Start: crashLoop(15*time.Second, 12*time.Second, 2*time.Second),
		Want:  Want{Rules: noProgress, Within: criticalDue, Cause: crashLoopCause},
	},
	{
		Name:  "slow-crash-loop",
		Start: crashLoop(65*time.Second, 40*time.Second, 2*time.Second),
		Want:  Want{Rules: noProgress, Within: criticalDue},
	},
	{
		Name: "crash-loop-on-one-message",
		Start: func(e *Env) {
			e.publish(work, 1)
			e.consumeInCycles(15*time.Second, 12*time.Second, 250, hold)
		},
		Want: Want{Rules: noProgress, Within: criticalDue, Cause: crashLoopCause},
	},
	{
		Name: "crash-loop-on-standard-tier", Tier: model.StandardTier,
		Start: crashLoop(30*time.Second, time.Minute, 10*time.Second),
		Want:  Want{Rules: noProgress, Within: standardDue, Cause: crashLoopCause},
	},
	{
		Name: "every-message-is-requeued",
		Start: func(e *Env) {
			e.publish(work, 20)
			e.consume(1, e.after(time.Second, requeue))
		},
		Want: Want{Rules: model.Rules(model.RedeliveryLoop), Within: criticalDue, FullWait: true},
	},
	{
		Name: "steady-retry-loop",
		Declare: func(e *Env) {
			e.declare(work, e.deadLetterTo("work.retry", 0))
			e.declare("work.retry", e.deadLetterTo(work, 5*time.Second))
		},
		Start: func(e *Env) {
			e.publish(work, 5)
			// Uneven work makes the retry queue's depth vary.
			e.consume(1, func(d amqp.Delivery) error { return e.after(rand.N(4*time.Second), reject)(d) })
		},
		Want: Want{Rules: model.Rules(model.RetryStorm), Within: 30 * time.Second, WithinFixed: time.Minute},
	},
	{
		Name: "one-in-50-is-never-acked",
		Start: func(e *Env) {
			e.consume(250, oneIn(50, hold))
			// After the busy period, the consumer holds more messages than it gets in max_processing.
			e.publish(work, 2000)
			e.publishEvery(work, 5*time.Second)
		},
		Want: Want{Rules: model.Rules(model.Stalled), Within: criticalDue, WithinFixed: statisticsLag, Cause: "never acks"},
	},
	{
		Name:  "nine-in-ten-are-never-acked",
		Start: ackOneInTen,
		Want:  mostAreNeverAcked,
	},
	{
		Name: "every-message-is-rejected-at-once",
		Start: func(e *Env) {
			e.consume(10, reject)
			e.publishEvery(work, time.Second)
		},
		Want: Want{
			Rules: model.Rules(model.Stalled), Within: criticalDue, WithinFixed: statisticsLag,
			Cause: "Every delivery is failing", Loses: model.LostByReject,
		},
	},
	{
		Name: "amqp10-consumer-hangs",
		Start: func(e *Env) {
			publish := e.amqp10Publisher()
			for range 1150 {
				rig.Check(e, publish())
			}
			e.amqp10Receiver()
		},
		Want: Want{
			Rules: model.Rules(model.Stalled, model.Wait), Within: criticalDue, Blind: lossesUncounted, OwnerBlind: true,
		},
	},
	{
		Name: "retry-queue-behind-a-long-ttl",
		Declare: func(e *Env) {
			e.declare(work, nil)
			e.declare("work.retry", e.deadLetterTo(work, 0))
		},
		Start: func(e *Env) {
			ch := e.channel()
			retryAfter := func(ttl time.Duration) error {
				message := amqp.Publishing{Expiration: strconv.FormatInt(e.scale(ttl).Milliseconds(), 10)}
				return ch.Publish("", "work.retry", false, false, message)
			}
			e.consume(10, ack)
			// With statistics off, only a delivery shows that this consumer does not use AMQP 1.0, as some others do.
			e.publish(work, 1)
			rig.Check(e, retryAfter(time.Hour))
			e.every(2*time.Second, func() error { return retryAfter(5 * time.Second) })
		},
		Want: Want{Rules: model.Rules(model.Wait, model.Stalled), Within: criticalDue, Severity: model.Warning},
	},
	{
		Name:    "full-queue-drops-two-in-three",
		Declare: func(e *Env) { e.declare(work, amqp.Table{"x-max-length": 100}) },
		Start: func(e *Env) {
			e.publish(work, 100)
			e.publishEvery(work, 150*time.Millisecond)
			e.consume(1, e.after(450*time.Millisecond, ack))
		},
		Want: Want{
			Rules: model.Rules(model.QueueFull), Within: 30 * time.Second, Cause: "drop", Never: "draining",
			Loses: model.LostByOverflow,
		},
	},
	{
		Name: "queue-process-hangs",
		Start: func(e *Env) {
			e.consume(10, ack)
			e.controlQueueProcess("suspend")
			e.Cleanup(func() { e.controlQueueProcess("resume") })
			e.publishEvery(work, 5*time.Second)
		},
		Want: Want{Rules: model.Rules(model.QueueDown), Within: criticalDue},
	},
}

// controlQueueProcess calls a function of Erlang's sys module on the work queue's process.
func (e *Env) controlQueueProcess(function string) {
	const call = `{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<%q>>, queue, <<%q>>)), sys:%s(amqqueue:get_pid(Q)).`
	rig.Must(e.broker.Ctl("eval", fmt.Sprintf(call, e.vhost, work, function)))(e)
}

// RestartPeriod is how often Thumper is killed during FailuresAcrossRestarts. It is never shortened,
// because the rules need 12 s of data after each start.
const RestartPeriod = 20 * time.Second

// FailuresAcrossRestarts must alert although Thumper keeps being killed.
var FailuresAcrossRestarts = []Case{
	{
		Name:  "hung-consumer-across-restarts",
		Start: hungConsumer,
		Want:  Want{Rules: model.Rules(model.Stalled), Within: criticalDue, WithinFixed: RestartPeriod},
	},
	{
		Name: "slow-consumer-across-restarts",
		Start: func(e *Env) {
			e.publish(work, 500)
			e.consume(1, e.after(3*time.Second, ack))
		},
		Want: Want{Rules: model.Rules(model.Wait), Within: criticalDue, WithinFixed: RestartPeriod},
	},
}
