package collector

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/topology"
)

var seesItselfAlone, seesTwoOfThree = nodesRunning(true, false, false), nodesRunning(false, true, true)

func nodesRunning(states ...bool) http.Handler {
	var nodes []string
	for i, running := range states {
		nodes = append(nodes, fmt.Sprintf(`{"name":"node%d","running":%t}`, i, running))
	}
	return fakeapi.Reply(http.StatusOK, "["+strings.Join(nodes, ",")+"]")
}

func seesMajority(snapshot *model.Snapshot) bool {
	return topology.IsMajority(topology.RunningNodes(snapshot.Nodes), len(snapshot.Nodes))
}

func TestTwoOfFourNodesAreNotAMajority(t *testing.T) {
	t.Parallel()
	half, cluster := startFakeAPI(t, 10)
	majority, _ := startFakeAPI(t, 20)
	half.Handle("nodes", nodesRunning(true, true, false, false))
	majority.Handle("nodes", nodesRunning(false, true, true, true))
	cluster.URLs = []string{half.URL, majority.URL}
	c := newCollector(t, cluster)
	rig.Eventually(t, "the majority answers", func() bool { return len(sweepOf(t, c).Queues) == 20 })
}

func TestNodeThatIsCutOffIsReplacedByOneInTheMajority(t *testing.T) {
	t.Parallel()
	minority, cluster := startFakeAPI(t, 10)
	hung, _ := startFakeAPI(t, 0)
	majority, _ := startFakeAPI(t, 20)
	minority.Handle("nodes", seesItselfAlone)
	hung.Handle("*", fakeapi.Hang())
	majority.Handle("nodes", seesTwoOfThree)
	cluster.URLs = []string{minority.URL, hung.URL, majority.URL}
	c := newCollector(t, cluster)

	rig.Eventually(t, "the majority answers", func() bool { return seesMajority(sweepOf(t, c)) })
	asked := minority.Requests("*")
	equal(t, "queues", len(sweepOf(t, c).Queues), 20)
	equal(t, "requests to the minority", minority.Requests("*"), asked)
}

func TestLastNodeOfAClusterIsStillUsed(t *testing.T) {
	t.Parallel()
	survivor, cluster := startFakeAPI(t, 10)
	survivor.Handle("nodes", seesItselfAlone)
	cluster.URLs = []string{survivor.URL, "http://" + rig.Loopback(rig.FreePort())}
	c := newCollector(t, cluster)
	for range 2 {
		equal(t, "sees a majority", seesMajority(sweepOf(t, c)), false)
	}
}

func TestWaitingForALostNodeDoesNotCountAsLoad(t *testing.T) {
	t.Parallel()
	const wait = time.Second
	server, cluster := startFakeAPI(t, 10)
	server.Handle("nodes", fakeapi.Delay(wait, seesTwoOfThree.ServeHTTP))
	c := newCollector(t, cluster)
	for range 2 {
		seen := c.sweeper.sweep(t.Context())
		limit := seen.Took + cluster.Interval + periodFor(seen.Took-wait, sweepShare)
		if seen.Problem != nil || seen.Period > limit {
			t.Fatalf("a sweep of %s has a period of %s: %v", seen.Took, seen.Period, seen.Problem)
		}
	}
}
