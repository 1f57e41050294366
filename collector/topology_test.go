package collector

import (
	"net/http"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
)

// preferSingleRequests makes single requests the cheaper way, whatever the machine's speed.
func preferSingleRequests(c *Collector) {
	c.topology.routingCost, c.topology.singleCost = time.Hour, time.Millisecond
	c.topology.nextPaths, c.topology.limiter = time.Time{}, newUpdateLimiter()
}

func TestCriticalPathsAreReadSinglyAndEmittedOnlyOnChange(t *testing.T) {
	server, cluster := startFakeAPI(t, 200)
	c := newCollector(t, cluster)
	first := topologyOf(t, c)
	work := fakeapi.WorkQueue(0)
	plan := &model.ProbePlan{
		CriticalQueues:      []model.QueueID{{Vhost: "/", Name: work}},
		DeadLetterExchanges: []model.ExchangeID{{Vhost: "/", Name: "team00.dlx"}},
	}
	preferSingleRequests(c)
	_, changed := c.topology.update(t.Context(), plan)
	equal(t, "emitted with no change", changed, false)
	equal(t, "single requests", server.Requests("queues/%2F/"+work+"/bindings"), 1)

	server.Handle("exchanges/%2F/team00.dlx/bindings/source", fakeapi.Reply(http.StatusOK, "[]"))
	preferSingleRequests(c)
	seen, changed := c.topology.update(t.Context(), plan)
	equal(t, "the lost binding is emitted", changed && !bound(seen.Topology, "team00.dlx", work+".dlq"), true)
	equal(t, "other bindings", len(seen.Topology.Bindings), 195)
	equal(t, "the earlier topology is untouched", len(first.Bindings) == 200 && bound(first, "team00.dlx", work+".dlq"),
		true)
	equal(t, "whole listings", server.Requests("bindings"), 1)
}

func TestManyNewQueuesAreReadAtOnce(t *testing.T) {
	server, cluster := startFakeAPI(t, 2000)
	c := newCollector(t, cluster)
	server.Handle("bindings", fakeapi.Reply(http.StatusOK, "[]"))
	topologyOf(t, c)
	server.Handle("bindings", nil)
	sweepOf(t, c)
	c.topology.routingCost, c.topology.singleCost = 100*time.Millisecond, time.Millisecond
	before := server.Requests("*")
	seen, _ := c.topology.update(t.Context(), new(model.ProbePlan))
	equal(t, "covered", len(seen.Topology.Seen), 2000)
	equal(t, "requests", server.Requests("*")-before, 4)
}

func TestQueueOfAStoppedNodeIsCoveredWithoutItsDefaultBinding(t *testing.T) {
	r := realReplies(t, "4.2.5")
	r["queues"] = `[{"name":"stopped","vhost":"/","state":"down"},{"name":"new","vhost":"/","state":"running"}]`
	r["bindings"] = "[]"
	c := r.collector(t)
	sweepOf(t, c)
	topology := topologyOf(t, c)
	equal(t, "the stopped queue is covered", topology.Covers(model.QueueID{Vhost: "/", Name: "stopped"}), true)
	equal(t, "the new queue is covered", topology.Covers(model.QueueID{Vhost: "/", Name: "new"}), false)
}
