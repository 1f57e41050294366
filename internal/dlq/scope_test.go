package dlq

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/dlq/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// private is in the ID, the headers and the body of every message that payments may not see.
const private = "private"

var asPayments = Options{Owner: "payments"}

// sharedDLQ returns dlq, where orders belongs to payments and every other queue to platform.
func (w *fixture) sharedDLQ() *Queue {
	w.t.Helper()
	contracts := defaults()
	own := *contracts.Defaults
	own.Owner, own.Queues = "payments", model.Globs{"orders"}
	contracts.List = append(contracts.List, &own)
	view := rig.Must(broker.Read(w.t.Context(), w.cluster, contracts))(w.t)
	return rig.Must(FindQueue(w.t.Context(), view, "", "dlq"))(w.t)
}

func (w *fixture) failWith(queue, id string, headers amqp.Table) {
	w.publish("", queue, 1, func(int) amqp.Publishing {
		return amqp.Publishing{MessageId: id, Headers: headers, Body: []byte(id)}
	})
	w.awaitDepth(queue, 1)
	w.fail(queue)
}

func wantNothingPrivate(t *testing.T, results ...any) {
	t.Helper()
	if shown := string(rig.Must(json.Marshal(results))(t)); strings.Contains(shown, private) {
		t.Errorf("another owner's message is shown: %s", shown)
	}
}

func TestAnOwnerNeitherSeesNorMovesAnothersMessage(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.work("emails", "email.*", amqp.Table{})
		claims := func(queue string) amqp.Table {
			return amqp.Table{
				"x-death": []any{death(queue, "rejected", "key", time.Now())}, "NServiceBus.FailedQ": queue,
				"x-first-death-queue": queue,
			}
		}
		w.failWith("emails", private+"-plain", amqp.Table{"x-exception-message": private})
		w.failWith("orders", "own", nil)
		w.failWith("emails", private+"-forged", claims("orders"))
		w.failWith("orders", "own-forged", claims("emails"))
		w.publish("dlx", "", 1, func(int) amqp.Publishing { return amqp.Publishing{MessageId: private + "-unknown"} })
		q, ctx := w.sharedDLQ(), t.Context()

		inspection := rig.Must(q.Inspect(ctx, asPayments, 10))(t)
		rig.Want(t, "matched", inspection.Matched, 2)
		var exported strings.Builder
		rig.Want(t, "exported", rig.Must(q.Export(ctx, asPayments, &exported))(t).Exported, 2)

		byID, saved := asPayments, &fakeFile{}
		byID.Filter.IDs = []string{private + "-plain", private + "-forged", private + "-unknown"}
		discarded := rig.Must(q.Discard(ctx, byID, saved))(t)
		taken := rig.Must(q.Replay(ctx, ReplayOptions{Options: byID, Move: true, To: "orders"}))(t)
		rig.Want(t, "discarded or replayed by ID", discarded.Discarded+taken.Replayed, 0)

		replayed := rig.Must(q.Replay(ctx, ReplayOptions{Options: asPayments, Move: true}))(t)
		wantNothingPrivate(t, inspection, inspection.Text(), exported.String(), discarded, saved.String(), taken, replayed)
		wantIDs(t, slices.Sorted(slices.Values(ids(w.drain("orders")))), []string{"own", "own-forged"})
		rig.Want(t, "in emails", w.depth("emails"), 0)
		w.awaitDepth("dlq", 3)
	})
}

func TestAnOwnerReplaysAFileOnlyIntoItsOwnQueues(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.work("emails", "email.*", amqp.Table{})
	w.failWith("orders", "own", nil)
	w.failWith("emails", "other", nil)
	lines := w.export(Options{}) + `
{"exchange":"","routing_key":"emails","message_id":"edited","headers":{"NServiceBus.FailedQ":"emails"},"body":""}
{"exchange":"","routing_key":"x","message_id":"cc","headers":{"NServiceBus.FailedQ":"orders","CC":["emails"]},"body":""}
`
	replay := func(to string) (Replayed, error) {
		options := ReplayOptions{Options: asPayments, Move: true, To: to}
		return w.sharedDLQ().ReplayFrom(t.Context(), options, strings.NewReader(lines), "file")
	}
	for _, to := range []string{"emails", "dlq", "missing"} {
		_, err := replay(to)
		rig.WantText(t, fmt.Sprint(err), "no queue of payments")
	}
	rig.Must(replay(""))(t)
	wantIDs(t, ids(w.drain("orders")), []string{"own", "cc"})
	rig.Want(t, "in emails", w.depth("emails"), 0)
	rig.Want(t, "in dlq", w.depth("dlq"), 2)
}

func TestAnothersBadMessageIsNotNamedInAResultOrARefusal(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 5})
	w.work("emails", "email.*", amqp.Table{})
	// These headers fit in a frame until the broker adds its own.
	w.failWith("emails", private, amqp.Table{"filler": strings.Repeat("x", 128<<10-150)})
	q := w.sharedDLQ()
	inspection := rig.Must(q.Inspect(t.Context(), asPayments, 10))(t)
	rig.Want(t, "bad messages", len(inspection.BadMessages), 1)

	rig.Must(q.Inspect(t.Context(), Options{RiskLastDelivery: true}, 0))(t)
	_, err := w.sharedDLQ().Inspect(t.Context(), asPayments, 10)
	rig.WantText(t, fmt.Sprint(err), "an earlier run could not copy a message")
	wantNothingPrivate(t, inspection, inspection.Text(), fmt.Sprint(err))
}

func TestAnUnreadableMessageInASharedDLQIsNotNamedToAnOwner(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"classic", "stream"} {
		t.Run(kind, func(t *testing.T) {
			w := newFixture(t).withQueues(amqp.Table{"x-queue-type": kind})
			w.work("emails", "email.*", amqp.Table{})
			w.publish("dlx", "", 1, func(int) amqp.Publishing {
				return amqp.Publishing{MessageId: private, Headers: amqp.Table{"x-h": nested(wire.MaxDepth + 1)}}
			})
			inspection := rig.Must(w.sharedDLQ().Inspect(t.Context(), asPayments, 10))(t)
			rig.Want(t, "unreadable", inspection.Unreadable, 1)
			wantNothingPrivate(t, inspection, inspection.Text())
		})
	}
}

func TestAnothersMessageStaysHiddenWhenItsQueueIsNoSource(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.work("emails", "email.*", amqp.Table{})
	w.failWith("emails", private+"-deleted", nil)
	w.failWith("orders", "own", nil)
	rig.Must(w.admin.QueueDelete("emails", false, false, false))(t)
	for _, name := range []string{"sms", "push"} {
		rig.Must(w.admin.QueueDeclare(name, true, false, false, false, nil))(t)
		rig.Check(t, w.admin.QueueBind(name, "", "amq.fanout", false, nil))
	}
	w.publish("dlx", "", 1, func(int) amqp.Publishing {
		return amqp.Publishing{MessageId: private + "-routed", Headers: amqp.Table{
			"x-original-exchange": "amq.fanout", "x-original-routingKey": "k", "x-exception-message": private,
		}}
	})
	w.awaitDepth("dlq", 3)
	q := w.sharedDLQ()
	rig.Want(t, "owners", fmt.Sprint(Owners(q.Inventory, q.Profile)), "[payments]")
	inspection := rig.Must(q.Inspect(t.Context(), asPayments, 10))(t)
	rig.WantText(t, inspection.Text(), "1 matched", "Not shown: 2 messages")
	replayed := rig.Must(q.Replay(t.Context(), ReplayOptions{Options: asPayments, Move: true, To: "orders"}))(t)
	wantNothingPrivate(t, inspection, replayed)
	wantIDs(t, ids(w.drain("orders")), []string{"own"})
}
