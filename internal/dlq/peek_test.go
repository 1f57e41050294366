package dlq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

func inspectOften(t *testing.T, w *fixture, times, depth int) {
	w.publish("shop", "order.paid", depth, numbered)
	w.fail("orders")
	queue := w.dlq()
	for i := range times {
		got := rig.Must(queue.Inspect(t.Context(), Options{}, 0))(t)
		if got.Matched != depth || got.Groups[0].Source != "orders" || got.Groups[0].Reason != "rejected" {
			t.Fatalf("inspection %d:\n%s", i+1, got.Text())
		}
	}
	wantIDs(t, ids(w.drain("dlq")), upTo(depth))
	w.awaitCleanup()
}

func TestInspectingMoreOftenThanTheDeliveryLimitKeepsMessagesAndOrder(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) { inspectOften(t, w, 23, 30) })
}

func TestDryRunsAndPartialReadsLoseNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.fill(40)
		queue := w.dlq()
		for range 4 {
			rig.Want(t, "matched", rig.Must(queue.Inspect(t.Context(), Options{Limit: 3}, 0))(t).Matched, 3)
			rig.Want(t, "would replay", rig.Must(queue.Replay(t.Context(), ReplayOptions{}))(t).Replayed, 40)
			none := ReplayOptions{Move: true, Options: Options{Filter: Filter{Reasons: []string{"expired"}}}}
			rig.Want(t, "replayed", rig.Must(queue.Replay(t.Context(), none))(t).Replayed, 0)
		}
		rig.Want(t, "orders", w.depth("orders"), 0)
		wantIDs(t, ids(w.drain("dlq")), upTo(40))
	})
}

func TestAnExportIsTheSameHoweverOftenTheQueueWasRead(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.work("emails", "cc", amqp.Table{})
		w.publish("shop", "order.paid", 3, func(int) amqp.Publishing {
			p := rig.FullMessage()
			p.UserId, p.Expiration = "guest", ""
			p.Headers = amqp.Table{"CC": []any{"cc"}, "small": int16(-3), "raw": []byte{0xff}, "when": time.Unix(1700000000, 0)}
			return p
		})
		w.fail("orders")
		var first, second bytes.Buffer
		rig.Must(w.dlq().Export(t.Context(), Options{}, &first))(t)
		rig.Must(w.dlq().Export(t.Context(), Options{}, &second))(t)
		rig.Want(t, "second export", second.String(), first.String())
		rig.WantText(t, first.String(), `"exchange":"dlx"`, `"user_id":"guest"`, `"small":{"int16":-3}`, `"x-death"`)
		rig.Want(t, "copies by CC", w.depth("emails"), 3)
	})
}

func TestUnusualQueuesAreReadWholeAndKeepTheirMessages(t *testing.T) {
	t.Parallel()
	for name, arguments := range map[string]amqp.Table{
		"classic with priorities":      {"x-max-priority": 9},
		"quorum with mixed priorities": {"x-queue-type": "quorum", "x-delivery-limit": 1},
		"classic, full":                {"x-max-length": 40},
		"quorum, nearly full":          {"x-queue-type": "quorum", "x-delivery-limit": 1, "x-max-length": 43},
		"quorum, full and refusing": {"x-queue-type": "quorum", "x-delivery-limit": 1, "x-max-length": 40,
			"x-overflow": "reject-publish"},
		"classic, single active": {"x-single-active-consumer": true},
		"quorum, single active":  {"x-queue-type": "quorum", "x-single-active-consumer": true},
		"quorum with a TTL":      {"x-queue-type": "quorum", "x-delivery-limit": 1, "x-message-ttl": 3600000},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t).withQueues(arguments)
			w.publish("dlx", "", 40, func(i int) amqp.Publishing {
				p := numbered(i)
				p.Priority = uint8(i % 4 * 3)
				return p
			})
			queue := w.dlq()
			for range 3 {
				seen := map[string]int{}
				outcome := rig.Must(
					queue.Peek(t.Context(), Options{}, func(m *Message, _ Origin) error { seen[m.MessageId]++; return nil }),
				)(
					t,
				)
				rig.Want(t, "read", outcome.Read, 40)
				rig.Want(t, "distinct", len(seen), 40)
			}
			wantIDs(t, slices.Sorted(slices.Values(ids(w.drain("dlq")))), slices.Sorted(slices.Values(upTo(40))))
		})
	}
}

func TestAStreamIsReadButReplayedOnlyFromAnExport(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{"x-queue-type": "stream"})
	if w.broker.Version.AtLeast(3, 13) {
		w.publish("shop", "order.paid", 120, numbered)
		w.consume(false)
	} else { // on 3.10, dead letters do not all arrive in a stream
		w.publish("dlx", "order.paid", 120, numbered)
	}
	queue := w.dlq()
	// A stream's count leaves out most of its last chunk, so only reading tells.
	rig.Eventually(
		t,
		"the stream has them all",
		func() bool { return rig.Must(queue.Inspect(t.Context(), Options{}, 0))(t).Matched == 120 },
	)
	rig.WantText(t, w.run(0, "list", "--over", "1ms"), "dlq", "orders")
	w.declare("emails", nil)
	_, err := queue.Replay(t.Context(), ReplayOptions{Move: true})
	rig.WantText(t, fmt.Sprint(err), "a stream keeps what is replayed", "--from dead.jsonl")
	w.run(0, "export", "dlq", "--limit", "7", "--file", w.path("dead.jsonl"))
	w.run(0, "replay", "dlq", "--from", w.path("dead.jsonl"), "--to", "emails", "--yes")
	wantIDs(t, ids(w.drain("emails")), upTo(7))
}

func TestWhatCannotBeReadSafelyIsRefusedUntouchedAndItsCommandMakesItSafe(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arguments amqp.Table
		reason    string
	}{
		"a delivery limit of 0": {amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0}, "delivery limit of 0"},
		"full and dropping": {amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 5, "x-max-length": 5},
			"length limit"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t).withQueues(c.arguments)
			w.fill(5)
			_, err := w.dlq().Inspect(t.Context(), Options{}, 0)
			w.applyRemedy(err, c.reason)
			wantIDs(t, ids(w.drain("dlq")), upTo(5))
		})
	}
}

// applyRemedy runs the command that a refusal gives, and waits until an inspection works.
func (w *fixture) applyRemedy(err error, reason string) {
	w.t.Helper()
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		w.t.Fatalf("got %v, want a refusal", err)
	}
	rig.WantText(w.t, refusal.Error(), reason, "No message was touched")
	if out, err := w.broker.Shell(refusal.Command).CombinedOutput(); err != nil {
		w.t.Fatalf("%s: %v\n%s", refusal.Command, err, out)
	}
	rig.Eventually(w.t, "the queue can be inspected", func() bool {
		_, err := w.dlq().Inspect(w.t.Context(), Options{}, 0)
		return err == nil
	})
}

func TestALimitThatAPolicySetAMomentAgoIsKnown(t *testing.T) {
	w := newFixture(t).withQueues(kinds["quorum"])
	rig.Eventually(t, "the broker reports that there is no policy", func() bool { return w.dlq().Policy.Known })
	w.policy("limit", "^dlq$", `{"delivery-limit":1}`)
	rig.Want(t, "limit", w.dlq().Effective.DeliveryLimit.Value, 1)
}

func TestAnAutoDeleteQueueIsNotDeletedByReadingIt(t *testing.T) {
	w := newFixture(t)
	rig.Must(w.admin.QueueDeclare("dlq", true, true, false, false, nil))(t)
	w.publish("", "dlq", 2, numbered)
	_, err := w.dlq().Inspect(t.Context(), Options{}, 0)
	rig.WantText(t, fmt.Sprint(err), "auto-delete")
	rig.Want(t, "depth", w.depth("dlq"), 2)
}

func TestAnotherConsumerIsMentionedOrIfItIsTheSingleActiveOneRefused(t *testing.T) {
	t.Parallel()
	for _, single := range []bool{false, true} {
		w := fixtureOn(t, rig.SharedBroker(t)).withQueues(amqp.Table{"x-single-active-consumer": single})
		w.fill(10)
		other := w.broker.Channel(t, w.vhost)
		rig.Check(t, other.Qos(4, 0, false))
		rig.Must(other.Consume("dlq", "", false, false, false, false, nil))(t)
		w.awaitDepth("dlq", 6)
		got, err := w.dlq().Inspect(t.Context(), Options{}, 0)
		if single {
			rig.WantText(t, fmt.Sprint(err), "single active consumer")
		} else {
			rig.WantText(t, got.Text(), "read 6 of 6", "1 consumer of its own")
		}
		w.awaitDepth("dlq", 6)
	}
}

func TestMessagesThatDisappearMeanwhileEndTheReading(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.fill(30)
		purge := func(int, int) { rig.Must(w.admin.QueuePurge("dlq", false))(t) }
		rig.Want(t, "read", rig.Must(w.dlq().Inspect(t.Context(), Options{Progress: purge}, 0))(t).Read, 1)
	})
}

func TestAnInterruptedOrFailedReadUsesUpNoDelivery(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1})
	w.fill(30)
	queue := w.dlq()
	for range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := queue.Peek(ctx, Options{}, func(*Message, Origin) error { cancel(); return nil })
		rig.WantText(t, fmt.Sprint(err), "interrupted")
		_, err = queue.Peek(t.Context(), Options{}, func(*Message, Origin) error { return errors.New("disk full") })
		rig.WantText(t, fmt.Sprint(err), "disk full")
	}
	rig.Want(t, "depth", w.depth("dlq"), 30)
	w.awaitCleanup()
}

func TestInspectionGroupsAndShowsBodiesOnlyOnRequest(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.fill(3)
	w.publish("dlx", "", 2, func(int) amqp.Publishing {
		return amqp.Publishing{MessageId: "evil\x1b[2J", Body: []byte("card 4111\x1b]0;owned\a\u009b"), Headers: amqp.Table{
			"x-death":             []any{death("emails", "expired", "email", time.Now().Add(-49*time.Hour))},
			"x-exception-message": "timeout\x1b[31m\nat line 3",
		}}
	})
	plain := w.run(0, "inspect", "dlq")
	rig.WantText(
		t,
		strings.Join(strings.Fields(plain), " "),
		"3 orders rejected under 5m - 0 1 2",
		`2 emails expired 1d to 7d timeout\x1b[31m`,
	)
	asJSON := w.run(0, "inspect", "dlq", "--output", "json")
	rig.WantText(t, asJSON, `"source": "emails"`, `"count": 2`)
	rig.Want(t, "a body shows", strings.Contains(plain+asJSON, "card 4111"), false)

	for _, format := range []string{"text", "json"} {
		shown := w.run(0, "inspect", "dlq", "--bodies", "--older-than", "2d", "--output", format)
		rig.WantText(t, shown, "card 4111")
		rig.Want(t, "control characters show", strings.ContainsAny(plain+shown, "\x1b\a\u009b"), false)
	}
}

func TestListShowsDepthTrendSourcesAndOwnerWithNoPermissionOnQueues(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.work("emails", "email", amqp.Table{})
	w.broker.Permit(t, w.cluster.Username, w.vhost, "^$", "^$", "^$")
	w.fill(5)
	rig.WantText(
		t,
		strings.Join(strings.Fields(w.run(0, "list", "--over", "10ms")), " "),
		"dlq 5 steady for 10ms emails, orders",
	)

	listing := rig.Must(rig.Start(w.command("list")))(t)
	rig.Eventually(t, "the listing ends", func() bool {
		w.fill(1)
		select {
		case <-listing.Done():
			return true
		default:
			return false
		}
	})
	rig.WantText(t, listing.Output(), " +", " in 2s")
}

func TestMistakesAreExplained(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.fill(1)
	rig.WantText(t, w.run(2, "inspect", "dql"), `found no queue "dql"`)
	rig.WantText(t, w.run(2, "inspect", "dlq", "--reason", "rejectd"), "use one of: rejected")
	rig.WantText(t, w.run(2, "replay", "dlq", "--limit", "0", "--yes"), "at least 1")
	rig.WantText(t, w.run(2, "replay", "dlq", "--to", "nowhere", "--yes"), "the queue is gone", "No message was touched")
	rig.WantText(t, w.run(2, "export", "dlq", "--file", w.path("thumper.yml")), "choose another name")
	w.broker.Permit(t, w.cluster.Username, w.vhost, "^$", "^$", "^$")
	rig.WantText(t, w.run(2, "inspect", "dlq"), `needs configure, write and read on ^thumper\.`)
	w.cluster.AMQP = nil
	rig.WantText(t, w.run(2, "inspect", "dlq"), "has no AMQP address", "--amqp amqp://HOST:5672")
	rig.Want(t, "depth", w.depth("dlq"), 1)
}
