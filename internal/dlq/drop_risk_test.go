package dlq

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// fillFrom puts numbered dead letters of a queue straight into dlq.
func (w *fixture) fillFrom(queue string, n int) {
	w.publish("dlx", queue, n, func(i int) amqp.Publishing {
		p := numbered(i)
		p.Headers = amqp.Table{"x-death": []any{death(queue, "rejected", queue, time.Now())}}
		return p
	})
}

func live(i int) amqp.Publishing { return amqp.Publishing{MessageId: fmt.Sprint("live-", i)} }

// applyPrintedRemedy runs the command that is printed on an indented line.
func (w *fixture) applyPrintedRemedy(out string) {
	w.t.Helper()
	_, rest, found := strings.Cut(out, ":\n  ")
	command, _, _ := strings.Cut(rest, "\n")
	said, err := w.broker.Shell(command).CombinedOutput()
	if err != nil || !found {
		w.t.Fatalf("%v\n%s\n%s", err, said, out)
	}
}

func TestATargetThatCanDropMessagesIsRefusedInTheDryRunToo(t *testing.T) {
	t.Parallel()
	for cause, arguments := range map[string]amqp.Table{
		"a length limit of 100 messages, and no dead-letter exchange": {"x-max-length": 100},
		"a length limit of 5,000 bytes":                               {"x-max-length-bytes": 5000},
		"a message TTL of 3s, and no dead-letter exchange":            {"x-message-ttl": 3000},
		"a delivery limit of 5":                                       {"x-queue-type": "quorum", "x-delivery-limit": 5},

		"it expires, with its messages, after 1h": {"x-expires": 3600000, "x-dead-letter-exchange": "dlx"},
		`exchange "missing" does not lead`:        {"x-message-ttl": 3000, "x-dead-letter-exchange": "missing"},
		`exchange "amq.fanout" does not lead`:     {"x-max-length": 9, "x-dead-letter-exchange": "amq.fanout"},
		"a stream that deletes its oldest":        {"x-queue-type": "stream", "x-max-age": "1h"},
	} {
		t.Run(cause, func(t *testing.T) {
			w := newFixture(t).withQueues(nil)
			w.declare("emails", arguments)
			w.fillFrom("emails", 20)
			for _, yes := range []string{"--yes=false", "--yes"} {
				rig.WantText(t, w.run(2, "replay", "dlq", "--to", "emails", yes), cause, "No message was touched", dropLoss)
			}
			d, _, err := w.admin.Get("dlq", false)
			rig.Check(t, err)
			rig.Want(t, "a message was touched", d.Redelivered, false)
			rig.Check(t, d.Reject(true))
			// Without --to, only the messages tell where they go.
			for _, yes := range []string{"--yes=false", "--yes"} {
				rig.WantText(t, w.run(1, "replay", "dlq", yes), " 0 of 20", string(Unsafe), cause, dropLoss)
			}
			rig.Want(t, "dlq", w.depth("dlq"), 20)
		})
	}
}

func TestTheRemedyForAnUnsafeTargetMakesItSafe(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.declare("emails", amqp.Table{"x-message-ttl": 100})
	w.fillFrom("emails", 20)
	w.applyPrintedRemedy(w.run(2, "replay", "dlq", "--to", "emails"))
	rig.Eventually(t, "the policy is reported", func() bool { return w.command("replay", "dlq").Run() == nil })
	rig.Want(t, "replayed", w.replay(ReplayOptions{KeepGoing: true}).Replayed, 20)
	w.awaitDepth("dlq", 20) // they expired, and came back
}

func TestADeadLetterPathMustKeepTheMessageWithItsKey(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	rig.Check(t, w.admin.QueueBind("dlq", "routed", "amq.direct", false, nil))
	w.declare("thumper.keyed", amqp.Table{"x-message-ttl": 60000, "x-dead-letter-exchange": "amq.direct"})
	via := func(next string) amqp.Table {
		return amqp.Table{"x-message-ttl": 60000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": next}
	}
	w.declare("thumper.looping", via("thumper.loop"))
	w.declare("thumper.loop", via("thumper.looping"))
	w.declare("thumper.small", amqp.Table{"x-max-length": 1})
	w.declare("thumper.to-small", via("thumper.small"))
	w.declare("thumper.two-steps", via("thumper.step"))
	w.declare("thumper.step", via("dlq"))
	rig.Check(t, w.admin.QueueBind("thumper.keyed", "routed", "shop", false, nil))
	for i, c := range [][2]string{
		{"keyed", "routed"}, {"keyed", "other"}, {"looping", "k"}, {"to-small", "k"}, {"two-steps", "k"},
	} {
		w.publish("dlx", "", 1, func(int) amqp.Publishing {
			p := numbered(i)
			p.Headers = amqp.Table{"NServiceBus.FailedQ": "thumper." + c[0], RoutingKeyHeader: c[1]}
			return p
		})
	}
	rig.Want(t, "risks", len(w.replay(ReplayOptions{}).Risks), 3)
	wantIDs(t, ids(w.drain("dlq")), []string{"1", "2", "3"})
}

func TestAReplayLeavesRoomForLivePublishers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arguments amqp.Table
		risk      bool
	}{
		"with a dead-letter path": {amqp.Table{"x-max-length": 100, "x-dead-letter-exchange": "dlx"}, false},
		"refusing when full":      {amqp.Table{"x-max-length": 100, "x-overflow": "reject-publish"}, false},
		"dropping, on request":    {amqp.Table{"x-max-length": 100}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t).withQueues(nil)
			w.declare("emails", c.arguments)
			w.fillFrom("emails", 90)
			var notices string
			published := 0
			publishTen := func(int, int) {
				for ; published < 50; published++ {
					w.publish("", "emails", 1, func(int) amqp.Publishing { return live(published) })
					if published%10 == 9 {
						published++
						return
					}
				}
			}
			result := w.replay(ReplayOptions{Rate: 20, RiskDrop: c.risk, Options: Options{
				Progress: publishTen, Notice: func(text string) { notices += text },
			}})
			for published < 50 {
				publishTen(0, 0)
			}
			rig.Want(t, "some moved, and some stayed", result.Replayed > 0 && result.Left[0].Why == Full, true)
			rig.Want(t, "emails", w.depth("emails"), result.Replayed+50)
			rig.Want(t, "dlq", w.depth("dlq"), 90-result.Replayed)
			rig.Want(t, "the loss was stated", strings.Contains(notices, dropLoss), c.risk)
		})
	}
}

func TestAConsumerMakesRoomForTheWholeReplay(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.policy("small", "^orders$", `{"max-length":10}`)
	w.fill(300)
	w.consume(true)
	rig.Want(t, "replayed", w.replay(ReplayOptions{}).Replayed, 300)
	rig.Want(t, "dlq", w.depth("dlq"), 0)
}

func TestATargetThatBecomesUnsafeDuringAReplayGetsNoMore(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.declare("emails", nil)
	w.fillFrom("emails", 3000)
	change := sync.OnceFunc(func() { w.policy("ttl", "^emails$", `{"message-ttl":3600000}`) })
	result := w.replay(ReplayOptions{Rate: 30, Options: Options{Progress: func(int, int) { change() }}})
	rig.WantText(t, result.Text(), string(Unsafe), "a message TTL of 1h")
	rig.Want(t, "all are in one of the queues", w.depth("dlq")+w.depth("emails"), 3000)
}

func TestTheDeadLetterQueueItselfMustHaveRoomForWhatComesBack(t *testing.T) {
	t.Parallel()
	for cause, arguments := range map[string]amqp.Table{
		"go to dlq, which has a length limit of 5,000 bytes": {"x-max-length-bytes": 5000},
		"go to dlq, which refuses them when it is full":      {"x-max-length": 20, "x-overflow": "reject-publish"},
		"": {"x-max-length": 20, "x-message-ttl": 600000},
	} {
		w := fixtureOn(t, rig.SharedBroker(t)).withQueues(arguments)
		w.policy("ttl", "^orders$", `{"message-ttl":60000}`)
		w.fill(5)
		result, err := w.dlq().Replay(t.Context(), ReplayOptions{Move: true})
		rig.WantText(t, fmt.Sprint(err), cause)
		rig.Want(t, "all moved", result.Replayed == 5, cause == "")
	}
}

func TestALargeLiveMessageIsNotPushedOutBeforeTheStatisticsShowIt(t *testing.T) {
	t.Parallel()
	for _, overflow := range []string{"drop-head", "reject-publish-dlx"} {
		w := fixtureOn(t, rig.SharedBroker(t)).withQueues(nil)
		w.declare("emails", amqp.Table{"x-max-length-bytes": 10000, "x-overflow": overflow, "x-dead-letter-exchange": "dlx"})
		w.fillFrom("emails", 10)
		queue := w.dlq()
		w.publish(
			"",
			"emails",
			1,
			func(int) amqp.Publishing { return amqp.Publishing{MessageId: "live", Body: make([]byte, 9995)} },
		)
		rig.Want(t, "why", rig.Must(queue.Replay(t.Context(), ReplayOptions{Move: true}))(t).Left[0].Why, Full)
		wantIDs(t, ids(w.drain("emails")), []string{"live"})
		wantIDs(t, ids(w.drain("dlq")), upTo(10))
	}
}
