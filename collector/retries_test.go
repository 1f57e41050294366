package collector

import (
	"net/http"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
)

var badGateway = fakeapi.Page(http.StatusBadGateway)

func TestEveryThirdRequestFailingFailsNoRead(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	server.Handle("*", fakeapi.FailEvery(3, badGateway, server.ServeDefault))
	const logins = "auth/attempts/" + fakeapi.Node // these count as requests, and never as failures
	server.Handle(logins, badGateway)
	c := newCollector(t, cluster)
	var requests, failures int
	for range 3 {
		pass := c.topology.readAll(t.Context())
		for _, seen := range []model.Observation{pass, c.sweeper.sweep(t.Context()), c.readAlarms(t.Context())} {
			equal(t, "problem", seen.Problem, nil)
			requests, failures = requests+seen.Requests, failures+seen.Failed
		}
		equal(t, "optional parts", pass.Topology.ClientsProblem == nil && pass.Topology.LinksProblem == nil, true)
	}
	equal(t, "requests", requests, server.Requests("*"))
	equal(t, "failures", failures, (requests-server.Requests(logins)+2)/3)
}

func TestOnlyQuickTemporaryFailuresAreRetried(t *testing.T) {
	t.Parallel()
	retryLater := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	for name, c := range map[string]struct {
		fault   http.Handler
		retried bool
	}{
		"502":         {badGateway, true},
		"500":         {fakeapi.Reply(http.StatusInternalServerError, `{"error":"Internal Server Error"}`), true},
		"reset":       {fakeapi.Reset(), true},
		"cut short":   {fakeapi.Reply(http.StatusOK, `[{"name":"stale","vhost":"/"},`), true},
		"429":         {fakeapi.Page(http.StatusTooManyRequests), false},
		"Retry-After": {retryLater, false},
		"slow 502":    {fakeapi.Delay(1100*time.Millisecond, badGateway.ServeHTTP), false},
		"timeout":     {fakeapi.Hang(), false},
		"401":         {fakeapi.Refuse("Not_Authorized"), false},
		"login page":  {fakeapi.Page(http.StatusOK), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, cluster := startFakeAPI(t, 10)
			cluster.Timeout = 3 * time.Second
			server.Handle("queues", fakeapi.FailEvery(2, c.fault, server.ServeDefault))
			seen := newCollector(t, cluster).sweeper.sweep(t.Context())
			equal(t, "swept", seen.Problem == nil && len(seen.Snapshot.Queues) == 10, c.retried)
			equal(t, "listed twice", server.Requests("queues") == 2, c.retried)
		})
	}
}

func TestListingThatKeepsFailingIsRetriedInOneSweepOnly(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	server.Handle("queues", badGateway)
	c := newCollector(t, cluster)
	for _, listings := range []int{4, 5, 6} {
		equal(t, "period", c.sweeper.sweep(t.Context()).Period, cluster.Interval)
		equal(t, "listings", server.Requests("queues"), listings)
	}
}

func TestRefusalsAndMissingPluginsAreNotFailedRequests(t *testing.T) {
	server, cluster := startFakeAPI(t, 10)
	server.Handle("nodes", fakeapi.Refuse("Not monitor user"))
	seen := newCollector(t, cluster).Once(t.Context())
	for _, o := range seen {
		equal(t, string(o.Source), o.Requests > 0 && o.Failed == 0, true)
	}
	equal(t, "links", seen[0].Topology.LinksProblem, nil)
}

func TestOptionalListingThatFailsIsReportedAndFailsNoPass(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"consumers", "channels", "connections", "shovels", "federation-links"} {
		server, cluster := startFakeAPI(t, 10)
		c := newCollector(t, cluster)
		server.Handle(path, badGateway)
		topology := topologyOf(t, c)
		failing, other := topology.ClientsProblem, topology.LinksProblem
		if !topology.LinksKnown {
			failing, other = other, failing
		}
		wantProblem(t, failing, "/api/"+path, "502")
		equal(t, "the other part", other, nil)
		equal(t, "clients known", topology.Clients != nil, path != "consumers" && path != "channels")

		server.Handle(path, nil)
		topology = topologyOf(t, c)
		equal(t, "recovered", topology.ClientsProblem == nil && topology.LinksProblem == nil, true)
	}
}

func TestOptionalListingThatTimesOutIsNotRepeatedAtOnce(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	cluster.Timeout = 3 * time.Second
	server.Handle("channels", fakeapi.Hang())
	c := newCollector(t, cluster)
	for range 2 {
		wantProblem(t, topologyOf(t, c).ClientsProblem, "did not answer")
	}
	equal(t, "listings", server.Requests("channels"), 1)
	equal(t, "period", c.topology.pacer.period, cluster.TopologyInterval)
}

func TestFailedCheckOfAnEmptyVhostFailsNoSweep(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	server.Handle("vhosts", fakeapi.Reply(http.StatusOK, `[{"name":"/"},{"name":"empty"}]`))
	c := newCollector(t, cluster)
	problemWith := func(reply http.Handler) *model.Problem {
		server.Handle("queues/empty", reply)
		snapshot := sweepOf(t, c)
		equal(t, "queues", len(snapshot.Queues), 10)
		return snapshot.Vhosts[1].Problem
	}
	wantProblem(t, problemWith(badGateway), "502")
	equal(t, "once it is listed", problemWith(fakeapi.Reply(http.StatusOK, "[]")), nil)
	equal(t, "a vhost that was empty before", problemWith(badGateway), nil)
}

func TestBindingsListingThatFailedCoversNoQueue(t *testing.T) {
	t.Parallel()
	cut := fakeapi.Reply(http.StatusOK,
		`[{"source":"","vhost":"/","destination":"stale","destination_type":"queue","routing_key":"stale"},`)
	for _, failover := range []bool{false, true} {
		server, cluster := startFakeAPI(t, 10)
		server.Handle("bindings", fakeapi.FailEvery(2, cut, server.ServeDefault))
		if failover {
			other, _ := startFakeAPI(t, 10)
			cluster.URLs = append(cluster.URLs, other.URL)
		}
		equal(t, "covered", len(topologyOf(t, newCollector(t, cluster)).Seen), 10)
	}
}
