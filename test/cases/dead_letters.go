package cases

import (
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const dlq, dlx = "work.dlq", "work.dlx"

// withDLQ declares "work" with those arguments, and a dead-letter exchange and queue for it.
func withDLQ(arguments amqp.Table) func(*Env) {
	return func(e *Env) {
		e.declare(dlq, nil)
		e.bind(dlx, "fanout", "", dlq)
		e.declare(work, with(arguments, "x-dead-letter-exchange", dlx))
	}
}

var classic = amqp.Table{"x-queue-type": "classic"}

// failOnce has healthy traffic, and then one message that the handler cannot process.
func failOnce(handle handler) func(*Env) {
	return func(e *Env) {
		e.consume(10, onPoison(handle))
		e.publishEvery(work, time.Second)
		e.sleep(healthyTime)
		e.publishPoison()
	}
}

func rejectOneInFive(e *Env) {
	e.consume(10, oneIn(5, reject))
	e.publishEvery(work, time.Second)
}

var (
	wantDeadLetters = wantRule(model.DeadLetters)
	wantBrokenPath  = wantRule(model.NoDeadLetterPath)
)

// DeadLetterFaults are failures that reach a dead-letter queue, and paths to one that break.
var DeadLetterFaults = []Case{
	{Name: "one-dead-letter", Declare: withDLQ(classic), Start: failOnce(reject), Want: wantDeadLetters},
	{
		Name: "poison-message-is-dead-lettered", Declare: withDLQ(with(quorum, "x-delivery-limit", 5)),
		Start: failOnce(requeue), Want: wantDeadLetters,
	},
	{
		Name: "dlq-listener-acks-everything", Declare: withDLQ(classic), Want: wantDeadLetters,
		Start: func(e *Env) {
			e.consumeFrom(dlq, 10, ack)
			rejectOneInFive(e)
		},
	},
	{
		Name: "dlq-listener-rejects-everything", Declare: withDLQ(classic),
		Want: Want{Rules: wantDeadLetters.Rules, Loses: model.LostByReject},
		Start: func(e *Env) {
			e.consumeFrom(dlq, 10, reject)
			rejectOneInFive(e)
		},
	},
	{
		Name: "framework-moves-a-failure", Want: wantDeadLetters,
		Declare: func(e *Env) {
			e.declare(work, nil)
			e.bind(work, "fanout", "", work)
		},
		// MassTransit declares its error queue at the first failure.
		Start: func(e *Env) {
			failOnce(ack)(e)
			e.declare("work_error", nil)
			e.bind("work_error", "fanout", "", "work_error")
			e.publish("work_error", 1)
		},
	},
	{
		Name: "dlq-with-an-unusual-name", Start: failOnce(reject), Want: wantDeadLetters,
		Declare: func(e *Env) {
			e.declare("needs-review", nil)
			e.declare(work, e.deadLetterTo("needs-review", 0))
		},
	},
	{
		Name: "dead-letters-are-held-without-a-route", Start: failOnce(reject), Want: wantDeadLetters,
		Declare: workWith(amqp.Table{
			"x-queue-type": "quorum", "x-dead-letter-exchange": "amq.direct",
			"x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish",
		}),
	},
	{
		Name: "dlq-is-unbound", Declare: withDLQ(classic), Want: wantBrokenPath,
		Start: func(e *Env) {
			healthyTraffic(e)
			e.sleep(healthyTime)
			rig.Check(e, e.channel().QueueUnbind(dlq, "", dlx, nil))
		},
	},
	{
		Name: "dead-letter-policy-is-removed", Want: wantBrokenPath,
		Declare: func(e *Env) {
			const policy = `{"pattern": "^work$", "definition": {"dead-letter-exchange": "work.dlx"}}`
			e.broker.Put(e, rig.Path("policies", e.vhost, "dlx"), policy)
			e.declare(work, nil)
			e.declare(dlq, nil)
			e.bind(dlx, "fanout", "", dlq)
		},
		Start: func(e *Env) {
			healthyTraffic(e)
			e.sleep(healthyTime)
			rig.Check(e, e.broker.Request(http.MethodDelete, rig.Path("policies", e.vhost, "dlx"), "", nil))
		},
	},
}
