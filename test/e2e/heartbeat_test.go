package e2e

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestOnlyAProcessThatKeepsRunningSendsTheHeartbeat(t *testing.T) {
	f := newFixture(t)
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	f.declareWithDLQ("orders", "classic")
	f.watch("heartbeat_url: " + server.URL + "\n" + criticalOrders)
	for range 2 {
		f.thumper.AwaitSweeps(t, 3)
		f.thumper.Kill()
		rig.Check(t, f.thumper.Start(t.Context()))
	}
	if n := calls.Load(); n > 0 {
		t.Errorf("processes that were killed after a few sweeps sent %d heartbeats", n)
	}
	rig.Eventually(t, "the last process sends a heartbeat", func() bool { return calls.Load() > 0 })
}
