package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/thumper/thumper/test/rig"
)

// countHeartbeats starts a server, and returns the config line that sends the heartbeat to it.
func countHeartbeats(t *testing.T) (setting string, calls *atomic.Int32) {
	calls = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	t.Cleanup(server.Close)
	return "heartbeat_url: " + server.URL + "\n", calls
}

func TestOnlyAProcessThatKeepsRunningSendsTheHeartbeat(t *testing.T) {
	f := newFixture(t)
	setting, calls := countHeartbeats(t)
	f.declareWithDLQ("orders", "classic")
	f.watch(setting + criticalOrders)
	restart := func() {
		f.thumper.AwaitSweeps(t, 3)
		f.thumper.Kill()
		rig.Check(t, f.thumper.Start(t.Context()))
	}
	restart()
	if n := calls.Load(); n > 0 {
		t.Errorf("a process that was killed after a few sweeps sent %d heartbeats", n)
	}
	rig.Eventually(t, "a heartbeat follows one restart", func() bool { return calls.Load() > 0 })
	restart()
	rig.Eventually(t, "the third start delays the heartbeat", func() bool {
		return strings.Contains(f.thumper.Output(), "keeps restarting")
	})
}

func TestWhileRequestsFailOftenTheHeartbeatNeedsTheBlindAlertToBeDelivered(t *testing.T) {
	const pastWarmUp = 35 * time.Second
	f := newFixture(t)
	f.declareWithDLQ("orders", "classic")
	setting, calls := countHeartbeats(t)
	var requests atomic.Int32
	config := f.configWithFailures(setting+criticalOrders, func(*http.Request) bool { return requests.Add(1)%3 == 0 })
	onlyLog := strings.Replace(config, "{name: platform,", "{name: platform, notify: false,", 1)
	f.thumper = rig.NewService(t, onlyLog)
	warm := time.Now().Add(pastWarmUp)
	f.awaitFiring("blind")
	time.Sleep(time.Until(warm))
	if n := calls.Load(); n > 0 {
		t.Errorf("%d heartbeats were sent, although nobody was notified of the failures", n)
	}

	rig.WriteFile(t, f.thumper.Dir, "thumper.yml", config)
	f.thumper.Signal(syscall.SIGHUP)
	f.awaitAlert(platform, "blind", "requests")
	rig.Eventually(t, "the heartbeat is sent", func() bool { return calls.Load() > 0 })
}
