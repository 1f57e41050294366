package collector

import (
	"net/http"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

var (
	seesItselfAlone = fakeapi.Reply(http.StatusOK, `[{"name":"a","running":true},{"name":"b","running":false},{"name":"c","running":false}]`)
	seesTwoOfThree  = fakeapi.Reply(http.StatusOK, `[{"name":"a","running":false},{"name":"b","running":true},{"name":"c","running":true}]`)
)

func TestNodeThatIsCutOffIsLeftForTheMajority(t *testing.T) {
	t.Parallel()
	minority, cluster := fake(t, 10)
	hung, _ := fake(t, 0)
	majority, _ := fake(t, 20)
	minority.Handle("nodes", seesItselfAlone)
	hung.Handle("*", fakeapi.Hang())
	majority.Handle("nodes", seesTwoOfThree)
	cluster.URLs = []string{minority.URL, hung.URL, majority.URL}
	c := newCollector(t, cluster)

	rig.Eventually(t, "the majority answers", func() bool { return !inMinority(sweepOf(t, c).Nodes) })
	asked := minority.Requests("*")
	equal(t, "queues", len(sweepOf(t, c).Queues), 20)
	equal(t, "requests to the minority", minority.Requests("*"), asked)
}

func TestLastNodeOfAClusterIsStillBelieved(t *testing.T) {
	t.Parallel()
	survivor, cluster := fake(t, 10)
	survivor.Handle("nodes", seesItselfAlone)
	cluster.URLs = []string{survivor.URL, "http://" + rig.Loopback(rig.FreePort())}
	c := newCollector(t, cluster)
	for range 2 {
		equal(t, "in a minority", inMinority(sweepOf(t, c).Nodes), true)
	}
}

func TestWaitingForALostNodeEarnsTheBrokerNoRest(t *testing.T) {
	t.Parallel()
	const wait = time.Second
	server, cluster := fake(t, 10)
	server.Handle("nodes", fakeapi.Delay(wait, seesTwoOfThree.ServeHTTP))
	c := newCollector(t, cluster)
	for range 2 {
		seen := c.sweeper.sweep(t.Context())
		if most := seen.Took + cluster.Interval + stretch(seen.Took-wait, sweepShare); seen.Problem != nil || seen.Period > most {
			t.Fatalf("a sweep of %s has a period of %s: %v", seen.Took, seen.Period, seen.Problem)
		}
	}
}

func TestQueueOfAStoppedNodeIsCoveredWithoutItsDefaultBinding(t *testing.T) {
	r := realReplies(t, "4.2.5")
	r["queues"] = `[{"name":"stopped","vhost":"/","state":"down"},{"name":"new","vhost":"/","state":"running"}]`
	r["bindings"] = "[]"
	c := r.collector(t)
	c.mapper.notice(sweepOf(t, c))
	topology := topologyOf(t, c)
	equal(t, "the stopped queue is covered", topology.Covers(model.QueueID{Vhost: "/", Name: "stopped"}), true)
	equal(t, "the new queue is covered", topology.Covers(model.QueueID{Vhost: "/", Name: "new"}), false)
}
