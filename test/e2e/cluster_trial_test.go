//go:build long

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

const (
	// victim is the node that the queues are declared on, so it leads them.
	victim              = 2
	standingDeadLetters = 3
)

// trial is one fault on a cluster. Its estate is a busy quorum queue, orders,
// and a quorum queue whose dead letters stay, so their incident must too.
type trial struct {
	*scene
	cluster *rig.Cluster
	views   []*view
	began   time.Time
}

// view is one Thumper's view of a trial.
type view struct {
	*scene
	name     string
	standing fakeslack.Message
}

// onCluster runs trials on three nodes with the broker's default timers.
func onCluster(t *testing.T, version string, trials func(*rig.Cluster)) {
	t.Parallel()
	rig.Must(rig.Program("rabbitmq-server", version))(t)
	if rig.Isolated(t) {
		trials(rig.NewCluster(t, rig.BrokerOptions{Version: version, RealStats: true}))
	}
}

func newTrial(t *testing.T, cluster *rig.Cluster) *trial {
	tr := &trial{scene: sceneOn(t, cluster.Nodes[victim]), cluster: cluster}
	tr.declareWithDLQ("orders", "quorum")
	tr.declareWithDLQ("refunds", "quorum")
	tr.publish("refunds.dlq", standingDeadLetters)
	go tr.work()
	return tr
}

// work is an application that publishes to orders and consumes it, and fails over.
func (tr *trial) work() {
	for i := 0; tr.Context().Err() == nil; i++ {
		if conn, err := tr.cluster.Nodes[i%len(tr.cluster.Nodes)].Connect(tr.vhost); err == nil {
			stop := context.AfterFunc(tr.Context(), func() { conn.Close() })
			publishAndConsume(conn, "orders")
			stop()
			conn.Close()
		}
		time.Sleep(time.Second)
	}
}

func publishAndConsume(conn *amqp.Connection, queue string) {
	ch, err := conn.Channel()
	if err != nil || ch.Qos(10, 0, false) != nil {
		return
	}
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	for pace := time.Tick(200 * time.Millisecond); err == nil; {
		select {
		case <-pace:
			err = ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
		case d := <-deliveries:
			err = d.Ack(false)
		}
	}
}

// watchFrom starts a Thumper that tries those nodes in turn. Its timers are the defaults, but for those given.
func (tr *trial) watchFrom(name, timers string, nodes ...int) *view {
	var urls, addresses []string
	for _, i := range nodes {
		urls, addresses = append(urls, tr.cluster.Nodes[i].URL), append(addresses, tr.cluster.Nodes[i].AMQP)
	}
	v := &view{name: name, scene: &scene{T: tr.T, broker: tr.broker, vhost: tr.vhost, slack: fakeslack.New(tr)}}
	v.thumper = rig.NewService(tr.T, strings.NewReplacer(
		`"`+tr.broker.URL+`"`, "["+strings.Join(urls, ", ")+"]", `"`+tr.broker.AMQP+`"`, "["+strings.Join(addresses, ", ")+"]",
		`"`+platform+`"`, `"`+platform+`", mention: here`,
	).Replace(v.onDefaults("contracts: [{queues: [orders, refunds, 'emails*'], owner: payments, tier: critical}]"))+"\ndefaults: {"+timers+"}")
	v.standing = v.awaitAlert(payments, "refunds.dlq")
	v.thumper.AwaitSweeps(tr, 3)
	tr.views = append(tr.views, v)

	guarded := make(chan error)
	go func() { guarded <- v.guard() }()
	tr.Cleanup(func() {
		if err := <-guarded; err != nil {
			tr.Errorf("%s: %v", name, err)
		}
		tr.logTranscript(v)
	})
	return v
}

// guard scrapes until the test ends, and fails if a queue ever looks deleted, empty or fuller than it is.
func (v *view) guard() error {
	for ; v.Context().Err() == nil; time.Sleep(time.Second) {
		text, err := v.thumper.Get("/metrics")
		m, parseErr := rig.ParseMetrics(text)
		switch depth := m.Select("thumper_dlq_messages", "queue", "refunds.dlq"); {
		case err != nil || parseErr != nil:
			return errors.Join(err, parseErr)
		case m.Is(1, "thumper_up") && !m.Is(1, "thumper_queue_info", "queue", "refunds.dlq"),
			len(m.Select("thumper_finding", "rule", "queue-missing")) > 0:
			return fmt.Errorf("at %s a queue looked deleted", time.Now().Format(time.TimeOnly))
		case len(depth) > 0 && depth[0].Value != standingDeadLetters, !m.Firing("dead-letters"):
			return fmt.Errorf("at %s the dead letters were miscounted: %v", time.Now().Format(time.TimeOnly), depth)
		}
	}
	return nil
}

// strike notes when the fault begins.
func (tr *trial) strike(fault func()) {
	tr.began = time.Now()
	fault()
}

// await is patient enough for the cluster to notice a silent node, and for the default timers after that.
func (tr *trial) await(what string, holds func() bool) {
	tr.Helper()
	ctx, cancel := context.WithTimeout(tr.Context(), 5*time.Minute)
	defer cancel()
	rig.Check(tr, rig.Poll(ctx, func() error {
		if holds() {
			return nil
		}
		return errors.New("still waiting until " + what)
	}))
}

// told waits for a message or a reply with those words, and logs how long after the fault it came.
func (tr *trial) told(v *view, channel string, words ...string) (found fakeslack.Message) {
	tr.Helper()
	tr.await(fmt.Sprintf("%s tells %s of %q", v.name, channel, words), func() bool {
		return slices.ContainsFunc(v.slack.Messages(), func(m fakeslack.Message) bool {
			found = m
			return m.Channel == channel && m.Received.After(tr.began) && !m.First.Contains("Audit for") &&
				!slices.ContainsFunc(words, func(word string) bool { return !m.First.Contains(word) })
		})
	})
	tr.Logf("time to alert, %s: %.1f s to %s for %s", v.name, found.Received.Sub(tr.began).Seconds(), channel, words[0])
	return found
}

// mend checks that nothing resolved early, heals the fault, and waits until only the standing incident is open.
func (tr *trial) mend(heal func()) {
	tr.Helper()
	for _, v := range tr.views {
		for _, m := range v.alerts(platform) {
			if v.replied(m, "Resolved") && !m.First.Contains("blind") {
				tr.Errorf("%s: this resolved before it was healed:\n%s", v.name, m.First.Shown)
			}
		}
	}
	tr.Logf("healing at %.0f s", time.Since(tr.began).Seconds())
	heal()
	for _, v := range tr.views {
		tr.await(v.name+" has resolved all that it told", func() bool {
			m := v.thumper.Metrics(tr)
			return m.Is(standingDeadLetters, "thumper_dlq_messages", "queue", "refunds.dlq") && len(m.Select("thumper_finding", "audit", "false")) == 1 &&
				!slices.ContainsFunc(append(v.alerts(platform), v.alerts(payments)[1:]...), func(m fakeslack.Message) bool { return !v.replied(m, "Resolved") })
		})
		tr.Logf("%s: all is known and resolved at %.0f s", v.name, time.Since(tr.began).Seconds())
		if v.replied(v.standing, "Resolved") || v.replied(v.standing, "arriving again") {
			tr.Errorf("%s: the dead letters only stood, yet they were said to go or to come", v.name)
		}
	}
}

// logTranscript logs what was posted since the fault.
func (tr *trial) logTranscript(v *view) {
	for _, m := range v.slack.Messages() {
		if m.Received.After(tr.began) && !m.First.Contains("Audit for") {
			tr.Logf("%s, %3.0f s, %s, reply %t, mentions %q: %.300s",
				v.name, m.Received.Sub(tr.began).Seconds(), m.Channel, m.Thread != "", m.Notifies, strings.ReplaceAll(m.First.Shown, "\n", " | "))
		}
	}
}
