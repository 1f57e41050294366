package dlq

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/topology"
	"github.com/thumper/thumper/topology/frameworks"
)

// sharedDLQ has two work queues that feed dlq, so only a message's headers can give its source.
func sharedDLQ(t *testing.T) *fixture {
	w := newFixture(t).withQueues(nil)
	w.work("emails", "email.*", amqp.Table{})
	return w
}

func (w *fixture) publishHeaders(exchange, key string, headers amqp.Table) {
	w.publish(exchange, key, 1, func(int) amqp.Publishing { return amqp.Publishing{Headers: headers} })
}

// wantOneGroup checks that inspect puts all dead letters into one group.
func (w *fixture) wantOneGroup(source, reason, errorText string) {
	w.t.Helper()
	groups := rig.Must(w.dlq().Inspect(w.t.Context(), Options{}, 0))(w.t).Groups
	if len(groups) != 1 {
		w.t.Fatalf("got %d groups, want 1", len(groups))
	}
	rig.Want(w.t, "source", groups[0].Source, source)
	rig.Want(w.t, "reason", groups[0].Reason, reason)
	rig.Want(w.t, "error", groups[0].Error, errorText)
}

// replayOne replays the only dead letter, and takes it from orders.
func (w *fixture) replayOne() amqp.Delivery {
	w.t.Helper()
	w.replay(ReplayOptions{})
	got := w.drain("orders")
	if len(got) != 1 {
		w.t.Fatalf("orders got %d messages, want 1", len(got))
	}
	return got[0]
}

func TestRebusFailuresShowTheirSourceAndErrorAndAreReplayed(t *testing.T) {
	w := sharedDLQ(t)
	for second := range 2 {
		details := fmt.Sprintf("5 unhandled exceptions: 3/4/2026 5:06:0%d AM +00:00: ", second) +
			"System.Exception: card declined\r\n   at Shop.Handle()"
		w.publishHeaders("", "dlq", amqp.Table{
			"rbs2-msg-id": []byte("m1"), "rbs2-source-queue": []byte("orders"),
			"rbs2-error-details": []byte(details), "rbs2-delivery-count": []byte("6"),
		})
	}
	w.wantOneGroup("orders", "error", "System.Exception: card declined")
	rig.Want(t, "replayed", w.replay(ReplayOptions{}).Replayed, 2)
	rig.Want(t, "orders", w.depth("orders"), 2)
	for _, d := range w.drain("orders") {
		rig.Want(t, "headers", frameworks.Text(d.Headers),
			`{"rbs2-msg-id":"m1","x-thumper-original-routing-key":"orders","x-thumper-replays":1}`)
	}
}

// rascalHeaders are those of a message that Rascal republished to orders, to be rejected there at once.
func rascalHeaders() amqp.Table {
	return amqp.Table{"rascal": amqp.Table{
		"originalQueue": "orders", "originalExchange": "shop", "originalRoutingKey": "order.paid",
		"restoreRoutingHeaders": true, "error": amqp.Table{"message": "card declined"},
		"recovery": amqp.Table{"orders": amqp.Table{"immediateNack": true, "xDeath": amqp.Table{"count": int8(0)}}},
	}}
}

func TestARascalFailureShowsItsErrorAndIsReplayedWithoutItsRetryState(t *testing.T) {
	w := sharedDLQ(t)
	w.publishHeaders("", "orders", rascalHeaders())
	w.fail("orders")
	w.wantOneGroup("orders", "rejected", "card declined")
	rig.WantText(t, w.run(0, "inspect", "dlq", "--bodies"), `rascal: {"error":{"message":"card declined"},`)

	got := w.replayOne()
	rig.Want(t, "routing key", got.RoutingKey, "order.paid")
	rig.Want(t, "original exchange", got.Headers[ExchangeHeader], "shop")
	rig.Want(t, "rascal", frameworks.Text(got.Headers["rascal"]),
		`{"originalExchange":"shop","originalRoutingKey":"order.paid","restoreRoutingHeaders":true}`)
}

func TestARascalMessageThatItsQueueRefusesKeepsItsRetryState(t *testing.T) {
	w := newFixture(t)
	w.declare("dlq", kinds["quorum with a small limit"]) // What stays in this queue is copied to its tail.
	w.declare("orders", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	w.publishHeaders("", "dlq", rascalHeaders())
	rig.Want(t, "replayed", w.replay(ReplayOptions{}).Replayed, 0)
	w.awaitDepth("dlq", 1)
	rig.Want(t, "rascal", frameworks.Text(w.drain("dlq")[0].Headers["rascal"]), frameworks.Text(rascalHeaders()["rascal"]))
}

// sneakersInfo is the retry_info of a message that had been replayed so many times when it failed.
func sneakersInfo(replays int) string {
	return fmt.Sprintf(`{"error":"card declined","num_attempts":6,"failed_at":"2026-03-04T05:06:07Z",
		"properties":{"headers":{%q:%d,"x-death":[
			{"count":5,"reason":"expired","queue":"orders-retry"},{"count":5,"reason":"rejected","queue":"orders"}]}}}`,
		topology.ReplaysHeader, replays)
}

func TestASneakersFailureShowsItsErrorAndKeepsItsReplayCount(t *testing.T) {
	w := sharedDLQ(t)
	w.publishHeaders("dlx", "order.paid", amqp.Table{"retry_info": sneakersInfo(1)})
	w.wantOneGroup("orders", "error", "card declined")

	got := w.replayOne()
	rig.Want(t, "routing key", got.RoutingKey, "order.paid")
	rig.Want(t, "retry_info", frameworks.Text(got.Headers["retry_info"]), sneakersInfo(1))
	rig.Want(t, "replays", headerInt(got.Headers[topology.ReplaysHeader]), 2)
}

func TestAWolverineFailureShowsItsErrorAndIsReplayedWithoutItsAttempts(t *testing.T) {
	w := sharedDLQ(t)
	w.publishHeaders("", "dlq", amqp.Table{
		"exception-message": "card declined", "exception-type": "System.Exception", "attempts": "3",
		"failed-at": fmt.Sprint(time.Now().UnixMilli()), "original-destination": "rabbitmq://queue/orders",
	})
	w.wantOneGroup("orders", "error", "card declined")
	rig.WantText(t, w.run(0, "inspect", "dlq", "--newer-than", "1h"), "1 matched")
	rig.Want(t, "headers", frameworks.Text(w.replayOne().Headers),
		`{"x-thumper-original-routing-key":"orders","x-thumper-replays":1}`)
}

// The broker removes the expiration when it dead-letters a message. A framework that moves one may keep it.
func TestTheExpirationOfAReplayedMessageMovesToAHeader(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.publish("", "dlq", 1, func(int) amqp.Publishing { return amqp.Publishing{Expiration: "600000"} })
	got := w.replayOne()
	rig.Want(t, "expiration", got.Expiration, "")
	rig.Want(t, "header", got.Headers[ExpirationHeader], "600000")
}
