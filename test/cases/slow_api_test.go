package cases

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

// faultyAPI is a Thumper that watches one queue through a proxy, which can add a fault to one listing.
type faultyAPI struct {
	*rig.Service
	t     *testing.T
	fault atomic.Pointer[http.Handler]
	proxy http.Handler
}

func startFaultyAPI(t *testing.T, broker *rig.Broker, path string) *faultyAPI {
	vhost := broker.Vhost(t)
	broker.Put(t, rig.Path("queues", vhost, work), `{"durable": true}`)
	f := &faultyAPI{t: t, proxy: httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(broker.URL))(t))}
	f.fault.Store(&f.proxy)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if listing(path)(r) {
			(*f.fault.Load()).ServeHTTP(w, r)
		} else {
			f.proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	// With this timeout, a sweep that waited for a hung request would fail the test.
	f.Service = rig.NewService(t, fmt.Sprintf(`
interval: 1s
defaults: {for: 2s}
clusters: [{urls: %q, username: guest, password: guest, vhosts: %s, timeout: 10m}]
`, server.URL, vhost))
	f.AwaitSweeps(t, 1)
	return f
}

func (f *faultyAPI) set(fault http.Handler) { f.fault.Store(&fault) }

func (f *faultyAPI) awaitStatus(what string, matches func(wire.Status) bool) {
	rig.Eventually(f.t, what, func() bool {
		return matches(rig.Must(client.New(f.URL, "").Status(f.t.Context(), ""))(f.t))
	})
}

// awaitBlind waits until the cluster is up, blind fires, and exactly one problem has the text.
func (f *faultyAPI) awaitBlind(text string) {
	f.awaitStatus("one problem says "+text, func(s wire.Status) bool {
		others := func(p wire.Problem) bool { return !strings.Contains(p.Reason, text) }
		return s.Clusters[0].Up && len(slices.DeleteFunc(s.Problems, others)) == 1 && f.Metrics(f.t).Firing("blind")
	})
}

func TestFaultsOfOneListing(t *testing.T) {
	t.Parallel()
	broker := newBroker(t, "")
	together(t, map[string]func(*testing.T){
		"vhosts-hang": func(t *testing.T) {
			f := startFaultyAPI(t, broker, "vhosts")
			f.set(fakeapi.Hang())
			f.awaitBlind("/api/vhosts did not answer")
			f.set(f.proxy)
			f.awaitStatus("no problem", func(s wire.Status) bool { return !s.Blind && s.Clusters[0].Queues == 1 })
		},
		"queues-hang": func(t *testing.T) {
			f := startFaultyAPI(t, broker, "queues")
			f.set(fakeapi.Hang())
			f.awaitStatus("stale", func(s wire.Status) bool { return !s.Clusters[0].Up })
			f.set(f.proxy)
			f.awaitStatus("fresh", func(s wire.Status) bool { return s.Clusters[0].Up })
		},
		"queues-fail-often": func(t *testing.T) {
			f := startFaultyAPI(t, broker, "queues")
			f.set(fakeapi.FailEvery(2, fakeapi.Page(http.StatusBadGateway), f.proxy.ServeHTTP))
			f.awaitBlind("of Thumper's requests to the management API fail")
		},
	})
}
