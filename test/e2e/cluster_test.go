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
	// quickToResolve saves a minute in each trial, and makes a false recovery likelier.
	quickToResolve = "resolve_after: 15s"
	khepri, mnesia = "4.2.5", "3.13.7"
)

func TestClusterLosesANode(t *testing.T) {
	onCluster(t, khepri, func(c *rig.Cluster) {
		t.Run("that holds a classic queue", func(t *testing.T) {
			tr := newTrial(t, c)
			tr.declareWithDLQ("emails", "classic")
			v := tr.watchFrom("asking another", quickToResolve, 0, 1, victim)
			tr.strike(c.Nodes[victim].Kill)
			tr.told(v, platform, "node-down", c.Nodes[victim].Node)
			tr.told(v, payments, "emails", c.Nodes[victim].Node)
			tr.mend(func() { c.Restart(t, victim) })
			v.expectAlerts(platform, 1)
			v.expectAlerts(payments, 2)
		})
		t.Run("that leads quorum queues", func(t *testing.T) {
			tr := newTrial(t, c)
			// A node that took no queue with it gets five times the defaults' for.
			tr.watchFrom("asking another", "for: 6s, "+quickToResolve, 0, 1, victim)
			tr.watchFrom("asking the victim", "for: 6s, "+quickToResolve, victim, 0, 1)
			tr.strike(c.Nodes[victim].Kill)
			for _, v := range tr.views {
				tr.told(v, platform, "node-down", c.Nodes[victim].Node, "every majority is intact")
			}
			tr.mend(func() { c.Restart(t, victim) })
			tr.expectNoMention()
			for _, v := range tr.views {
				v.expectAlerts(platform, 1)
				v.expectAlerts(payments, 1)
			}
		})
	})
}

func TestClusterStopsANodeThatHoldsDeadLetters(t *testing.T) {
	t.Parallel()
	for _, version := range []string{khepri, mnesia} {
		t.Run(version, func(t *testing.T) {
			onCluster(t, version, func(c *rig.Cluster) {
				tr := newTrial(t, c)
				// Only its binding says that this is a dead-letter queue, and it must stay one while it is down.
				tr.declare("failed", nil)
				rig.Check(t, tr.ch.QueueBind("failed", "emails", "dlx", false, nil))
				tr.declare("emails", amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "emails"})
				v := tr.watchFrom("asking another", quickToResolve, 0, 1, victim)
				tr.publish("failed", 1)
				alert := v.awaitAlert(payments, "1 dead letter in failed")

				tr.strike(c.Nodes[victim].Stop)
				tr.told(v, payments, "queue-down")
				v.thumper.AwaitSweeps(t, 4)
				if v.replied(alert, "Resolved") || !v.thumper.Metrics(t).Is(1, "thumper_queue_info", "queue", "failed", "role", "dead-letter", "owner", "payments") {
					t.Error("the dead-letter queue is only down, yet it lost its incident or its owner")
				}
				tr.mend(func() {
					c.Restart(t, victim)
					rig.Must(c.Nodes[victim].Channel(t, tr.vhost).QueuePurge("failed", false))(t)
				})
			})
		})
	}
}

func TestClusterLosesItsMajority(t *testing.T) {
	onCluster(t, khepri, func(c *rig.Cluster) {
		tr := newTrial(t, c)
		v := tr.watchFrom("failing over", quickToResolve, victim, 1, 0)
		tr.strike(func() {
			c.Nodes[victim].Kill()
			c.Nodes[1].Kill()
		})
		if alert := tr.told(v, platform, "node-down", "no majority"); len(alert.Notifies) == 0 {
			t.Error("a lost majority mentions nobody")
		}
		tr.told(v, payments, "orders")
		tr.mend(func() { c.Restart(t, 1, victim) })
		v.expectAlerts(platform, 1)
		v.expectAlerts(payments, 2)
	})
}

func TestClusterKeepsWorking(t *testing.T) {
	onCluster(t, khepri, func(c *rig.Cluster) {
		t.Run("after an alarm on one node", func(t *testing.T) {
			tr := newTrial(t, c)
			v := tr.watchFrom("asking another", quickToResolve, 0, 1, victim)
			tr.strike(func() { rig.Must(c.Nodes[victim].Ctl("set_vm_memory_high_watermark", "absolute", "1MB"))(t) })
			t.Logf("rabbitmqctl took %.1f s", time.Since(tr.began).Seconds())
			tr.told(v, platform, "memory-alarm", c.Nodes[victim].Node)
			v.thumper.AwaitSweeps(t, 6)
			if m := v.thumper.Metrics(t); m.Sum("thumper_node_memory_alarm") != 1 {
				t.Errorf("one node has an alarm, not %v", m.Select("thumper_node_memory_alarm"))
			}
			tr.mend(func() { rig.Must(c.Nodes[victim].Ctl("set_vm_memory_high_watermark", "0.6"))(t) })
			v.expectAlerts(platform, 1)
			v.expectAlerts(payments, 1)
		})
		t.Run("through a rolling restart", func(t *testing.T) {
			tr := newTrial(t, c)
			tr.declareWithDLQ("emails", "classic")
			v := tr.watchFrom("on default timers", "", 0, 1, victim)
			tr.strike(func() {
				for i, node := range c.Nodes {
					for _, step := range []string{"await_online_quorum_plus_one", "drain"} {
						if out, err := node.Tool("rabbitmq-upgrade", step).CombinedOutput(); err != nil {
							t.Fatalf("%s: %v\n%s", step, err, out)
						}
					}
					node.Stop()
					v.thumper.AwaitSweeps(t, 13) // long enough for the owners of its queues to be told
					c.Restart(t, i)
				}
			})
			tr.mend(func() { v.thumper.AwaitSweeps(t, 3) })
			tr.expectNoMention()
		})
	})
}

func TestClusterIsPartitionedOnKhepri(t *testing.T) {
	onCluster(t, khepri, func(c *rig.Cluster) {
		tr, heal := partitioned(t, c)
		tr.mend(heal)
		for _, v := range tr.views {
			// For a minute or more, a partition hangs the API of every node.
			blind := slices.DeleteFunc(v.alerts(platform), func(m fakeslack.Message) bool { return !m.First.Contains("blind") })
			v.expectAlerts(platform, 1+min(len(blind), 1))
		}
	})
}

// Mnesia lists a partition only once the network is back, and then stays split until a side is restarted.
func TestClusterIsPartitionedOnMnesia(t *testing.T) {
	onCluster(t, mnesia, func(c *rig.Cluster) {
		tr, heal := partitioned(t, c)
		tr.strike(heal)
		for _, v := range tr.views {
			tr.told(v, platform, "network partition")
		}
		tr.mend(func() {
			c.Nodes[victim].Stop()
			c.Restart(t, victim)
		})
		for _, v := range tr.views {
			v.expectAlerts(platform, 2) // the node's and the cluster's
		}
	})
}

// partitioned cuts the victim off, and waits until each side has told of it.
func partitioned(t *testing.T, c *rig.Cluster) (tr *trial, heal func()) {
	tr = newTrial(t, c)
	tr.declareWithDLQ("emails", "classic")
	majority := tr.watchFrom("majority", quickToResolve, 0)
	minority := tr.watchFrom("minority", quickToResolve, victim)
	both := tr.watchFrom("both sides", quickToResolve, victim, 0, 1)
	tr.strike(func() { heal = c.Partition(t, victim) })
	tr.told(majority, platform, "node-down", c.Nodes[victim].Node, "every majority is intact")
	tr.told(minority, platform, "node-down", "no majority")
	tr.told(both, platform, "node-down", c.Nodes[victim].Node, "every majority is intact")

	// The majority still works, and so does watching it.
	tr.ch = c.Nodes[0].Channel(t, tr.vhost)
	tr.publish("orders.dlq", 1)
	for _, v := range []*view{majority, both} {
		v.awaitFiring("dead-letters", "queue", "orders.dlq")
	}
	rig.Must(tr.ch.QueuePurge("orders.dlq", false))(t)
	return tr, heal
}

func (tr *trial) expectNoMention() {
	tr.Helper()
	for _, v := range tr.views {
		for _, m := range v.slack.Messages() {
			if m.Received.After(tr.began) && len(m.Notifies) > 0 {
				tr.Errorf("%s mentions %q:\n%s", v.name, m.Notifies, m.First.Shown)
			}
		}
	}
}
