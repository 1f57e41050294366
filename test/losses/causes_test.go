package losses

import (
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestLossesAreCounted(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		tests := f.cases(causes, queueTypes...)
		maps.Copy(tests, f.cases(redeclarations(), queueTypes...))
		tests["poison-quorum"] = func(t *testing.T) { passDeliveryLimit(f.newVhost(t, "poison", "quorum")) }
		together(t, tests)
	})
}

func TestRestartIsOneNotice(t *testing.T) { withEachSource(t, testRestart) }

// ttl is shorter than the 60 s that a user would set, but longer than the two lags below which any age is possible.
const ttl = 25 * time.Second

var causes = map[string]func(*vhost){
	"purge": func(v *vhost) {
		v.fill(492)
		rig.Must(v.ch.QueuePurge(work, false))(v)
		v.wantLost(work, 492, model.LostByPurge, "Publish them again")
	},
	"purge in spite of a DLQ": func(v *vhost) {
		v.declare("work.dlq", nil)
		v.watch(with(deadLetterTo("work.dlq"), "x-message-ttl", time.Hour.Milliseconds()))
		v.publish(work, 77)
		v.awaitShown(work, 77)
		rig.Must(v.ch.QueuePurge(work, false))(v)
		v.wantLost(work, 77, model.LostByPurge, "Publish them again")
	},
	"rejects without a DLX": func(v *vhost) {
		v.watch(nil)
		v.consume(work, 10, rejectOneIn(4))
		v.publish(work, 100)
		v.wantLost(work, 25, model.LostByReject, "Give it a dead-letter queue")
	},
	"rejects to a DLX that leads nowhere": func(v *vhost) {
		v.watch(amqp.Table{"x-dead-letter-exchange": "amq.direct"})
		v.consume(work, 10, rejectOneIn(2))
		v.publish(work, 60)
		v.wantLost(work, 30, model.LostByReject, "Repair its dead-letter path")
	},
	"expiry without a consumer": func(v *vhost) {
		v.watch(amqp.Table{"x-message-ttl": ttl.Milliseconds()})
		v.publish(work, 120)
		time.Sleep(ttl)
		v.wantLost(work, 120, model.LostByExpiry, "remove the TTL")
	},
	"expiry with a slow consumer": func(v *vhost) {
		v.watch(amqp.Table{"x-message-ttl": ttl.Milliseconds()})
		var acked atomic.Int64
		v.consume(work, 1, after(ttl/100, func(_ int, d amqp.Delivery) error { acked.Add(1); return d.Ack(false) }))
		v.publish(work, 200)
		time.Sleep(ttl)
		rig.Eventually(v, "the rest has expired", func() bool { return v.ready(work) == 0 })
		time.Sleep(time.Second) // for the last delivery
		v.wantLost(work, 200-acked.Load(), model.LostByExpiry, "remove the TTL")
	},
	"overflow": func(v *vhost) {
		v.watch(amqp.Table{"x-max-length": 100})
		v.publish(work, 600)
		v.wantLost(work, 500, model.LostByOverflow, "reject-publish")
	},
	"new length policy": func(v *vhost) {
		v.fill(50)
		v.broker.Put(v, rig.Path("policies", v.name, "limit"), `{"pattern": ".", "definition": {"max-length": 10}}`)
		// Until Thumper has read the policy, the cause can be unknown.
		rig.Eventually(v, "the loss is counted", func() bool { return v.account(v.id(work)).allLost >= 40 })
		lost := v.account(v.id(work)).lost
		rig.Want(v, "lost by overflow or an unknown cause", lost[model.LostByOverflow]+lost[model.LostByUnknown], 40)
	},
	"dead letters that return": func(v *vhost) {
		v.watch(with(deadLetterTo(work), "x-message-ttl", 4000))
		v.publish(work, 30)
		v.wantLost(work, 30, model.LostByExpiry, "a queue that keeps them")
	},
	"expiry in a retry cycle": func(v *vhost) {
		v.declare("work.retry", with(deadLetterTo(work), "x-message-ttl", 3000))
		v.watch(with(deadLetterTo("work.retry"), "x-message-ttl", 4000))
		v.publish(work, 30)
		v.wantLost(work, 30, model.LostByExpiry, "a queue that keeps them")
	},
	"unused queue expires": func(v *vhost) {
		v.fill(50)
		v.broker.Put(v, rig.Path("policies", v.name, "expiry"), `{"pattern": ".", "definition": {"expires": 15000}}`)
		time.Sleep(15 * time.Second)
		v.wantLost(work, 50, model.LostByDeletion, "Remove expires")
	},
	"full DLQ": func(v *vhost) {
		v.declare("work.dlq", amqp.Table{"x-max-length": 10})
		v.watch(deadLetterTo("work.dlq"))
		v.consume(work, 10, rejectOneIn(1))
		v.publish(work, 40)
		v.wantLost(work, 30, model.LostByOverflow, "length limit of work.dlq")
	},
	"shared DLQ": func(v *vhost) {
		v.declare("failed", nil)
		v.declare("search", deadLetterTo("failed"))
		v.watch(deadLetterTo("failed"))
		v.consume(work, 10, rejectOneIn(10))
		v.consume("search", 10, rejectOneIn(4))
		v.publish(work, 140)
		v.publish("search", 20)
		for owner, text := range map[string]string{
			"payments": "14 from work, rejected; 10% of the deliveries of work fail", "search": "5 from search, rejected",
		} {
			v.finding(v.T, v.name, model.DeadLetters, func(f *model.TrackedFinding) bool {
				return f.Owner == owner && strings.Contains(f.Summary, text)
			})
		}
		rig.Want(v, "the lost messages", v.account(v.id(work)).allLost+v.account(v.id("search")).allLost, 0)
	},
}

func passDeliveryLimit(v *vhost) {
	v.watch(amqp.Table{"x-delivery-limit": 5})
	v.consume(work, 1, func(_ int, d amqp.Delivery) error {
		if d.Type == "poison" {
			return d.Reject(true)
		}
		return d.Ack(false)
	})
	v.publish(work, 10)
	rig.Check(v, v.ch.Publish("", work, false, false, amqp.Publishing{Type: "poison"}))
	v.wantLost(work, 1, model.LostByDeliveryLimit, "Give it a dead-letter queue")
}

// testRestart wipes the messages of two owners. The quorum queue and the persistent messages stay.
func testRestart(t *testing.T, f *fixture) {
	v := f.newVhost(t, "restart", "classic")
	rig.Must(v.ch.QueueDeclare("search", false, false, false, false, nil))(v)
	v.declare("replicated", amqp.Table{"x-queue-type": "quorum"})
	v.watch(nil)
	for range 200 {
		for _, queue := range []string{work, "search", "replicated"} {
			rig.Check(v, v.ch.Publish("", queue, false, false, amqp.Publishing{}))
		}
	}
	v.publish(work, 30)
	v.awaitShown(work, 230)
	v.awaitShown("search", 200)
	f.thumper.AwaitSweeps(t, 1)
	f.broker.Stop()
	rig.Check(t, f.broker.Start(t.Context()))

	v.wantLost(work, 200, model.LostByRestart, "persistent")
	v.wantLost("search", 200, model.LostByRestart, "durable")
	rig.Eventually(t, "each owner has heard", func() bool {
		return len(f.posts("#platform", "restarted", "2 queues lost 400 messages")) > 0 &&
			len(f.posts("#payments", "200 messages", "by a restart")) > 0 &&
			len(f.posts("#search", "200 messages", "by a restart")) > 0
	})
	rig.Want(t, "the notices of the restart", len(f.posts("#platform", "rabbit@localhost restarted")), 1)
	rig.Want(t, "the quorum queue's loss", v.account(v.id("replicated")).allLost, 0)
}
