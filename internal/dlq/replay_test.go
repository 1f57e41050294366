package dlq

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/topology"
)

func TestEachMessageGoesToItsOwnQueueAloneUnderItsOriginalKey(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.work("emails", "email.*", amqp.Table{"x-dead-letter-routing-key": "dead"})
		w.declare("audit", nil)
		rig.Check(t, w.admin.QueueBind("audit", "#", "shop", false, nil))
		w.publish("shop", "order.paid", 3, numbered)
		w.publish("shop", "email.welcome", 2, numbered)
		w.fail("orders")
		w.fail("emails")

		var record bytes.Buffer
		result := w.replay(ReplayOptions{Record: &record})
		rig.Want(t, "replayed", result.Replayed, 5)
		for queue, key := range map[string]string{"orders": "order.paid", "emails": "email.welcome"} {
			got := w.drain(queue)
			wantIDs(t, ids(got), upTo(map[string]int{"orders": 3, "emails": 2}[queue]))
			rig.Want(t, "routing key", got[0].RoutingKey, key)
			rig.Want(t, "original exchange", got[0].Headers[ExchangeHeader], "shop")
		}
		rig.Want(t, "audit", w.depth("audit"), 5)
		rig.Want(t, "dlq", w.depth("dlq"), 0)
		rig.Want(t, "lines in the record", strings.Count(record.String(), "\n"), 5)
		rig.Want(t, "a body is in the record", strings.Contains(record.String(), "order 1"), false)
		w.awaitCleanup()
	})
}

func TestRetryCountersAreResetAndAMessageReplayedTooOftenStays(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.publish("shop", "order.paid", 1, func(int) amqp.Publishing {
			return amqp.Publishing{
				Headers: amqp.Table{
					"x-retry-count":   int32(3),
					"x-current-retry": "5",
					"x-max-retry":     "5",
					"tries":           9,
					"tenant":          "acme",
				},
			}
		})
		for round := range int64(DefaultMaxReplays) {
			w.fail("orders")
			rig.Want(t, "replayed", w.replay(ReplayOptions{ResetHeaders: []string{"tries"}}).Replayed, 1)
			d, _, err := w.admin.Get("orders", false)
			rig.Check(t, err)
			delete(d.Headers, deliveryCountHeader)
			if diff := cmp.Diff(amqp.Table{
				"x-max-retry":          "5",
				"tenant":               "acme",
				topology.ReplaysHeader: round + 1,
				ExchangeHeader:         "shop",
				RoutingKeyHeader:       "order.paid",
			}, d.Headers); diff != "" {
				t.Error(diff)
			}
			rig.Check(t, d.Reject(true))
			w.awaitDepth("orders", 1)
		}
		w.fail("orders")
		result := w.replay(ReplayOptions{})
		rig.WantText(t, result.Text(), "Replayed 0", "replayed too often")
		rig.Want(t, "dlq", w.depth("dlq"), 1)
	})
}

func TestCCMakesNoCopiesAndAForeignUserIDIsKeptInAHeader(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.work("emails", "emails", amqp.Table{})
		w.publish("shop", "order.paid", 1, func(int) amqp.Publishing {
			return amqp.Publishing{UserId: "guest", Headers: amqp.Table{"CC": []any{"emails"}}}
		})
		w.fail("orders")
		rig.Must(w.dlq().Inspect(t.Context(), Options{}, 0))(t)
		w.replay(ReplayOptions{})
		got := w.drain("orders")
		if len(got) != 1 || got[0].Headers["CC"] != nil || got[0].UserId != "" {
			t.Fatalf("got %+v", got)
		}
		rig.Want(t, "kept CC", fmt.Sprint(got[0].Headers[CCHeader]), "[emails]")
		rig.Want(t, "kept user", got[0].Headers[UserHeader], "guest")
		rig.Want(t, "emails", w.depth("emails"), 1)
	})
}

func TestTheOriginalStaysWhenItsQueueDoesNotTakeIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arguments amqp.Table
		source    string
		moved     int
		why       LeftReason
	}{
		"it would refuse publishers": {amqp.Table{"x-max-length": 4, "x-overflow": "reject-publish"}, "emails", 2, Full},
		"it would drop its oldest":   {amqp.Table{"x-max-length": 4}, "emails", 0, Unsafe},
		"it would push one out":      {amqp.Table{"x-max-length": 8, "x-dead-letter-exchange": "dlx"}, "emails", 4, Full},
		"it is limited in bytes": {amqp.Table{"x-max-length-bytes": 60, "x-dead-letter-exchange": "dlx"}, "emails",
			4, Full},
		"it is smaller than a message": {amqp.Table{"x-max-length-bytes": 3, "x-dead-letter-exchange": "dlx"}, "emails",
			0, TooLarge},
		"it is gone":               {nil, "deleted", 0, Missing},
		"it may not be written to": {nil, "payroll", 0, Forbidden},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, w *fixture) {
				w.declare("emails", c.arguments)
				w.declare("payroll", nil)
				w.publish("dlx", "", 10, func(i int) amqp.Publishing {
					p := numbered(i)
					p.Headers = amqp.Table{"x-death": []any{death(c.source, "rejected", "k", time.Now())}}
					return p
				})
				w.fill(2)
				result := w.replay(ReplayOptions{})
				rig.Want(t, "failed", result.Failed(), true)
				rig.Want(t, "why", result.Left[0].Why, c.why)
				wantIDs(t, ids(w.drain("emails")), upTo(c.moved))
				wantIDs(t, ids(w.drain("dlq")), upTo(10)[c.moved:])
				rig.Want(t, "orders", w.depth("orders"), 2)
			})
		})
	}
}

func TestATargetDeletedHalfwayLosesNoMoreNotEvenToAnAlternateExchange(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.broker.Put(
			t,
			rig.Path("policies", w.vhost, "ae"),
			`{"pattern":"^thumper","apply-to":"exchanges","definition":{"alternate-exchange":"amq.fanout"}}`,
		)
		w.declare("unrouted", nil)
		rig.Check(t, w.admin.QueueBind("unrouted", "", "amq.fanout", false, nil))
		w.fill(30)
		remove := func(int, int) { rig.Must(w.admin.QueueDelete("orders", false, false, false))(t) }
		result := w.replay(ReplayOptions{Options: Options{Progress: remove}})
		rig.WantText(t, result.Text(), "Replayed 1 of 30", "the queue is gone")
		wantIDs(t, ids(w.drain("dlq")), upTo(30)[1:])
	})
}

func TestFiltersAndALimitMoveExactlyWhatTheDryRunSaid(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.fill(20)
		args := []string{"replay", "dlq", "--header", "parity=1", "--source", "ord*", "--newer-than", "1h"}
		rig.WantText(t, w.run(0, args...), "would replay 10 of 20", "Nothing was moved")
		rig.WantText(t, w.run(0, append(args, "--limit", "3")...), "would replay 3 of 20", "1 3 5")
		rig.Want(t, "orders", w.depth("orders"), 0)
		rig.WantText(
			t,
			w.run(0, append(args, "--limit", "3", "--yes")...),
			"Replayed 3 of 20",
			"dlq now holds 17",
			"Record: "+w.dir,
		)
		wantIDs(t, ids(w.drain("orders")), []string{"1", "3", "5"})
		rig.Want(t, "dlq", w.depth("dlq"), 17)
		rig.Want(t, "records", len(rig.Must(filepath.Glob(w.path("thumper/replay-*.jsonl")))(t)), 1)
	})
}

func TestAMessageOfUnknownOriginStaysUntilItIsGivenAQueue(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.work("emails", "email", amqp.Table{})
		w.publish("", "dlq", 2, numbered)
		w.fill(3)
		result := w.replay(ReplayOptions{})
		rig.WantText(t, result.Text(), "Replayed 3 of 5", "left: unknown origin")
		w.replay(ReplayOptions{To: "emails", Options: Options{Filter: Filter{IDs: []string{"1"}}}})
		wantIDs(t, ids(w.drain("emails")), []string{"1"})
		wantIDs(t, ids(w.drain("dlq")), []string{"0"})
	})
}

// consume acknowledges or rejects all that orders gets.
func (w *fixture) consume(healthy bool) {
	deliveries := rig.Must(w.broker.Channel(w.t, w.vhost).Consume("orders", "", healthy, false, false, false, nil))(w.t)
	go func() {
		for d := range deliveries {
			if !healthy {
				_ = d.Reject(false)
			}
		}
	}()
}

func TestAReplayStopsEarlyOnlyIfMessagesAreFailingAgain(t *testing.T) {
	t.Parallel()
	for _, healthy := range []bool{true, false} {
		t.Run(fmt.Sprint("healthy consumer: ", healthy), func(t *testing.T) {
			w := newFixture(t).withQueues(nil)
			w.fill(5000)
			w.consume(healthy)
			result := w.replay(ReplayOptions{})
			rig.Want(t, "all were replayed", result.Replayed == 5000, healthy)
			rig.Want(t, "stopped", strings.Contains(result.Stopped, "failing again"), !healthy)
			w.awaitDepth("dlq", map[bool]int{false: 5000}[healthy])
		})
	}
}

func TestAReplayEndsAtTheDepthItFoundAtTheStart(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) {
		w.fill(50)
		w.consume(false)
		rig.Want(t, "replayed", w.replay(ReplayOptions{KeepGoing: true}).Replayed, 50)
		w.awaitDepth("dlq", 50)
		for _, d := range w.drain("dlq") {
			rig.Want(t, "replays", headerInt(d.Headers[topology.ReplaysHeader]), 1)
		}
	})
}

func TestARateIsNeverExceeded(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.fill(11)
	queue, start := w.dlq(), time.Now()
	rig.Want(t, "replayed", rig.Must(queue.Replay(t.Context(), ReplayOptions{Move: true, Rate: 20}))(t).Replayed, 11)
	rig.Want(t, "took at least ten intervals", time.Since(start) >= 500*time.Millisecond, true)
}

func TestAnExportReplaysAsSavedAndABadLineStopsItBeforeAnythingIsPublished(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.fill(20)
	file := w.path("dead.jsonl")
	rig.WantText(t, w.run(0, "export", "dlq", "--file", file), "Exported 20 of 20")
	saved := "\ufeff" + strings.ReplaceAll(string(rig.Must(os.ReadFile(file))(t)), "\n", "\r\n\r\n")

	rig.WriteFile(t, w.dir, "dead.jsonl", saved+`{"body": "secret`+"\n")
	out := w.run(2, "replay", "dlq", "--from", file, "--yes")
	rig.WantText(t, out, "dead.jsonl:41:", "Nothing was published")
	rig.Want(t, "the body is quoted", strings.Contains(out, "secret"), false)
	rig.Want(t, "orders", w.depth("orders"), 0)

	rig.WriteFile(t, w.dir, "dead.jsonl", saved)
	rig.WantText(t, w.run(0, "replay", "dlq", "--from", file, "--yes"), "Replayed 20 of 20", "keeps its own 20")
	wantIDs(t, ids(w.drain("orders")), upTo(20))
}

// An alarm is the whole broker's, so this test runs before the parallel ones.
func TestAMemoryAlarmPausesAReplayAndAnInterruptDuringItLosesNothing(t *testing.T) {
	b := rig.SharedBroker(t)
	waiting, stopped := fixtureOn(t, b).withQueues(nil), fixtureOn(t, b).withQueues(kinds["quorum with a small limit"])
	watermark := func(value string) { rig.Must(b.Ctl("set_vm_memory_high_watermark", value))(t) }
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	started, alarmed, blocked := make(chan bool, 2), make(chan bool), make(chan string, 20)
	start := func(ctx context.Context, w *fixture, patience time.Duration) chan error {
		w.fill(600)
		queue, done := w.dlq(), make(chan error, 1)
		go func() {
			_, err := queue.Replay(ctx, ReplayOptions{Move: true, Options: Options{
				Timeout: patience,
				Notice:  func(text string) { blocked <- text },
				Progress: func(done, _ int) {
					if done == 1 {
						started <- true
						<-alarmed
					}
				},
			}})
			done <- err
		}()
		return done
	}
	waited, interrupted := start(t.Context(), waiting, 0), start(ctx, stopped, 0)
	<-started
	<-started
	watermark("0")
	rig.Eventually(t, "the alarm is raised", func() bool { return len(waiting.dlq().Alarms) > 0 })
	close(alarmed)
	rig.WantText(t, <-blocked+<-blocked, "blocking publishers")
	interrupt()
	if err := <-interrupted; err == nil {
		t.Error("an interrupted replay reported success")
	}
	_, err := stopped.dlq().Replay(t.Context(), ReplayOptions{Move: true})
	rig.WantText(t, fmt.Sprint(err), "memory-alarm", "No message was touched")

	watermark("0.6")
	rig.Check(t, <-waited)
	wantIDs(t, ids(waiting.drain("orders")), upTo(600))
	rig.Eventually(t, "the alarm clears", func() bool { return len(waiting.dlq().Alarms) == 0 })
	stopped.replay(ReplayOptions{})
	stopped.wantAllAccountedFor(600, 1, "orders")
}
