package collector

import (
	"net/http"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
)

func TestSlowListingOfFewQueuesIsNotLoad(t *testing.T) {
	t.Parallel()
	// The delay is longer than the wait before a request is repeated, so the first one must stay open.
	const delay = 6 * time.Second
	server, cluster := startFakeAPI(t, 10)
	cluster.Interval, cluster.TopologyInterval = defaultInterval, defaultTopologyInterval
	server.Handle("queues", fakeapi.Delay(delay, server.ServeDefault))
	server.Handle("bindings", fakeapi.Delay(delay, server.ServeDefault))
	t.Run("sweep", func(t *testing.T) {
		t.Parallel()
		c := newCollector(t, cluster)
		sweepOf(t, c)
		if seen := c.sweeper.sweep(t.Context()); seen.Problem != nil || seen.Period > seen.Took+cluster.Interval {
			t.Errorf("a sweep of %s has a period of %s: %v", seen.Took, seen.Period, seen.Problem)
		}
	})
	t.Run("topology", func(t *testing.T) {
		t.Parallel()
		c := newCollector(t, cluster)
		topologyOf(t, c)
		topologyOf(t, c)
		equal(t, "period", c.topology.pacer.period, cluster.TopologyInterval)
	})
}

func TestHungOptionalListingFailsNoSweepAndIsShown(t *testing.T) {
	t.Parallel()
	for path, problemOf := range map[string]func(*model.Snapshot) *model.Problem{
		"overview": func(s *model.Snapshot) *model.Problem { return s.OverviewProblem },
		"vhosts":   func(s *model.Snapshot) *model.Problem { return s.VhostsProblem },
		"nodes":    func(s *model.Snapshot) *model.Problem { return s.NodesProblem },
	} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			server, cluster := startFakeAPI(t, 10)
			cluster.Timeout = time.Hour
			w := run(t, cluster)
			w.await(model.SweepSource, "a first sweep", succeeded)
			server.Handle(path, fakeapi.Hang())
			shown := func(o model.Observation) bool { return succeeded(o) && problemOf(o.Snapshot) != nil }
			snapshot := w.await(model.SweepSource, "the problem", shown).Snapshot
			wantProblem(t, problemOf(snapshot), "/api/"+path, "did not answer")
			equal(t, "vhost counters", snapshot.Vhosts[0].Dropped.Known, path != "vhosts")
			equal(t, "connections", snapshot.Broker.Connections.Known, path != "overview")
			equal(t, "nodes", len(snapshot.Nodes) > 0, path != "nodes")

			server.Handle(path, nil)
			w.await(model.SweepSource, "recovery", func(o model.Observation) bool { return !shown(o) })
			for _, seen := range w.all(model.SweepSource) {
				equal(t, "complete", succeeded(seen) && len(seen.Snapshot.Queues) == 10, true)
			}
		})
	}
}

func TestVhostThatLosesItsQueuesIsHiddenWhileVhostsCannotBeListed(t *testing.T) {
	t.Parallel()
	for _, named := range []model.Globs{nil, {"/"}} {
		server, cluster := startFakeAPI(t, 10)
		cluster.Vhosts = named
		c := newCollector(t, cluster)
		sweepOf(t, c)
		server.Handle("vhosts", badGateway)
		equal(t, "queues", len(sweepOf(t, c).Queues), 10)
		server.Handle("queues", fakeapi.Reply(http.StatusOK, "[]"))
		server.Handle("queues/%2F", fakeapi.Reply(http.StatusOK, "[]"))
		for range 2 {
			wantProblem(t, sweepOf(t, c).Vhosts[0].Problem, "/api/vhosts", "502")
		}
		server.Handle("vhosts", nil)
		equal(t, "once the vhost is known to run", sweepOf(t, c).Vhosts[0].Problem, nil)
	}
}

func TestQueueListingThatNeverAnswersIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	cluster.Timeout = time.Hour
	server.Handle("queues", fakeapi.FailEvery(2, fakeapi.Hang(), server.ServeDefault))
	seen := run(t, cluster).await(model.SweepSource, "a sweep", succeeded)
	equal(t, "the hang stretches the period", seen.Period >= seen.Took, false)
}

func TestReplyThatStopsHalfwayIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	server, cluster := startFakeAPI(t, 10)
	cluster.Timeout = time.Hour
	server.Handle("queues", fakeapi.Endless("[", "", 10*time.Millisecond))
	wantProblem(t, run(t, cluster).await(model.SweepSource, "a failure", failed).Problem, "stopped before its end")
}

func TestOnlyALargeBrokerGetsLongWaitsAfterFailedListings(t *testing.T) {
	t.Parallel()
	for queues, wait := range map[int]time.Duration{10: maxRetryDelay, 40_000: maxBackoff} {
		server, cluster := startFakeAPI(t, queues)
		cluster.Interval = defaultInterval
		server.Handle("queues", fakeapi.Page(http.StatusTooManyRequests))
		c := newCollector(t, cluster)
		var seen model.Observation
		for range 6 {
			seen = c.sweeper.sweep(t.Context())
		}
		equal(t, "wait", c.sweeper.pacer.next.Sub(seen.At), wait)
	}
}
