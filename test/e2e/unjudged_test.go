package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// awaitStatus waits until thumper status exits with that code and prints the text.
func (f *fixture) awaitStatus(code int, text string) {
	f.Helper()
	rig.EventuallyNoError(f, func() error {
		cmd := exec.Command(rig.Thumper(f), "status", "--server", f.thumper.URL)
		out, _ := cmd.CombinedOutput() // the exit code is checked below
		matches := func() bool { return cmd.ProcessState.ExitCode() == code && strings.Contains(string(out), text) }
		return rig.Until("the status has "+text+"; it is:\n"+string(out), matches)()
	})
}

// configWithFailures is config, with a proxy in front of the management API that answers 502 to some requests.
func (f *fixture) configWithFailures(rest string, fails func(*http.Request) bool) string {
	broker := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(f.broker.URL))(f))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fails(r) {
			http.Error(w, "bad gateway", http.StatusBadGateway)
			return
		}
		broker.ServeHTTP(w, r)
	}))
	f.Cleanup(proxy.Close)
	return strings.Replace(f.config(rest), f.broker.URL, proxy.URL, 1)
}

func TestStatusShowsAFailedListingOfClientsOrLinks(t *testing.T) {
	for _, listing := range []string{"consumers", "channels", "shovels"} {
		t.Run(listing, func(t *testing.T) {
			f := newFixture(t)
			f.declareWithDLQ("orders", "classic")
			var failing atomic.Bool
			fails := func(r *http.Request) bool { return failing.Load() && strings.Contains(r.URL.Path, "/"+listing) }
			f.thumper = rig.NewService(t, f.configWithFailures(criticalOrders, fails))
			f.awaitStatus(0, "No open incidents")
			failing.Store(true)
			f.awaitStatus(1, "Cannot see part of prod")
			failing.Store(false)
			f.awaitStatus(0, "No open incidents")
		})
	}
}

func TestAHangWithStatisticsOffIsNeverShownAsKept(t *testing.T) {
	t.Parallel()
	statisticsOff := rig.BrokerOptions{Config: "management_agent.disable_metrics_collector = true\n"}
	f := newFixtureOn(t, rig.NewBroker(t, statisticsOff))
	f.declareWithDLQ("orders", "classic")
	f.consume("orders", 1, hang)
	f.publish("orders", 5)
	f.watch(criticalOrders)
	f.awaitMetric(4, "thumper_queue_messages_ready", "queue", "orders")
	f.awaitStatus(1, "statistics")
	if f.thumper.Metrics(t).Sum("thumper_owner_unjudged_queues", "owner", "payments") == 0 {
		t.Error("the queue counts as judged")
	}
	if page := rig.Must(f.thumper.Get("/"))(t); strings.Contains(page, "headline ok") {
		t.Error("the page is green")
	}
}

func TestALimitOnAStreamIsReportedOnlyWhereItWasWrittenForIt(t *testing.T) {
	f := newFixture(t)
	f.declareWithDLQ("orders", "classic")
	for _, name := range []string{"events", "orders.log"} {
		f.declare(name, amqp.Table{"x-queue-type": "stream"})
	}
	f.watch(`contracts:
  - {queues: events, owner: payments, tier: critical, max_ready: 10}
  - {queues: "orders*", owner: payments, max_ready: 10}
`)
	f.awaitFiring("limit-ignored", "queue", "events")
	audit := rig.Must(f.thumper.Get("/api/v1/audit?rule=limit-ignored"))(t)
	rig.WantText(t, audit, "length is not a backlog", `"total":1`)
}
