package e2e

import (
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

const criticalOrders = `contracts: [{queues: "orders*", owner: payments, tier: critical, for: 2s, resolve_after: 2s}]`

func TestRejectedMessageAlertsOnceAndEndsWhenTheDLQIsPurged(t *testing.T) {
	t.Parallel()
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) {
			withEachSource(t, func(t *testing.T, f *fixture) {
				f.declareWithDLQ("orders", queueType)
				f.watch(criticalOrders)

				f.reject("orders", "order-1")
				alert := f.awaitAlert(payments, "dead-letters", "orders.dlq", "payments", "thumper dlq inspect")
				if !slices.Equal(alert.Notifies, []string{onCall}) {
					t.Errorf("it notifies %q", alert.Notifies)
				}
				f.thumper.AwaitSweeps(t, 6)

				f.purge("orders.dlq")
				f.awaitReply(alert, "1 dead letter discarded")
				f.expectAlerts(payments, 1)
				f.expectAlerts(platform, 0)
				if replies := f.slack.Replies(alert); len(replies) != 1 {
					t.Errorf("the thread has %d replies, want only the resolution", len(replies))
				}
			})
		})
	}
}

func TestStoppedAndHungConsumersAlertWhileABusyQueueStaysSilent(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		for _, queue := range []string{"stopped", "hung", "busy"} {
			f.declareWithDLQ(queue, "classic")
		}
		stopped := f.consume("stopped", 10, ack)
		f.consume("hung", 10, hang)
		f.consume("busy", 500, func(d amqp.Delivery) {
			time.Sleep(20 * time.Millisecond)
			ack(d)
		})
		f.publish("busy", 20000)
		f.watch(`contracts: [{queues: [stopped, hung, busy], owner: payments, max_processing: 8s}]`)

		rig.Check(t, stopped.Close())
		f.publish("stopped", 3)
		f.awaitAlert(payments, "no-consumers", "stopped")
		f.publish("hung", 3)
		channel := "connection 127.0.0.1:"
		if f.broker.MetricsURL != "" {
			channel = "> on " + f.broker.Node
		}
		f.awaitAlert(payments, "stalled", "hung", channel)

		f.expectAlerts(payments, 2)
		m := f.thumper.Metrics(t)
		findings := m.Select("thumper_finding", "queue", "busy", "audit", "false")
		if m.Sum("thumper_queue_messages_ready", "queue", "busy") == 0 || len(findings) > 0 {
			t.Errorf("the busy queue should be deep and healthy: %v", m.Select("thumper_finding"))
		}
	})
}

func TestKillDuringAnIncidentPostsNothingNewAndTheResolutionStillArrives(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		f.declareWithDLQ("orders", "classic")
		hung := f.consume("orders", 1, hang)
		f.watch(`contracts: [{queues: orders, owner: payments, max_processing: 6s}]`)
		f.publish("orders", 1)
		f.publish("orders.dlq", 1)
		alert := f.awaitAlert(payments, "dead-letters")
		f.awaitReply(alert, "stalled")
		f.thumper.AwaitSweeps(t, 12) // the ledger has caught up

		f.thumper.Kill()
		rig.Check(t, f.thumper.Start(t.Context()))
		f.thumper.AwaitSweeps(t, 10)
		if replies := f.slack.Replies(alert); len(replies) != 1 || !f.thumper.Metrics(t).Firing("stalled") {
			t.Errorf("after the restart the thread has %d replies, want 1 and still stalled", len(replies))
		}

		f.consume("orders", 1, ack)
		rig.Check(t, hung.Close())
		rig.Must(f.ch.QueuePurge("orders.dlq", false))(t)
		f.awaitReply(alert, "1 dead letter discarded")
		f.expectAlerts(payments, 1)
	})
}

// This test has its own broker, because an alarm and a stop both affect every vhost.
func TestAlarmsAlertAndAStoppedBrokerIsBlindNotHealthy(t *testing.T) {
	t.Parallel()
	f := newFixtureOn(t, rig.NewBroker(t, rig.BrokerOptions{}))
	f.declareWithDLQ("orders", "classic")
	// The owner would get a notice of its own if the broker took long to start again.
	f.watch(`contracts: [{queues: "orders*", owner: payments, tier: critical, for: 2s, resolve_after: 2s,
  disable: [blind]}]`)
	f.reject("orders", "order-1")
	deadLetter := f.awaitAlert(payments, "dead-letters")

	rig.Must(f.broker.Ctl("set_vm_memory_high_watermark", "absolute", "1MB"))(t)
	alarm := f.awaitAlert(platform, "memory-alarm", f.broker.Node)
	rig.Must(f.broker.Ctl("set_disk_free_limit", "1000000GB"))(t)
	f.awaitReply(alarm, "disk-alarm")
	if m := f.thumper.Metrics(t); !m.Is(1, "thumper_node_memory_alarm") || !m.Is(1, "thumper_node_disk_alarm") {
		t.Error("the alarms are not in the metrics")
	}

	f.broker.Stop()
	blind := f.awaitAlert(platform, "blind")
	rig.Eventually(t, "several more sweeps have failed", func() bool {
		return f.thumper.Metrics(t).Sum("thumper_source_failures_total", "source", "sweep") >= 4
	})
	m := f.thumper.Metrics(t)
	stale := slices.Concat(
		m.Select("thumper_queue_messages_ready"), m.Select("thumper_dlq_messages"), m.Select("thumper_node_memory_alarm"))
	if !m.Is(0, "thumper_up") || len(stale) > 0 {
		t.Error("a stopped broker must be down, with no numbers")
	}
	if f.ended(deadLetter) || f.ended(alarm) {
		t.Error("an incident resolved while the broker was unreachable")
	}

	rig.Check(t, f.broker.Start(t.Context()))
	f.awaitReply(blind, "Resolved")
	f.awaitReply(alarm, "Resolved")
	f.awaitMetric(1, "thumper_dlq_messages")
	if f.ended(deadLetter) {
		t.Error("the incident resolved although the dead letter is still there")
	}
	f.expectAlerts(payments, 1)
}
