package cases

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// testFrozenBroker freezes the broker during a confirm-latency incident, lets it run, stops it and starts it again.
func testFrozenBroker(t *testing.T, broker *rig.Broker) {
	const (
		frozenFor, runsFor       = 40 * time.Second, 15 * time.Second
		staleWithin, freshWithin = 20 * time.Second, 10 * time.Second
	)
	vhost := broker.Vhost(t)
	broker.Put(t, rig.Path("queues", vhost, work), `{"durable": true}`)
	var oldestUnconfirmed atomic.Int64
	oldestUnconfirmed.Store(5)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `thumper_client_publishes_total{vhost=%[1]q,exchange="",routing_key="work",outcome="acked"} 100
thumper_client_oldest_unconfirmed_seconds{vhost=%[1]q,exchange=""} %d
`, vhost, oldestUnconfirmed.Load())
	}))
	t.Cleanup(app.Close)
	// The queue is judged on its depth alone, so it is ok on any broker.
	thumper := rig.NewService(t, fmt.Sprintf(`
interval: 500ms
clusters: [{urls: %q, amqp: %q, username: guest, password: guest, vhosts: %s}]
contracts: [{queues: work, tier: best-effort, max_ready: 100}]
apps: [{name: checkout, urls: %q, tier: critical, for: 2s, resolve_after: 2s}]
`, broker.URL, broker.AMQP, vhost, app.URL))
	awaitQueue := func(t *testing.T, what string, within time.Duration, stale bool) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), within)
		defer cancel()
		err := rig.Poll(ctx, rig.Until(what, func() bool {
			queues := rig.Must(client.New(thumper.URL, "").Queues(t.Context(), nil))(t)
			return len(queues) == 1 && queues[0].Stale == stale && (!stale || queues[0].State == wire.Unknown)
		}))
		if err != nil {
			t.Errorf("after %s: %v", within, err)
		}
	}
	slowConfirms := func() bool { return thumper.Metrics(t).Firing(model.ConfirmLatency.String()) }
	awaitQueue(t, "the queue is seen", rig.Timeout, false)
	rig.Eventually(t, "confirm-latency fires", slowConfirms)

	pid := rig.Must(broker.Pid())(t)
	rig.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
	resumeAt := time.Now().Add(frozenFor)
	awaitQueue(t, "the queue of a frozen broker is stale", staleWithin, true)
	// The app has lost its connection, so no publish waits for a confirm any more.
	oldestUnconfirmed.Store(0)
	time.Sleep(time.Until(resumeAt))
	t.Run("confirm-latency-stays-open", func(t *testing.T) { rig.Want(t, "it fires", slowConfirms(), true) })

	rig.Check(t, syscall.Kill(pid, syscall.SIGCONT))
	t.Run("stale-and-fresh-on-time", func(t *testing.T) {
		stopAt := time.Now().Add(runsFor)
		awaitQueue(t, "the queue is fresh after the freeze", freshWithin, false)
		time.Sleep(time.Until(stopAt))
		broker.Stop()
		awaitQueue(t, "the queue of a stopped broker is stale", staleWithin, true)
		rig.Check(t, broker.Start(t.Context()))
		awaitQueue(t, "the queue is fresh after the restart", freshWithin, false)
	})
}
