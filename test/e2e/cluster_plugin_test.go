//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/test/rig"
)

// maxSweepPeriod is far below the period that the load budget would give if a hang counted as the broker's work.
const maxSweepPeriod = 20 * time.Second

func TestClusterPluginWithStatistics(t *testing.T)    { testPluginOnCluster(t, true) }
func TestClusterPluginWithoutStatistics(t *testing.T) { testPluginOnCluster(t, false) }

func testPluginOnCluster(t *testing.T, statistics bool) {
	// The short net_ticktime makes the nodes notice a partition in seconds.
	config := fmt.Sprintf("net_ticktime = 12\nmanagement_agent.disable_metrics_collector = %t", !statistics)
	onClusterWith(t, rig.BrokerOptions{Version: khepri, Prometheus: true, Config: config}, func(c *rig.Cluster) {
		f := newPluginFixture(t, c)
		f.changeLeaders()
		f.restartNodes()
		f.partition()
		f.addLoadBalancer(statistics)
		for _, w := range f.watchers() {
			w.expectIncidentsStayedOpen()
		}
	})
}

// targetDown are the findings that are true while the target node is down.
var targetDown = []string{"node-down", "queue-down emails", "queue-down emails.dlq"}

// changeLeaders moves the leaders back too, because their first node still has their old numbers.
func (f *pluginFixture) changeLeaders() {
	f.step("the leaders move, and move back", nil, func() {
		for _, node := range []int{1, target} {
			f.moveLeaders(node)
			f.found.thumper.AwaitSweeps(f, 6)
		}
	})
	f.found.expectNothingMissed()
	f.listed.expectNothingMissed()
}

func (f *pluginFixture) restartNodes() {
	f.found.allowRestarts()
	f.listed.allowRestarts()
	f.step("a node with clients is killed", []string{"node-down"}, func() {
		f.cluster.Nodes[1].Kill()
		f.awaitPluginWithout(1)
		f.cluster.Restart(f, 1)
	})
	f.step("the node with the queues is stopped", targetDown, func() {
		f.cluster.Nodes[target].Stop()
		f.awaitPluginWithout(target)
		f.awaitQueueDown()
		f.cluster.Restart(f, target)
	})
}

// partition cuts off the target node. One Thumper still reaches its plugin, and the other gets no answer from it.
func (f *pluginFixture) partition() {
	// The API hangs until the nodes notice. The consumer on the target node stays connected, but gets nothing.
	allowed := append([]string{"blind", "no-consumers invoices"}, targetDown...)
	f.step("a silent partition", allowed, func() {
		f.moveLeaders(target)
		f.setRoute(func(node *rig.Broker) *rig.Broker {
			if node == f.cluster.Nodes[target] {
				return nil
			}
			return node
		})
		heal := f.cluster.Partition(f, target)
		f.awaitPluginWithout(target)
		for _, w := range f.watchers() {
			period := w.thumper.Metrics(f).Sum("thumper_source_period_seconds", "source", "sweep")
			if period > maxSweepPeriod.Seconds() {
				f.Errorf("%s: the hang was counted as load, and sweeps are %.0f s apart", w.name, period)
			}
		}
		f.awaitQueueDown()
		heal()
		f.setRoute(direct)
		f.cluster.AwaitAllRunning(f)
	})
}

// addLoadBalancer makes one Thumper switch to the management API and back. It
// follows the partition, after which the API can give a quorum queue's depth as double.
func (f *pluginFixture) addLoadBalancer(statistics bool) {
	balance := func() {
		f.setRoute(f.roundRobin)
		f.listed.thumper.AwaitSweeps(f, 8)
		f.setRoute(func(*rig.Broker) *rig.Broker { return f.cluster.Nodes[stableNode] })
		f.listed.thumper.AwaitSweeps(f, 4)
		f.listed.awaitMetric(0, "thumper_source_up", "source", "plugin")
		f.listed.awaitMetric(clientPrefetch, unackedGauge, "queue", "reports")
	}
	blind := []string{"blind"} // some limits cannot be judged until the plugin is used again
	if statistics {
		f.listed.usesPlugin = false
		f.step("a load balancer is added", blind, balance)
		f.found.expectNothingMissed()
		f.listed.usesPlugin = true
		f.step("the load balancer is removed", blind, func() { f.setRoute(direct) })
	} else { // the API has no counters to compare
		f.step("a load balancer is added and removed", blind, func() {
			balance()
			f.setRoute(direct)
		})
	}
	f.found.expectNothingMissed()
}

// moveLeaders makes a node the leader of every quorum queue.
func (f *pluginFixture) moveLeaders(to int) {
	f.Helper()
	node := f.cluster.Nodes[to]
	type queue struct{ Type, Node string }
	rig.Eventually(f, node.Node+" leads the quorum queues", func() bool {
		rig.Must(node.Ctl("eval", "[rabbit_quorum_queue:transfer_leadership(Q, node()) || "+
			"Q <- rabbit_amqqueue:list(), amqqueue:get_type(Q) =:= rabbit_quorum_queue]."))(f)
		var queues []queue
		rig.Check(f, node.Request(http.MethodGet, "queues?disable_stats=true", "", &queues))
		return !slices.ContainsFunc(queues, func(q queue) bool { return q.Type == "quorum" && q.Node != node.Node })
	})
}

// awaitPluginWithout waits until the node is known to be down, and the plugin of the others is in use.
func (f *pluginFixture) awaitPluginWithout(node int) {
	f.Helper()
	for _, w := range f.watchers() {
		w.awaitMetric(0, "thumper_node_running", "node", f.cluster.Nodes[node].Node)
		w.awaitMetric(1, "thumper_source_up", "source", "plugin")
	}
	f.found.thumper.AwaitSweeps(f, 3)
}

// awaitQueueDown waits until the classic queue on the target node is reported as down, and the quorum queues are known.
func (f *pluginFixture) awaitQueueDown() {
	f.Helper()
	for _, w := range f.watchers() {
		w.awaitFiring("queue-down", "queue", "emails")
		w.awaitMetric(clientPrefetch, unackedGauge, "queue", "jobs")
		m := w.thumper.Metrics(f)
		if len(m.Select(unackedGauge, "queue", "emails")) > 0 || !m.Is(1, "thumper_queue_info", "queue", "emails") {
			f.Errorf("%s: a queue that is down must be listed, and have no depth", w.name)
		}
	}
}
