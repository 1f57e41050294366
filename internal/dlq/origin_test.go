package dlq

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/topologytest"
)

func TestOriginComesFromDeathsThenFrameworksThenTheOnlyFeeder(t *testing.T) {
	w := newFixture(t)
	w.declare("dlq", nil)
	rig.Check(t, w.admin.QueueBind("dlq", "", "dlx", false, nil))
	w.work("orders", "order.paid", amqp.Table{})
	w.declare("orders.retry", amqp.Table{
		"x-message-ttl": 3000, "x-dead-letter-exchange": "shop", "x-dead-letter-routing-key": "order.paid",
	})
	w.declare("emails", nil)
	rig.Check(t, w.admin.QueueBind("emails", "email.*", "shop", false, nil))
	queue, then := w.dlq(), time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	deaths := func(list ...any) amqp.Table { return amqp.Table{"x-death": list} }
	shop := model.Some("shop")
	rascal := amqp.Table{"originalQueue": "emails", "originalExchange": "shop", "originalRoutingKey": "email.a"}

	for name, c := range map[string]struct {
		headers amqp.Table
		want    Origin
	}{
		"the latest death counts": {
			deaths(death("emails", "maxlen", "email.a", then), death("orders", "rejected", "order.paid", then)),
			Origin{Queue: "emails", Exchange: shop, RoutingKey: "email.a", Reason: "maxlen", FailedAt: then},
		},
		"a wait in a retry queue is not the failure": {
			deaths(death("orders.retry", "expired", "retry", then), death("emails", "rejected", "email.a", then)),
			Origin{Queue: "emails", Exchange: shop, RoutingKey: "email.a", Reason: "rejected", FailedAt: then},
		},
		"the application moved it after timed retries": {
			deaths(death("orders.retry", "expired", "retry", then)),
			Origin{Queue: "orders", RoutingKey: "order.paid", Reason: Unknown},
		},
		"a deleted queue is still the origin": {
			deaths(death("gone", "expired", "k", then)),
			Origin{Queue: "gone", Exchange: shop, RoutingKey: "k", Reason: "expired", FailedAt: then},
		},
		"Spring": {
			amqp.Table{
				"x-original-exchange": "shop", "x-original-routingKey": "email.a", "x-exception-message": "boom",
			},
			Origin{Queue: "emails", Exchange: shop, RoutingKey: "email.a", Reason: "error", Error: "boom"},
		},
		"Spring, after a delay": {
			amqp.Table{
				"x-original-exchange": "shop", "x-original-routingKey": "email.a",
				"x-death": []any{death("delay.5000", "expired", "5000", then)},
			},
			Origin{Queue: "emails", Exchange: shop, RoutingKey: "email.a", Reason: Unknown},
		},
		"MassTransit": {
			amqp.Table{
				"MT-Fault-InputAddress": "rabbitmq://mq/v1/emails?bind=true", "MT-Fault-Message": "boom",
				"MT-Fault-Timestamp": "2026-03-04T05:06:07.0000000Z",
			},
			Origin{Queue: "emails", RoutingKey: "emails", Reason: "error", Error: "boom", FailedAt: then},
		},
		"NServiceBus": {
			amqp.Table{
				"NServiceBus.FailedQ": []byte("emails"), "NServiceBus.TimeOfFailure": "2026-03-04 05:06:07:000462 Z",
			},
			Origin{Queue: "emails", RoutingKey: "emails", Reason: Unknown, FailedAt: then},
		},
		"Rascal forwarded it after a delay": {
			amqp.Table{"rascal": rascal, "x-death": []any{death("delay.5000", "expired", "5000", then)}},
			Origin{Queue: "emails", Exchange: shop, RoutingKey: "email.a", Reason: Unknown},
		},
		"Rascal forwarded it to another queue, which rejected it": {
			amqp.Table{"rascal": rascal, "x-death": []any{death("orders", "rejected", "order.paid", then)}},
			Origin{Queue: "orders", Exchange: shop, RoutingKey: "order.paid", Reason: "rejected", FailedAt: then},
		},
		"nothing but the only feeder": {nil, Origin{Queue: "orders", RoutingKey: "order.paid", Reason: Unknown}},
		"nonsense in x-death": {
			deaths("x", amqp.Table{}),
			Origin{Queue: "orders", RoutingKey: "order.paid", Reason: Unknown},
		},
	} {
		m := &Message{Exchange: "dlx", RoutingKey: "dead", Publishing: amqp.Publishing{Headers: c.headers}}
		rig.Want(t, name, fmt.Sprintf("%+v", queue.Origin(m)), fmt.Sprintf("%+v", c.want))
	}
}

func TestFiltersPickAndTheirLookAlikesDoNot(t *testing.T) {
	now := time.Now()
	headers := amqp.Table{"tenant": []byte("a=b"), "n": int8(3)}
	m := &Message{Publishing: amqp.Publishing{MessageId: "m1", Headers: headers}}
	origin := Origin{Queue: "orders.eu", Reason: "expired", FailedAt: now.Add(-time.Hour)}
	for _, pair := range [][2]Filter{
		{{Sources: model.Globs{"x", "orders.*"}}, {Sources: model.Globs{"orders", Unknown}}},
		{{Reasons: []string{"expired"}}, {Reasons: []string{"rejected"}}},
		{{IDs: []string{"m0", "m1"}}, {IDs: []string{"m*"}}},
		{{Headers: []string{"tenant=a=*", "n=3"}}, {Headers: []string{"tenant=a=*", "n=4"}}},
		{{Headers: []string{"n"}}, {Headers: []string{"absent=*"}}},
		{{OlderThan: time.Minute}, {OlderThan: 2 * time.Hour}},
		{{NewerThan: 2 * time.Hour}, {NewerThan: time.Minute}},
	} {
		if !pair[0].Picks(m, origin, now) || pair[1].Picks(m, origin, now) {
			t.Errorf("%+v should pick the message, and %+v should not", pair[0], pair[1])
		}
	}
	rig.Want(t, "a message of unknown age is old", (&Filter{OlderThan: time.Minute}).Picks(m, Origin{}, now), false)
}

func TestAnEasyNetQErrorReportHasNoSourceToBeReplayedTo(t *testing.T) {
	for framework, want := range map[string]string{"EasyNetQ": "", "Rebus": "billing"} {
		s := topologytest.New()
		for _, layout := range topologytest.FrameworkLayouts {
			if layout.Name == framework {
				layout.Declare(s)
				q := &Queue{Profile: s.Profile(layout.Failure), View: &broker.View{Inventory: s.Resolve()}}
				rig.Want(t, "sources", len(q.SourceQueues), 1)
				rig.Want(t, "the origin", q.Origin(&Message{}).Queue, want)
			}
		}
	}
}

func TestAnUnroutableMessageNamesItsExchangeAndKeyAndIsNotReplayed(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	rig.Check(t, w.admin.ExchangeDeclare("front", "direct", true, false, false, false,
		amqp.Table{"alternate-exchange": "dlx"}))
	w.publish("front", "odrer", 2, numbered)
	w.publish("dlx", "order.paid", 1, numbered)
	w.awaitDepth("dlq", 3)
	inspection := rig.Must(w.dlq().Inspect(t.Context(), Options{}, 0))(t)
	rig.Want(t, "groups", len(inspection.Groups), 2)
	g := inspection.Groups[0]
	rig.Want(t, "the largest group", fmt.Sprintf("%d %s %s: %s", g.Count, g.Source, g.Reason, g.Error),
		`2 unknown unroutable: exchange "front" has no binding for the key "odrer"`)
	rig.Want(t, "replayed", w.replay(ReplayOptions{Move: true}).Replayed, 1)
}
