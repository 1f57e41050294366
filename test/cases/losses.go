package cases

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func wantLoss(cause model.LossCause) Want {
	return Want{Rules: model.Rules(model.MessagesLost), Loses: cause}
}

// workOffBatch starts a batch that one consumer would finish within max_wait, and waits until it is counted.
func workOffBatch(e *Env) {
	e.consume(1, e.after(80*time.Millisecond, ack))
	e.publish(work, 700)
	e.sleep(15 * time.Second)
}

// expiringWork has a consumer that keeps up with half of the messages.
func expiringWork(e *Env) {
	e.publishEvery(work, 500*time.Millisecond)
	e.consume(1, e.after(time.Second, ack))
	e.sleep(40 * time.Second) // until the first one expires
}

var shortTTL = workWith(amqp.Table{"x-message-ttl": 20_000})

// Losses are messages that leave a queue unfinished, and reach no other. The package losses checks their counts.
var Losses = []Case{
	{
		Name: "queue-is-purged", Want: wantLoss(model.LostByPurge),
		Start: func(e *Env) {
			workOffBatch(e)
			rig.Must(e.channel().QueuePurge(work, false))(e)
		},
	},
	{Name: "one-message-is-rejected-without-a-dlx", Start: failOnce(reject), Want: wantLoss(model.LostByReject)},
	{
		Name: "one-in-100-is-rejected-without-a-dlx", Want: wantLoss(model.LostByReject),
		Start: func(e *Env) {
			e.consume(10, oneIn(100, reject))
			e.publishEvery(work, 100*time.Millisecond)
			e.sleep(10 * time.Second) // until the first reject
		},
	},
	{
		Name: "dlx-leads-nowhere", Declare: workWith(with(quorum, "x-dead-letter-exchange", "amq.direct")),
		Start: rejectOneInFive, Want: wantLoss(model.LostByReject),
	},
	{Name: "half-of-the-messages-expire", Declare: shortTTL, Start: expiringWork, Want: wantLoss(model.LostByExpiry)},
	{
		Name: "burst-overflows", Declare: workWith(amqp.Table{"x-max-length": 100}), Want: wantLoss(model.LostByOverflow),
		Start: func(e *Env) {
			e.consume(1, e.after(50*time.Millisecond, ack))
			e.publish(work, 600)
		},
	},
	{
		Name: "poison-message-is-dropped", Declare: workWith(with(quorum, "x-delivery-limit", 5)),
		Start: failOnce(requeue), Want: wantLoss(model.LostByDeliveryLimit),
	},
	{
		Name: "dlq-is-full", Start: rejectOneInFive,
		Want: Want{Rules: model.Rules(model.MessagesLost, model.DeadLetters), Loses: model.LostByOverflow},
		Declare: func(e *Env) {
			e.declare(dlq, amqp.Table{"x-max-length": 10})
			e.declare(work, e.deadLetterTo(dlq, 0))
		},
	},
	{
		Name: "queue-is-deleted-with-messages",
		Want: Want{Rules: model.Rules(model.MessagesLost, model.QueueMissing), Loses: model.LostByDeletion},
		Start: func(e *Env) {
			e.publish(work, 50)
			e.sleep(20 * time.Second)
			rig.Must(e.channel().QueueDelete(work, false, false, false))(e)
		},
	},
}

// IntendedLosses are drops that the contract accepts.
var IntendedLosses = []Case{
	{Name: "old-updates-expire", Keys: "may_lose: [expired]", Declare: shortTTL, Start: expiringWork},
}
