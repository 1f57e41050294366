package dlq

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/dlq/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

var limitOf3 = amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 3}

// failWithLargeHeader dead-letters a message whose headers, with x-death, are larger than a frame.
// Two ordinary ones follow.
func (w *fixture) failWithLargeHeader() {
	w.publish("shop", "order.paid", 1, func(int) amqp.Publishing {
		return amqp.Publishing{MessageId: "large", Headers: amqp.Table{"trace": strings.Repeat("x", 130900)}}
	})
	w.fail("orders")
	w.fill(2)
}

// peekInUI looks at the first message as the management UI does, which uses up one delivery.
func (w *fixture) peekInUI(times int) {
	depth := w.depth("dlq")
	for range times {
		rig.Check(w.t, w.broker.Request("POST", rig.Path("queues", w.vhost, "dlq", "get"),
			`{"count":1,"ackmode":"ack_requeue_true","encoding":"auto"}`, nil))
		w.awaitDepth("dlq", depth)
	}
}

func TestHeadersLargerThanAFrameAreReadAndNeverUseUpTheDeliveryLimit(t *testing.T) {
	w := newFixture(t)
	w.policy("limit", "^dlq$", `{"delivery-limit":3}`)
	w.withQueues(kinds["quorum"]).failWithLargeHeader()
	w.peekInUI(1)
	first := w.run(1, "inspect", "dlq")
	rig.WantText(t, first, "read 3 of 3 messages; 3 matched", `message "large" (position 1`, "a frame holds 131,072")
	for range 4 {
		rig.WantText(t, w.run(2, "inspect", "dlq"), `could not copy message "large"`, "No message was touched", stuckLoss)
	}
	rig.Want(t, "depth", w.depth("dlq"), 3)

	w.applyPrintedRemedy(first)
	rig.WantText(t, w.run(0, "inspect", "dlq"), "3 matched")
	rig.WantText(t, w.run(0, "replay", "dlq", "--yes"), "Replayed 3 of 3")
	w.awaitCleanup()
}

func TestAMessageThatCannotBeCopiedOnItsLastDeliveryIsHeldUntilTheLimitIsLifted(t *testing.T) {
	w := newFixture(t)
	w.policy("limit", "^dlq$", `{"delivery-limit":3}`)
	w.withQueues(kinds["quorum"]).failWithLargeHeader()
	w.peekInUI(3)
	var rescued []string
	_, err := w.dlq().Inspect(t.Context(), Options{
		Rescue: func(m *Message) { rescued = append(rescued, m.MessageId) },
		Notice: func(text string) {
			if strings.HasPrefix(text, "  ") {
				w.applyPrintedRemedy(":\n" + text)
			}
		},
	}, 0)
	rig.Check(t, err)
	wantIDs(t, rescued, []string{"large"})
	rig.Want(t, "depth", w.depth("dlq"), 3)
}

func TestARunThatHadToRequeueALastDeliverySaysSo(t *testing.T) {
	w := newFixture(t).withQueues(limitOf3)
	w.failWithLargeHeader()
	w.peekInUI(3)
	rig.WantText(t, w.run(2, "inspect", "dlq", "--risk-last-delivery"), "rescued-", "only the rescued file has a copy")
}

func nested(depth int) any {
	var value any = "core"
	for range depth {
		value = []any{value}
	}
	return value
}

func TestUnusualHeadersAreReplayedAndUnreadableOnesStay(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		for i, value := range []any{nested(wire.MaxDepth + 1), nested(100), make([]any, 10000), "plain"} {
			w.publish("dlx", "order.paid", 1, func(int) amqp.Publishing {
				p := numbered(i)
				p.Headers = amqp.Table{"h": value}
				return p
			})
		}
		rig.WantText(t, w.run(1, "replay", "dlq", "--yes"), "Replayed 3 of 4", `message "0" (position 1`, "nested deeper")
		rig.Want(t, "orders", w.depth("orders"), 3)
		rig.Want(t, "dlq", w.depth("dlq"), 1)
	})
}

func TestAMessageThatTheBrokerRefusesDoesNotStopTheOthers(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	s := rig.Must(w.dlq().open(t.Context(), Options{}))(t)
	defer func() { rig.Check(t, s.close(nil)) }()
	rig.Check(t, s.connectPublishing(t.Context()))
	to := rig.Must(s.openPublisher("orders"))(t)
	var sent []*publish
	for i := range 9 {
		p := numbered(i)
		if i%4 == 2 {
			p.Expiration = "soon"
		}
		sent = append(sent, to.send("", p))
	}
	for i, each := range sent {
		_, bad := errors.AsType[*badMessage](each.wait())
		rig.Want(t, fmt.Sprint(i, " is bad: ", each.err), bad, i%4 == 2)
	}
	arrived := slices.Compact(slices.Sorted(slices.Values(ids(w.drain("orders")))))
	wantIDs(t, arrived, strings.Fields("0 1 3 4 5 7 8"))
}

// The limit is the whole broker's, so this test runs before the parallel ones.
func TestAMessageLargerThanTheBrokerNowTakesIsNamedAndStays(t *testing.T) {
	b := rig.SharedBroker(t)
	setLimit := func(bytes int) {
		rig.Must(b.Ctl("eval", fmt.Sprintf(
			"persistent_term:put(max_message_size, %[1]d), application:set_env(rabbit, max_message_size, %[1]d).", bytes)))(t)
	}
	setLimit(128 << 20)
	var worlds []*fixture
	for _, kind := range []string{"classic", "quorum"} {
		w := fixtureOn(t, b).withQueues(kinds[kind])
		w.publish("dlx", "order.paid", 21, func(i int) amqp.Publishing {
			p := numbered(i)
			if i == 10 {
				p.Body = bytes.Repeat([]byte("x"), 50e6)
			}
			return p
		})
		worlds = append(worlds, w)
	}
	setLimit(16 << 20)
	const named = `message "10" (position 11, 50,000,000 bytes)`
	classic, quorum := worlds[0], worlds[1]
	rig.WantText(t, classic.run(0, "inspect", "dlq"), "21 matched")
	if b.Version.AtLeast(4, 0) {
		out := quorum.run(1, "inspect", "dlq")
		rig.WantText(t, out, "21 matched", named, "larger than configured max size")
		quorum.applyPrintedRemedy(out)
	}
	for _, w := range worlds {
		rig.WantText(t, w.run(1, "replay", "dlq", "--yes"), "Replayed 20 of 21", `message "10"`, "cannot be published")
		wantIDs(t, ids(w.drain("orders")), slices.Delete(upTo(21), 10, 11))
		wantIDs(t, ids(w.drain("dlq")), []string{"10"})
	}
}

// fillUntilRefused returns how many messages a queue with reject-publish took.
func (w *fixture) fillUntilRefused() (n int) {
	ch := w.broker.Channel(w.t, w.vhost)
	rig.Check(w.t, ch.Confirm(false))
	for rig.Must(ch.PublishWithDeferredConfirm("dlx", "order.paid", false, false, numbered(n)))(w.t).Wait() {
		n++
	}
	return n
}

func TestAFullQueueThatRefusesCopiesGetsOneRefusalWithTheRemedy(t *testing.T) {
	t.Parallel()
	full := func(t *testing.T) (*fixture, int) {
		w := newFixture(t)
		w.policy("limit", "^(dlq|orders)$", `{"delivery-limit":3}`)
		w.withQueues(amqp.Table{"x-queue-type": "quorum", "x-max-length": 30, "x-overflow": "reject-publish"})
		return w, w.fillUntilRefused()
	}
	t.Run("inspect", func(t *testing.T) {
		w, n := full(t)
		var err error
		for range 5 {
			_, err = w.dlq().Inspect(t.Context(), Options{}, 0)
			rig.WantText(t, fmt.Sprint(err), "it is full")
		}
		w.applyRemedy(err, "it is full")
		wantIDs(t, ids(w.drain("dlq")), upTo(n))
	})
	t.Run("a replay of everything needs no copies", func(t *testing.T) {
		w, n := full(t)
		w.applyPrintedRemedy(w.run(2, "replay", "dlq", "--yes")) // orders could dead-letter into the full queue
		rig.Want(t, "replayed", w.replay(ReplayOptions{}).Replayed, n)
	})
}

func TestAQueueThatFillsUpDuringAReadingIsNotReadAgainUntilItIsSafe(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{
		"x-queue-type": "quorum", "x-delivery-limit": 2, "x-max-length": 30, "x-overflow": "reject-publish",
	})
	w.fill(20)
	arrived := -1
	_, err := w.dlq().Peek(t.Context(), Options{}, func(*Message, Origin) error {
		if arrived < 0 {
			arrived = w.fillUntilRefused()
		}
		return nil
	})
	rig.WantText(t, fmt.Sprint(err), "it became full")
	for range 4 {
		_, err = w.dlq().Inspect(t.Context(), Options{}, 0)
		rig.WantText(t, fmt.Sprint(err), "No message was touched", "catch what passes it")
	}
	rig.Want(t, "depth", w.depth("dlq"), 20+arrived)
}

// RabbitMQ 4.3 serves a quorum queue's priorities strictly, as every version does a classic queue's.
func TestStrictPrioritiesAreReadWholeOrNamedWithTheRemedy(t *testing.T) {
	t.Parallel()
	for _, limit := range []int64{20, noLimit} {
		w := fixtureOn(t, rig.SharedBroker(t)).withQueues(amqp.Table{"x-max-priority": 9})
		w.publish("dlx", "", 40, func(i int) amqp.Publishing {
			p := numbered(i)
			p.Priority = uint8(1 + i%2*8)
			return p
		})
		queue := w.dlq()
		asQuorum, settings := *queue.Profile, *queue.Effective
		asQuorum.Type, asQuorum.Effective, settings.DeliveryLimit = model.Quorum, &settings, model.Some(limit)
		queue.Profile = &asQuorum
		got := rig.Must(queue.Inspect(t.Context(), Options{}, 0))(t)
		if limit == noLimit {
			rig.WantText(t, got.Text(), "read 40 of 40")
		} else {
			rig.WantText(t, got.Text(), "Incomplete", "higher priorities first", "Lift the delivery limit:", "set_policy")
		}
		rig.Want(t, "failed", got.Failed(), limit != noLimit)
		rig.Want(t, "depth", w.depth("dlq"), 40)
	}
}

// The client library writes no priority of 0. The manual states that limit, and this test shows when it ends.
func TestAPriorityOf0IsWrittenAsNoPriority(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	for _, priority := range []int{0, 1} {
		rig.Check(t, w.broker.Request("POST", rig.Path("exchanges", w.vhost, "dlx", "publish"), fmt.Sprintf(
			`{"properties":{"priority":%d,"type":"t"},"routing_key":"order.paid","payload":"","payload_encoding":"string"}`,
			priority,
		), nil))
	}
	w.awaitDepth("dlq", 2)
	w.replay(ReplayOptions{})
	var got []struct {
		Properties struct{ Priority model.Count }
	}
	rig.Check(t, w.broker.Request("POST", rig.Path("queues", w.vhost, "orders", "get"),
		`{"count":2,"ackmode":"ack_requeue_false","encoding":"auto"}`, &got))
	rig.Want(t, "priority 0", got[0].Properties.Priority, model.Count{})
	rig.Want(t, "priority 1", got[1].Properties.Priority, model.Some[int64](1))
}

func TestAMessageThatMustStayDoesNotStopTheReplayOfAQueueThatIsOverItsLimit(t *testing.T) {
	w := newFixture(t).withQueues(limitOf3)
	w.fillFrom("deleted", 1)
	w.fill(200)
	w.policy("limit", "^dlq$", `{"max-length":100,"overflow":"reject-publish"}`)
	rig.WantText(t, w.run(1, "replay", "dlq", "--yes", "--risk-drop"), "Replayed 200 of 201", string(Missing))
	rig.Want(t, "dlq", w.depth("dlq"), 1)
}

func TestAMessageThatWillMoveToTheSpareQueueIsNamed(t *testing.T) {
	w := newFixture(t).withQueues(limitOf3)
	w.failWithLargeHeader()
	w.applyPrintedRemedy(w.run(1, "inspect", "dlq"))
	rig.WantText(t, w.run(1, "inspect", "dlq"), `message "large"`, "the broker moves it to dlq.spare")
}
