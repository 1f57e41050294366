package e2e

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

const criticalOrders = `contracts: [{queues: "orders*", owner: payments, tier: critical, for: 2s, resolve_after: 2s}]`

func TestRejectedMessageIsOnePostToItsOwnerUntilTheDLQIsEmptied(t *testing.T) {
	t.Parallel()
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) {
			s := newScene(t)
			s.declareWithDLQ("orders", queueType)
			s.watch(criticalOrders)

			s.reject("orders", "order-1")
			alert := s.awaitAlert(payments, "dead-letters", "orders.dlq", "payments", "thumper dlq inspect")
			if !slices.Equal(alert.Notifies, []string{onCall}) {
				t.Errorf("it notifies %q", alert.Notifies)
			}
			s.thumper.AwaitSweeps(t, 6)

			rig.Must(s.ch.QueuePurge("orders.dlq", false))(t)
			s.awaitReply(alert, "Resolved")
			s.expectAlerts(payments, 1)
			s.expectAlerts(platform, 0)
			if replies := s.slack.Replies(alert); len(replies) != 1 {
				t.Errorf("the thread has %d replies, want only the resolution", len(replies))
			}
		})
	}
}

func TestStoppedAndHungConsumersAlertWhileABusyQueueStaysSilent(t *testing.T) {
	s := newScene(t)
	for _, queue := range []string{"stopped", "hung", "busy"} {
		s.declareWithDLQ(queue, "classic")
	}
	stopped := s.consume("stopped", 10, ack)
	s.consume("hung", 10, hang)
	s.consume("busy", 500, func(d amqp.Delivery) {
		time.Sleep(20 * time.Millisecond)
		ack(d)
	})
	s.publish("busy", 20000)
	s.watch(`contracts: [{queues: [stopped, hung, busy], owner: payments, max_processing: 8s}]`)

	rig.Check(t, stopped.Close())
	s.publish("stopped", 3)
	s.awaitAlert(payments, "no-consumers", "stopped")
	s.publish("hung", 3)
	s.awaitAlert(payments, "stalled", "hung", "channel 127.0.0.1:")

	s.expectAlerts(payments, 2)
	if m := s.thumper.Metrics(t); m.Sum("thumper_queue_messages_ready", "queue", "busy") == 0 || len(m.Select("thumper_finding", "queue", "busy", "audit", "false")) > 0 {
		t.Errorf("the busy queue should be deep and healthy: %v", m.Select("thumper_finding"))
	}
}

func TestKillDuringAnIncidentPostsNothingNewAndTheResolutionStillArrives(t *testing.T) {
	s := newScene(t)
	s.declareWithDLQ("orders", "classic")
	s.consume("orders", 1, hang)
	s.watch(`contracts: [{queues: orders, owner: payments, max_processing: 6s}]`)
	s.publish("orders", 1)
	s.publish("orders.dlq", 1)
	alert := s.awaitAlert(payments, "dead-letters")
	s.awaitReply(alert, "stalled")
	s.thumper.AwaitSweeps(t, 12) // the ledger has caught up

	s.thumper.Kill()
	rig.Check(t, s.thumper.Start(t.Context()))
	s.thumper.AwaitSweeps(t, 10)
	if replies := s.slack.Replies(alert); len(replies) != 1 || !s.thumper.Metrics(t).Firing("stalled") {
		t.Errorf("after the restart the thread has %d replies, want 1 and still stalled", len(replies))
	}

	for _, queue := range []string{"orders.dlq", "orders"} {
		rig.Must(s.ch.QueueDelete(queue, false, false, false))(t)
	}
	s.declareWithDLQ("orders", "classic")
	s.awaitReply(alert, "Resolved")
	s.expectAlerts(payments, 1)
}

// One broker serves both stories, since each disturbs every vhost.
func TestAlarmsAlertAndAStoppedBrokerIsBlindNotHealthy(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, rig.NewBroker(t, rig.BrokerOptions{}))
	s.declareWithDLQ("orders", "classic")
	s.watch(criticalOrders)
	s.reject("orders", "order-1")
	deadLetter := s.awaitAlert(payments, "dead-letters")

	rig.Must(s.broker.Ctl("set_vm_memory_high_watermark", "absolute", "1MB"))(t)
	alarm := s.awaitAlert(platform, "memory-alarm", s.broker.Node)
	rig.Must(s.broker.Ctl("set_disk_free_limit", "1000000GB"))(t)
	s.awaitReply(alarm, "disk-alarm")
	if m := s.thumper.Metrics(t); !m.Is(1, "thumper_node_memory_alarm") || !m.Is(1, "thumper_node_disk_alarm") {
		t.Error("the alarms are not in the metrics")
	}

	s.broker.Stop()
	blind := s.awaitAlert(platform, "blind")
	rig.Eventually(t, "several more sweeps have failed", func() bool {
		return s.thumper.Metrics(t).Sum("thumper_source_failures_total", "source", "sweep") >= 4
	})
	m := s.thumper.Metrics(t)
	if !m.Is(0, "thumper_up") || len(m.Select("thumper_queue_messages_ready"))+len(m.Select("thumper_dlq_messages"))+len(m.Select("thumper_node_memory_alarm")) > 0 {
		t.Error("a stopped broker must be down, with no numbers")
	}
	if s.replied(deadLetter, "Resolved") || s.replied(alarm, "Resolved") {
		t.Error("an incident resolved while nothing could be seen")
	}

	rig.Check(t, s.broker.Start(t.Context()))
	s.awaitReply(blind, "Resolved")
	s.awaitReply(alarm, "Resolved")
	rig.Eventually(t, "the dead letter shows again", func() bool { return s.thumper.Metrics(t).Is(1, "thumper_dlq_messages") })
	if s.replied(deadLetter, "Resolved") {
		t.Error("the dead letter is still there, yet its incident resolved")
	}
	s.expectAlerts(payments, 1)
}

func TestMetricsAgreeWithRabbitmqctlAndPassPromtool(t *testing.T) {
	s := newScene(t)
	names := []string{"a/b", "q?x=1", "a#b", "주문", `say "hi" \o/`}
	for i, name := range names {
		s.declare(name, amqp.Table{"x-queue-type": []string{"classic", "quorum"}[i%2]})
		s.publish(name, 3+i)
		if i > 1 {
			s.consume(name, i, hang)
		}
	}
	s.watch("")

	rig.Eventually(t, "the metrics agree with rabbitmqctl", func() bool {
		listing := rig.Must(s.broker.Ctl("list_queues", "--silent", "-p", s.vhost, "name", "messages_ready", "messages_unacknowledged", "consumers"))(t)
		m, agreeing := s.thumper.Metrics(t), 0
		for line := range strings.Lines(listing) {
			cells := strings.Split(strings.TrimSpace(line), "\t")
			for i, metric := range []string{"thumper_queue_messages_ready", "thumper_queue_messages_unacknowledged", "thumper_queue_consumers"} {
				if m.Is(rig.Must(strconv.ParseFloat(cells[i+1], 64))(t), metric, "cluster", "prod", "vhost", s.vhost, "queue", cells[0]) {
					agreeing++
				}
			}
		}
		return agreeing == 3*len(names)
	})

	promtool := exec.Command(rig.Must(rig.Program("promtool"))(t), "check", "metrics")
	promtool.Stdin = strings.NewReader(rig.Must(s.thumper.Get("/metrics"))(t))
	if out, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}
