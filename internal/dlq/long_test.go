//go:build long

package dlq

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

func TestAtFullSizeOnEachVersion(t *testing.T) {
	for _, version := range []string{"3.13.7", "4.2.5"} {
		t.Run(version, func(t *testing.T) {
			b := rig.NewBroker(t, rig.BrokerOptions{Version: version, RealStats: true})
			for name, arguments := range kinds {
				t.Run(name+"/100 inspections", func(t *testing.T) {
					t.Parallel()
					inspectOften(t, fixtureOn(t, b).withQueues(arguments), 100, 300)
				})
				t.Run(name+"/10,000 replayed under fire", func(t *testing.T) {
					t.Parallel()
					replayWithKills(t, fixtureOn(t, b).withQueues(arguments), 10000, 30)
				})
				t.Run(name+"/inspections killed at any moment", func(t *testing.T) {
					t.Parallel()
					inspectWithKills(t, fixtureOn(t, b).withQueues(arguments), 1000, 40)
				})
			}
			t.Run("every cut falls on the head", func(t *testing.T) {
				t.Parallel()
				w := fixtureOn(t, b).withQueues(amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 20})
				w.fill(50)
				proxy := w.throughProxy()
				queue := w.dlq()
				for range 60 {
					_ = w.cutWhileHolding(proxy, queue, Options{})
				}
				rig.WantText(t, fmt.Sprint(w.cutWhileHolding(proxy, queue, Options{})), "20 earlier runs")
				w.wantAllAccountedFor(50, 20, "dlq")
			})
			t.Run("a limit of -1", func(t *testing.T) {
				w := fixtureOn(t, b).withQueues(amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": -1})
				w.fill(3)
				for range 3 {
					_, err := w.dlq().Inspect(t.Context(), Options{}, 0)
					rig.Want(t, fmt.Sprint("refused: ", err), err != nil, !b.Version.AtLeast(4, 0))
				}
				rig.Want(t, "depth", w.depth("dlq"), 3)
			})
		})
	}
}

// inspectWithKills kills inspections soon after they have taken their first
// message, with no clean run between, and never overrides a refusal.
func inspectWithKills(t *testing.T, w *fixture, n, attempts int) {
	w.fill(n)
	kills, refusals := 0, 0
	for i := range attempts {
		run := rig.Must(rig.Start(w.command("inspect", "dlq")))(t)
		for full, ended := w.depth("dlq"), false; !ended && w.depth("dlq") >= full; {
			select {
			case <-run.Done():
				ended = true
			case <-time.After(time.Millisecond):
			}
		}
		time.Sleep(time.Duration(i%5) * 3 * time.Millisecond)
		run.Kill()
		switch run.ExitCode() {
		case -1:
			kills++
		case 2:
			rig.WantText(t, run.Output(), "ended abruptly")
			refusals++
		}
	}
	rig.Eventually(t, "the broker has noticed the last kill", func() bool {
		var queue struct {
			Ready   int `json:"messages_ready"`
			Unacked int `json:"messages_unacknowledged"`
		}
		rig.Check(t, w.broker.Request("GET", rig.Path("queues", w.vhost, "dlq"), "", &queue))
		return queue.Unacked == 0 && queue.Ready == w.depth("dlq")
	})
	t.Logf("%d runs were refused", refusals)
	w.wantAllAccountedFor(n, kills, "dlq")
}

func TestEveryMessageIsAccountedForInManyRandomTargets(t *testing.T) { replayIntoRandomTargets(t, 400) }
