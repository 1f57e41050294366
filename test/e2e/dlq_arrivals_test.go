package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

func reject(d amqp.Delivery) { _ = d.Reject(false) } // the channel closes with the test

func (f deadLetterFinding) count() int {
	digits, _, _ := strings.Cut(f.Summary, " ")
	n, _ := strconv.Atoi(strings.ReplaceAll(digits, ",", "")) // no finding counts as 0
	return n
}

func TestAListenerThatRejectsIsCountedButAPeekOrACrashIsNot(t *testing.T) {
	withEachSource(t, testListenerThatRejects)
}

func testListenerThatRejects(t *testing.T, f *fixture) {
	const held, enough = 5, 100
	queueTypes := []string{"classic", "quorum"}
	for _, queueType := range queueTypes {
		f.declareWithDLQ("rejected-"+queueType, queueType)
		f.declareWithDLQ("held-"+queueType, queueType)
	}
	f.watch(`contracts: [{queues: "*", owner: payments, resolve_after: 20s}]`)
	for _, queueType := range queueTypes {
		flowing, holding := "rejected-"+queueType, "held-"+queueType
		f.consume(flowing+".dlq", 10, reject)
		f.consume(flowing, 10, reject)
		f.publishEvery("", flowing, 50*time.Millisecond)
		for range held {
			f.reject(holding, "")
		}
		f.awaitMetric(held, "thumper_dlq_messages", "queue", holding+".dlq")
		for range 3 {
			peek := `{"count":5,"ackmode":"ack_requeue_true","encoding":"auto"}`
			rig.Check(t, f.broker.Request(http.MethodPost, rig.Path("queues", f.vhost, holding+".dlq", "get"), peek, nil))
			crashing := f.consume(holding+".dlq", 10, hang)
			f.thumper.AwaitSweeps(t, 2)
			rig.Check(t, crashing.Close())
		}
	}

	rig.Eventually(t, "the rejected dead letters are counted", func() bool {
		found := f.deadLetterFindings()
		return found["rejected-classic.dlq"].count() >= enough && found["rejected-quorum.dlq"].count() >= enough
	})
	found := f.deadLetterFindings()
	for _, queueType := range queueTypes {
		dlq := "held-" + queueType + ".dlq"
		rig.Want(t, dlq, found[dlq].Summary, "5 dead letters in "+dlq)
	}
	for _, alert := range f.alerts(payments) {
		if f.ended(alert) {
			t.Errorf("an incident resolved: %s", alert.Shown)
		}
	}
}

// watchSharedDLQ has the queues of two owners, "orders" and "emails", which dead-letter into the tapped "shared.dlq".
func (f *fixture) watchSharedDLQ(queueType string) {
	rig.Check(f, f.ch.ExchangeDeclare("dlx", "fanout", true, false, false, false, nil))
	f.declare("shared.dlq", amqp.Table{"x-queue-type": queueType})
	rig.Check(f, f.ch.QueueBind("shared.dlq", "", "dlx", false, nil))
	for _, name := range []string{"orders", "emails"} {
		f.declare(name, amqp.Table{"x-queue-type": queueType, "x-dead-letter-exchange": "dlx"})
	}
	f.watch(`contracts:
  - {queues: orders, owner: payments, tap: true, disable: [no-consumers]}
  - {queues: emails, owner: platform, tap: true}
`)
	f.awaitMetric(1, "thumper_tap_up")
}

func TestATeamThatReplaysItsMessagesFromASharedDLQResolvesOnlyItsIncident(t *testing.T) {
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) {
			f := newFixture(t)
			f.watchSharedDLQ(queueType)
			for i := range 3 {
				f.reject("orders", fmt.Sprint(i))
				f.reject("emails", fmt.Sprint(i))
			}
			orders, emails := f.awaitAlert(payments, "shared.dlq"), f.awaitAlert(platform, "shared.dlq")
			f.awaitMetric(6, "thumper_dlq_messages")

			f.dlq("replay", "shared.dlq", "--source", "orders", "--yes")
			f.awaitReply(orders, "3 dead letters replayed")
			f.thumper.AwaitSweeps(t, 6)
			if f.ended(emails) || !f.thumper.Metrics(t).Firing("dead-letters", "owner", "platform") {
				t.Error("the other team's incident is not open")
			}
			f.expectAlerts(platform, 1)

			f.consume("orders", 1, reject) // they fail again, with the same IDs
			f.awaitFiring("dead-letters", "owner", "payments")
		})
	}
}

func TestNewDeadLettersAlertAfterTheTapOfASharedDLQIsWithdrawn(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		f.watchSharedDLQ("classic")
		for i := range 3 {
			f.reject("orders", fmt.Sprint(i))
		}
		f.awaitAlert(payments, "shared.dlq")

		// A tap would take the messages of an alternate exchange, so it is no longer safe.
		rig.Check(t, f.ch.ExchangeDeclare("other", "fanout", true, false, false, false, nil))
		f.broker.Put(t, rig.Path("policies", f.vhost, "alternate"),
			`{"pattern":"^dlx$","apply-to":"exchanges","definition":{"alternate-exchange":"other"}}`)
		f.awaitMetric(0, "thumper_tap_up")
		rig.Eventually(t, "the tap is gone", func() bool { return len(f.broker.OwnObjects(t, f.vhost)) == 0 })
		f.expectAlerts(platform, 0)

		f.reject("emails", "a")
		f.reject("emails", "b")
		f.awaitAlert(platform, "2 dead letters", "shared.dlq")
	})
}
