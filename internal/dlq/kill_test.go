package dlq

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// wantAllAccountedFor drains the queues, and checks that each of n messages is in one, with few duplicates.
func (w *fixture) wantAllAccountedFor(n, kills int, queues ...string) {
	w.t.Helper()
	var all []string
	distinct := 0
	// The last run's messages may still be on their way back.
	deadline := time.Now().Add(20 * time.Second)
	for ; distinct < n && time.Now().Before(deadline); time.Sleep(pollInterval) {
		for _, queue := range queues {
			all = append(all, ids(w.drain(queue))...)
		}
		distinct = len(slices.Compact(slices.Sorted(slices.Values(all))))
	}
	w.t.Logf("%d messages, %d kills and cuts: %d lost, %d duplicated", n, kills, n-distinct, len(all)-distinct)
	rig.Want(w.t, "lost", n-distinct, 0)
	rig.Want(w.t, "duplicates are within a batch for each kill", len(all)-distinct <= kills*MaxBatch, true)
}

func (w *fixture) throughProxy() *rig.Proxy {
	proxy := rig.NewProxy(w.t, w.broker.AMQPAddress)
	w.cluster.AMQP = []string{"amqp://" + proxy.Address}
	return proxy
}

// replayWithKills replays the odd messages and then all, and ends each run
// abruptly at a random moment after it has begun to move messages.
func replayWithKills(t *testing.T, w *fixture, n, attempts int) {
	w.fill(n)
	proxy, random, kills := w.throughProxy(), rand.New(rand.NewPCG(1, 2)), 0
	for i := 0; i < attempts && w.depth("dlq") > 0; i++ {
		args := []string{"replay", "dlq", "--yes"}
		if i%4 >= 2 {
			args = append(args, "--header", "parity=1")
		}
		goal := w.depth("orders") + 1 + random.IntN(n/attempts)
		run := rig.Must(rig.Start(w.command(args...)))(t)
		for ended := false; !ended && w.depth("orders") < goal; {
			select {
			case <-run.Done():
				ended = true
			case <-time.After(time.Millisecond):
			}
		}
		if i%2 == 0 {
			run.Kill()
		} else {
			proxy.Cut()
		}
		run.ExitCode()
		if strings.Contains(run.Output(), "ended abruptly") {
			t.Log("refused, with the delivery limit used up")
			w.run(0, "inspect", "dlq", "--risk-last-delivery")
		} else if run.ExitCode() != 0 {
			kills++
		}
	}
	rig.Eventually(t, "the queue is empty", func() bool {
		if out, err := w.command("replay", "dlq", "--yes", "--risk-last-delivery").CombinedOutput(); err != nil {
			rig.WantText(t, string(out), "requeued late")
		}
		return w.depth("dlq") == 0 && len(w.broker.OwnObjects(w.t, w.vhost)) == 0
	})
	rig.Want(t, "some run was ended halfway", kills > 0, true)
	w.wantAllAccountedFor(n, kills, "orders", "dlq")
}

func TestAReplayLosesNothingToKillsAndCutConnections(t *testing.T) {
	eachKind(t, func(t *testing.T, w *fixture) { replayWithKills(t, w, 2000, 4) })
}

// cutWhileHolding cuts an inspection's connections while it holds the head of the queue.
func (w *fixture) cutWhileHolding(proxy *rig.Proxy, queue *Queue, options Options) error {
	_, err := queue.Peek(w.t.Context(), options, func(*Message, Origin) error { proxy.Cut(); return nil })
	return err
}

func TestCutsAtTheWorstMomentAreRefusedBeforeTheyCanUseUpTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]int{"a policy's limit": 2, "the default limit": 20} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			if limit != 20 || !w.broker.Version.AtLeast(4, 0) {
				w.policy("limit", "^dlq$", fmt.Sprintf(`{"delivery-limit":%d}`, limit))
			}
			w.withQueues(kinds["quorum"]).fill(1)
			proxy := w.throughProxy()
			queue := w.dlq()
			for range limit {
				rig.WantText(t, fmt.Sprint(w.cutWhileHolding(proxy, queue, Options{})), "still in the queue")
				w.awaitDepth("dlq", 1)
			}
			w.applyRemedy(w.cutWhileHolding(proxy, queue, Options{}), fmt.Sprintf("%d earlier runs ended abruptly", limit))
			wantIDs(t, ids(w.drain("dlq")), upTo(1))
			w.awaitCleanup()
		})
	}
}

func TestACleanRunResetsTheCountOfAbruptEnds(t *testing.T) {
	w := newFixture(t).withQueues(kinds["quorum with a small limit"])
	w.fill(3)
	proxy := w.throughProxy()
	for range 4 {
		rig.WantText(t, fmt.Sprint(w.cutWhileHolding(proxy, w.dlq(), Options{})), "still in the queue")
		got := rig.Must(w.dlq().Inspect(t.Context(), Options{}, 0))(t)
		rig.Want(t, "matched", got.Matched, 3)
		rig.Want(t, "leftovers cleared", got.Cleared, 1)
	}
	w.awaitCleanup()
}

func TestAMessageOnItsLastDeliveryIsSavedWhenTheConnectionIsCut(t *testing.T) {
	w := newFixture(t).withQueues(amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1})
	w.fill(1)
	d, _, err := w.admin.Get("dlq", false) // a peek in the management UI
	rig.Check(t, err)
	rig.Check(t, d.Reject(true))
	w.awaitDepth("dlq", 1)
	var rescued []string
	proxy := w.throughProxy()
	_ = w.cutWhileHolding(proxy, w.dlq(), Options{Rescue: func(m *Message) { rescued = append(rescued, m.MessageId) }})
	wantIDs(t, rescued, upTo(1))
}

func TestARunThatIsAliveKeepsItsQueueAndItsExchanges(t *testing.T) {
	w := newFixture(t).withQueues(nil)
	w.declare("thumper.other", nil)
	w.fill(20)
	result := w.replay(ReplayOptions{Options: Options{Progress: func(done, _ int) {
		if done == 1 {
			rig.Want(t, "leftovers cleared", strings.Contains(w.run(0, "inspect", "thumper.other"), "Removed"), false)
			rig.WantText(t, w.run(2, "inspect", "dlq"), "another thumper dlq command")
		}
	}}})
	rig.Want(t, "replayed", result.Replayed, 20)
}
