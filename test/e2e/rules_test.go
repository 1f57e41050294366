package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

func TestRulesFireOnARealBroker(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		for _, queue := range []string{"deep", "held", "quiet", "unbound", "deleted", "no-path", "drained", "half-hung"} {
			f.declareWithDLQ(queue, "classic")
		}
		f.declare("full", amqp.Table{"x-max-length": 5, "x-overflow": "reject-publish"})
		rig.Check(t, f.ch.QueueBind("unbound", "key", "amq.direct", false, nil))
		f.consume("held", 100, hang)
		f.consume("drained.dlq", 10, ack)
		f.consume("half-hung", 2, hang)
		f.consume("half-hung", 2, ack)
		f.watch(`contracts:
  - {queues: deep, max_ready: 5, max_wait: 3s, max_unroutable: 0}
  - {queues: held, max_unacked: 5}
  - {queues: quiet, max_silence: 2s}
  - {queues: half-hung, max_processing: 6s}
  - {queues: [unbound, deleted, no-path, never-declared]}
`)
		f.publish("deep", 6)
		f.publish("held", 6)
		f.publish("full", 6)
		rig.Check(t, f.ch.PublishWithContext(t.Context(), "amq.topic", "nowhere", false, false, amqp.Publishing{}))
		f.reject("drained", "")
		f.publishEvery("", "half-hung", 50*time.Millisecond)
		rig.Check(t, f.ch.QueueUnbind("unbound", "key", "amq.direct", nil))
		rig.Must(f.ch.QueueDelete("deleted", false, false, false))(t)
		rig.Must(f.ch.QueueDelete("no-path.dlq", false, false, false))(t)
		f.broker.Put(t, rig.Path("parameters", "shovel", f.vhost, "to-nowhere"), fmt.Sprintf(
			`{"value":{"src-uri":"amqp:///%s","src-queue":"quiet",`+
				`"dest-uri":"amqp://%s","dest-queue":"q","reconnect-delay":1}}`,
			f.vhost, rig.Loopback(rig.FreePort())))

		for _, want := range [][2]string{
			{"backlog", "deep"}, {"wait", "deep"}, {"unacked", "held"}, {"queue-full", "full"},
			{"silent-publisher", "quiet"}, {"unroutable", ""}, {"dead-letters", "drained.dlq"}, {"binding-lost", "unbound"},
			{"queue-missing", "deleted"}, {"queue-missing", "never-declared"}, {"no-dead-letter-path", "no-path"},
			{"stalled", "half-hung"},
		} {
			f.awaitFiring(want[0], "queue", want[1], "audit", "false")
		}
		rig.Eventually(t, "unroutable names the exchange", func() bool {
			incidents, _ := f.thumper.Get("/api/v1/incidents")
			return strings.Contains(incidents, "to exchange amq.topic reached no queue")
		})
		f.awaitFiring("link-down")
		rig.Check(t, f.broker.Request(http.MethodDelete, rig.Path("parameters", "shovel", f.vhost, "to-nowhere"), "", nil))
	})
}

func TestDeletedQueueClosesItsIncidentAndLosesItsSeries(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		f.declare("jobs.old", nil)
		f.watch(`contracts: [{queues: "jobs.*", owner: payments}]`)
		f.publish("jobs.old", 1)
		alert := f.awaitAlert(payments, "no-consumers")

		rig.Must(f.ch.QueueDelete("jobs.old", false, false, false))(t)
		f.awaitReply(alert, "deleted")
		if f.replied(alert, "ecovered") || len(f.thumper.Metrics(t).Select("thumper_queue_info")) > 0 {
			t.Error("a deleted queue must not be reported as recovered, and must have no series")
		}
	})
}

func TestTapNotifiesEachOwnerOfASharedDrainedDLQ(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		rig.Check(t, f.ch.ExchangeDeclare("dlx", "fanout", true, false, false, false, nil))
		f.declare("failed", nil)
		rig.Check(t, f.ch.QueueBind("failed", "", "dlx", false, nil))
		f.declare("orders", amqp.Table{"x-dead-letter-exchange": "dlx"})
		f.declare("emails", amqp.Table{"x-dead-letter-exchange": "dlx", "x-message-ttl": 0})
		f.consume("failed", 10, ack)
		f.watch(`contracts: [{queues: orders, owner: payments, tap: true}, {queues: emails, owner: platform}]`)
		f.awaitMetric(1, "thumper_tap_up")

		for _, id := range []string{"order-1", "order-2", "order-1"} {
			f.reject("orders", id)
		}
		f.awaitAlert(payments, "from orders, rejected", "order-1")
		f.expectAlerts(platform, 0)
		f.publish("emails", 3)
		f.awaitAlert(platform, "from emails, expired")

		rig.Eventually(t, "the counts are exact", func() bool {
			m := f.thumper.Metrics(t)
			return m.Is(2, "thumper_dead_letters_total", "queue", "failed", "source", "orders", "reason", "rejected") &&
				m.Is(3, "thumper_dead_letters_total", "queue", "failed", "source", "emails", "reason", "expired")
		})
		f.thumper.AwaitSweeps(t, 6)
		f.expectAlerts(payments, 1)
		f.expectAlerts(platform, 1)
	})
}
