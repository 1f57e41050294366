//go:build long

package e2e

import (
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

const (
	// fastResolve saves a minute in each test, and makes a false recovery more likely.
	fastResolve    = "resolve_after: 15s"
	khepri, mnesia = "4.2.5", "3.13.7"
)

func TestClusterLosesANode(t *testing.T) {
	onCluster(t, khepri, func(c *rig.Cluster) {
		t.Run("that holds a classic queue", func(t *testing.T) {
			f := newClusterFixture(t, c)
			f.declareWithDLQ("emails", "classic")
			w := f.watchFrom("polling another node", fastResolve, 0, 1, target)
			f.injectFault(c.Nodes[target].Kill)
			f.awaitNotification(w, platform, "node-down", c.Nodes[target].Node)
			f.awaitNotification(w, payments, "emails", c.Nodes[target].Node)
			f.repair(func() { c.Restart(t, target) })
			w.expectAlerts(platform, 1)
			w.expectAlerts(payments, 2)
		})
		t.Run("that leads quorum queues", func(t *testing.T) {
			f := newClusterFixture(t, c)
			// If no queue is down with the node, the alert waits five times the default `for`.
			f.watchFrom("polling another node", "for: 6s, "+fastResolve, 0, 1, target)
			f.watchFrom("polling the failed node", "for: 6s, "+fastResolve, target, 0, 1)
			f.injectFault(c.Nodes[target].Kill)
			for _, w := range f.watchers {
				f.awaitNotification(w, platform, "node-down", c.Nodes[target].Node, "every majority is intact")
			}
			f.repair(func() { c.Restart(t, target) })
			f.expectNoMention()
			for _, w := range f.watchers {
				w.expectAlerts(platform, 1)
				w.expectAlerts(payments, 1)
			}
		})
	})
}

func TestClusterStopsANodeThatHoldsDeadLetters(t *testing.T) {
	t.Parallel()
	for _, version := range []string{khepri, mnesia} {
		t.Run(version, func(t *testing.T) {
			onCluster(t, version, func(c *rig.Cluster) {
				f := newClusterFixture(t, c)
				// Only its binding makes this a dead-letter queue. It must keep that role while it is down.
				f.declare("failed", nil)
				rig.Check(t, f.ch.QueueBind("failed", "emails", "dlx", false, nil))
				f.declare("emails", amqp.Table{
					"x-queue-type": "quorum", "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "emails",
				})
				w := f.watchFrom("polling another node", fastResolve, 0, 1, target)
				f.publish("failed", 1)
				alert := w.awaitAlert(payments, "1 dead letter in failed")

				f.injectFault(c.Nodes[target].Stop)
				f.awaitNotification(w, payments, "queue-down")
				w.thumper.AwaitSweeps(t, 4)
				m := w.thumper.Metrics(t)
				keptRole := m.Is(1, "thumper_queue_info", "queue", "failed", "role", "dead-letter", "owner", "payments")
				if w.ended(alert) || !keptRole {
					t.Error("the dead-letter queue lost its incident or its owner while it was down")
				}
				f.repair(func() {
					c.Restart(t, target)
					rig.Must(c.Nodes[target].Channel(t, f.vhost).QueuePurge("failed", false))(t)
				})
			})
		})
	}
}

func TestClusterLosesItsMajority(t *testing.T) {
	onCluster(t, khepri, func(c *rig.Cluster) {
		f := newClusterFixture(t, c)
		w := f.watchFrom("failing over", fastResolve, target, 1, 0)
		f.injectFault(func() {
			c.Nodes[target].Kill()
			c.Nodes[1].Kill()
		})
		if alert := f.awaitNotification(w, platform, "node-down", "not a majority"); len(alert.Notifies) == 0 {
			t.Error("a lost majority mentions nobody")
		}
		f.awaitNotification(w, payments, "orders")
		f.repair(func() { c.Restart(t, 1, target) })
		w.expectAlerts(platform, 1)
		w.expectAlerts(payments, 3) // the old dead letters, their queue's own failure, and the other queues
	})
}

func TestClusterKeepsWorking(t *testing.T) {
	onCluster(t, khepri, func(c *rig.Cluster) {
		t.Run("after an alarm on one node", func(t *testing.T) {
			f := newClusterFixture(t, c)
			w := f.watchFrom("polling another node", fastResolve, 0, 1, target)
			f.injectFault(func() { rig.Must(c.Nodes[target].Ctl("set_vm_memory_high_watermark", "absolute", "1MB"))(t) })
			t.Logf("rabbitmqctl took %.1f s", time.Since(f.began).Seconds())
			f.awaitNotification(w, platform, "memory-alarm", c.Nodes[target].Node)
			w.thumper.AwaitSweeps(t, 6)
			if m := w.thumper.Metrics(t); m.Sum("thumper_node_memory_alarm") != 1 {
				t.Errorf("one node has an alarm, not %v", m.Select("thumper_node_memory_alarm"))
			}
			f.repair(func() { rig.Must(c.Nodes[target].Ctl("set_vm_memory_high_watermark", "0.6"))(t) })
			w.expectAlerts(platform, 1)
			w.expectAlerts(payments, 1)
		})
		t.Run("through a rolling restart", func(t *testing.T) {
			f := newClusterFixture(t, c)
			f.declareWithDLQ("emails", "classic")
			w := f.watchFrom("on default timers", "", 0, 1, target)
			f.injectFault(func() {
				for i, node := range c.Nodes {
					for _, step := range []string{"await_online_quorum_plus_one", "drain"} {
						if out, err := node.Tool("rabbitmq-upgrade", step).CombinedOutput(); err != nil {
							t.Fatalf("%s: %v\n%s", step, err, out)
						}
					}
					node.Stop()
					w.thumper.AwaitSweeps(t, 13) // long enough for the owners of its queues to be notified
					c.Restart(t, i)
				}
			})
			f.repair(func() { w.thumper.AwaitSweeps(t, 3) })
			f.expectNoMention()
			f.expectOneNotice(w)
		})
	})
}

func TestClusterIsPartitionedOnKhepri(t *testing.T) {
	onCluster(t, khepri, func(c *rig.Cluster) {
		f, heal := partitioned(t, c)
		f.repair(heal)
		for _, w := range f.watchers {
			// For a minute or more, a partition hangs the API of every node.
			notBlind := func(m fakeslack.Message) bool { return !m.First.Contains("blind") }
			blind := slices.DeleteFunc(w.alerts(platform), notBlind)
			w.expectAlerts(platform, 1+min(len(blind), 1))
		}
	})
}

// Mnesia lists a partition only once the network is back, and then stays split until a side is restarted.
func TestClusterIsPartitionedOnMnesia(t *testing.T) {
	onCluster(t, mnesia, func(c *rig.Cluster) {
		f, heal := partitioned(t, c)
		f.injectFault(heal)
		for _, w := range f.watchers {
			f.awaitNotification(w, platform, "network partition")
		}
		f.repair(func() {
			c.Nodes[target].Stop()
			c.Restart(t, target)
		})
		for _, w := range f.watchers {
			w.expectAlerts(platform, 2) // the node's and the cluster's
		}
	})
}

// partitioned disconnects the target node, and waits until each side has sent its alert.
func partitioned(t *testing.T, c *rig.Cluster) (f *clusterFixture, heal func()) {
	f = newClusterFixture(t, c)
	f.declareWithDLQ("emails", "classic")
	majority := f.watchFrom("majority", fastResolve, 0)
	minority := f.watchFrom("minority", fastResolve, target)
	both := f.watchFrom("both sides", fastResolve, target, 0, 1)
	f.injectFault(func() { heal = c.Partition(t, target) })
	f.awaitNotification(majority, platform, "node-down", c.Nodes[target].Node, "every majority is intact")
	f.awaitNotification(minority, platform, "node-down", "not a majority")
	f.awaitNotification(both, platform, "node-down", c.Nodes[target].Node, "every majority is intact")

	// The majority still works, and Thumper can still watch it.
	f.ch = c.Nodes[0].Channel(t, f.vhost)
	f.publish("orders.dlq", 1)
	for _, w := range []*watcher{majority, both} {
		w.awaitFiring("dead-letters", "queue", "orders.dlq")
	}
	f.purge("orders.dlq")
	return f, heal
}

func (f *clusterFixture) expectNoMention() {
	f.Helper()
	for _, w := range f.watchers {
		for _, m := range w.slack.Messages() {
			if m.Received.After(f.began) && len(m.Notifies) > 0 {
				f.Errorf("%s mentions %q:\n%s", w.name, m.Notifies, m.First.Shown)
			}
		}
	}
}
