package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/thumper/thumper/test/rig"
)

func TestMoreIdleClientsThanDescriptorsStopNoAlertScrapeOrReload(t *testing.T) {
	const descriptors, clients = 1024, 1040
	f := newFixture(t)
	f.declareWithDLQ("orders", "classic")
	f.watch(criticalOrders)
	rig.Check(t, unix.Prlimit(f.thumper.Pid(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: descriptors, Max: descriptors}, nil))

	for range clients {
		conn := rig.Must(net.Dial("tcp", strings.TrimPrefix(f.thumper.URL, "http://")))(t)
		defer conn.Close()
		rig.Must(fmt.Fprint(conn, "GET /-/healthy HTTP/1.1\r\nHost: localhost\r\n\r\n"))(t)
	}
	// This scrape needs a new connection, so it is accepted only after all the others.
	scraper := http.Client{Timeout: rig.Timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := scraper.Get(f.thumper.URL + "/metrics")
	rig.Check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the scrape got %s", response.Status)
	}

	f.thumper.Signal(syscall.SIGHUP)
	f.reject("orders", "order-1")
	f.awaitAlert(payments, "dead-letters")
	open := f.thumper.Metrics(t).Sum("process_open_fds")
	if open > descriptors/2 || strings.Contains(f.thumper.Output(), "too many open files") {
		t.Errorf("%v descriptors are open, or they ran out", open)
	}
	f.expectAlerts(platform, 0)
}
