package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

func TestRulesFireOnARealBroker(t *testing.T) {
	s := newScene(t)
	for _, queue := range []string{"deep", "held", "quiet", "unbound", "deleted", "pathless", "drained", "partly"} {
		s.declareWithDLQ(queue, "classic")
	}
	s.declare("full", amqp.Table{"x-max-length": 5, "x-overflow": "reject-publish"})
	rig.Check(t, s.ch.QueueBind("unbound", "key", "amq.direct", false, nil))
	s.consume("held", 100, hang)
	s.consume("drained.dlq", 10, ack)
	s.consume("partly", 2, hang)
	s.consume("partly", 2, ack)
	s.watch(`contracts:
  - {queues: deep, max_ready: 5, max_wait: 3s, max_unroutable: 0}
  - {queues: held, max_unacked: 5}
  - {queues: quiet, max_silence: 2s}
  - {queues: partly, max_processing: 6s}
  - {queues: [unbound, deleted, pathless, never-declared]}
`)
	s.publish("deep", 6)
	s.publish("held", 6)
	s.publish("full", 6)
	s.publish("nowhere", 1)
	s.reject("drained", "")
	s.flow("", "partly", 50*time.Millisecond)
	rig.Check(t, s.ch.QueueUnbind("unbound", "key", "amq.direct", nil))
	rig.Must(s.ch.QueueDelete("deleted", false, false, false))(t)
	rig.Must(s.ch.QueueDelete("pathless.dlq", false, false, false))(t)
	s.broker.Put(t, rig.Path("parameters", "shovel", s.vhost, "to-nowhere"), fmt.Sprintf(
		`{"value":{"src-uri":"amqp:///%s","src-queue":"quiet","dest-uri":"amqp://%s","dest-queue":"q","reconnect-delay":1}}`,
		s.vhost, rig.Loopback(rig.FreePort())))

	for _, want := range [][2]string{
		{"backlog", "deep"}, {"wait", "deep"}, {"unacked", "held"}, {"queue-full", "full"}, {"silent-publisher", "quiet"},
		{"unroutable", ""}, {"dead-letters", "drained.dlq"}, {"binding-lost", "unbound"}, {"queue-missing", "deleted"},
		{"queue-missing", "never-declared"}, {"no-dead-letter-path", "pathless"}, {"stalled", "partly"},
	} {
		s.awaitFiring(want[0], "queue", want[1], "audit", "false")
	}
	s.awaitFiring("link-down")
	rig.Check(t, s.broker.Request(http.MethodDelete, rig.Path("parameters", "shovel", s.vhost, "to-nowhere"), "", nil))
}

func TestDeletedQueueClosesAsDeletedAndItsSeriesGo(t *testing.T) {
	s := newScene(t)
	s.declare("jobs.old", nil)
	s.watch(`contracts: [{queues: "jobs.*", owner: payments}]`)
	s.publish("jobs.old", 1)
	alert := s.awaitAlert(payments, "no-consumers")

	rig.Must(s.ch.QueueDelete("jobs.old", false, false, false))(t)
	s.awaitReply(alert, "deleted")
	if s.replied(alert, "ecovered") || len(s.thumper.Metrics(t).Select("thumper_queue_info")) > 0 {
		t.Error("a deleted queue has not recovered, and has no series")
	}
}

func TestTapTellsEachOwnerOfItsOwnShareOfADrainedSharedDLQ(t *testing.T) {
	s := newScene(t)
	rig.Check(t, s.ch.ExchangeDeclare("dlx", "fanout", true, false, false, false, nil))
	s.declare("failed", nil)
	rig.Check(t, s.ch.QueueBind("failed", "", "dlx", false, nil))
	s.declare("orders", amqp.Table{"x-dead-letter-exchange": "dlx"})
	s.declare("emails", amqp.Table{"x-dead-letter-exchange": "dlx", "x-message-ttl": 0})
	s.consume("failed", 10, ack)
	s.watch(`contracts: [{queues: orders, owner: payments, tap: true}, {queues: emails, owner: platform}]`)
	rig.Eventually(t, "the tap is in place", func() bool { return s.thumper.Metrics(t).Is(1, "thumper_tap_up") })

	for _, id := range []string{"order-1", "order-2", "order-1"} {
		s.reject("orders", id)
	}
	s.awaitAlert(payments, "from orders, rejected", "order-1")
	s.expectAlerts(platform, 0)
	s.publish("emails", 3)
	s.awaitAlert(platform, "from emails, expired")

	rig.Eventually(t, "the counts are exact", func() bool {
		m := s.thumper.Metrics(t)
		return m.Is(2, "thumper_dead_letters_total", "queue", "failed", "source", "orders", "reason", "rejected") &&
			m.Is(3, "thumper_dead_letters_total", "queue", "failed", "source", "emails", "reason", "expired")
	})
	s.thumper.AwaitSweeps(t, 6)
	s.expectAlerts(payments, 1)
	s.expectAlerts(platform, 1)
}
