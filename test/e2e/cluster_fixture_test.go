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
	// target is the node that the queues are declared on, so it leads them.
	target             = 2
	refundsDeadLetters = 3
)

// clusterFixture tests one fault on a cluster. It has a busy quorum queue, orders, and a quorum queue,
// refunds, whose dead letters are never removed, so their incident must stay open.
type clusterFixture struct {
	*fixture
	cluster  *rig.Cluster
	watchers []*watcher
	began    time.Time
}

// watcher is one Thumper that watches the cluster, with its own Slack.
type watcher struct {
	*fixture
	name         string
	refundsAlert fakeslack.Message
}

// onCluster runs tests on three nodes with the broker's default timers.
func onCluster(t *testing.T, version string, tests func(*rig.Cluster)) {
	onClusterWith(t, rig.BrokerOptions{Version: version, RealStats: true}, tests)
}

func onClusterWith(t *testing.T, options rig.BrokerOptions, tests func(*rig.Cluster)) {
	t.Parallel()
	rig.Must(rig.Program("rabbitmq-server", options.Version))(t)
	if rig.Isolated(t) {
		tests(rig.NewCluster(t, options))
	}
}

func newClusterFixture(t *testing.T, cluster *rig.Cluster) *clusterFixture {
	f := &clusterFixture{fixture: newFixtureOn(t, cluster.Nodes[target]), cluster: cluster}
	f.declareWithDLQ("orders", "quorum")
	f.declareWithDLQ("refunds", "quorum")
	f.publish("refunds.dlq", refundsDeadLetters)
	// Dead letters that the statistics show only after Thumper's start would be a second alert.
	rig.Eventually(t, "the statistics show the dead letters", func() bool {
		var queue struct{ Messages int }
		err := f.broker.Request("GET", rig.Path("queues", f.vhost, "refunds.dlq"), "", &queue)
		return err == nil && queue.Messages == refundsDeadLetters
	})
	go f.runApplication()
	return f
}

// runApplication is an application that publishes to orders and consumes it, and fails over.
func (f *clusterFixture) runApplication() {
	for i := 0; f.Context().Err() == nil; i++ {
		if conn, err := f.cluster.Nodes[i%len(f.cluster.Nodes)].Connect(f.vhost); err == nil {
			stop := context.AfterFunc(f.Context(), func() { conn.Close() })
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
	for tick := time.Tick(200 * time.Millisecond); err == nil; {
		select {
		case <-tick:
			err = ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
		case d := <-deliveries:
			err = d.Ack(false)
		}
	}
}

// watchFrom starts a Thumper that tries those nodes in turn. Its timers are the defaults, except those given.
func (f *clusterFixture) watchFrom(name, timers string, nodes ...int) *watcher {
	var urls, addresses []string
	for _, i := range nodes {
		urls, addresses = append(urls, f.cluster.Nodes[i].URL), append(addresses, f.cluster.Nodes[i].AMQP)
	}
	w := &watcher{name: name, fixture: &fixture{T: f.T, broker: f.broker, vhost: f.vhost, slack: fakeslack.New(f)}}
	const contracts = "contracts: [{queues: [orders, refunds, 'emails*'], owner: payments, tier: critical}]"
	config := strings.NewReplacer(
		`"`+f.broker.URL+`"`, "["+strings.Join(urls, ", ")+"]",
		`"`+f.broker.AMQP+`"`, "["+strings.Join(addresses, ", ")+"]",
		`"`+platform+`"`, `"`+platform+`", mention: here`,
	).Replace(w.defaultTimersConfig(contracts))
	w.thumper = rig.NewService(f.T, config+"\ndefaults: {"+timers+"}")
	w.refundsAlert = w.awaitAlert(payments, "refunds.dlq")
	w.thumper.AwaitSweeps(f, 3)
	f.watchers = append(f.watchers, w)

	result := make(chan error)
	go func() { result <- w.checkMetrics() }()
	f.Cleanup(func() {
		if err := <-result; err != nil {
			f.Errorf("%s: %v", name, err)
		}
		f.logMessages(w)
	})
	return w
}

// checkMetrics scrapes until the test ends, and fails if a queue ever appears deleted, or has a wrong depth or a loss.
func (w *watcher) checkMetrics() error {
	for ; w.Context().Err() == nil; time.Sleep(time.Second) {
		text, err := w.thumper.Get("/metrics")
		m, parseErr := rig.ParseMetrics(text)
		depth := m.Select("thumper_dlq_messages", "queue", "refunds.dlq")
		switch {
		case err != nil || parseErr != nil:
			return errors.Join(err, parseErr)
		case len(checkLosses(m)) > 0:
			return fmt.Errorf("at %s: %q", time.Now().Format(time.TimeOnly), checkLosses(m))
		case m.Is(1, "thumper_up") && !m.Is(1, "thumper_queue_info", "queue", "refunds.dlq"),
			len(m.Select("thumper_finding", "rule", "queue-missing")) > 0:
			return fmt.Errorf("at %s a queue looked deleted", time.Now().Format(time.TimeOnly))
		case len(depth) > 0 && depth[0].Value != refundsDeadLetters, !m.Firing("dead-letters"):
			return fmt.Errorf("at %s the dead letters were miscounted: %v", time.Now().Format(time.TimeOnly), depth)
		}
	}
	return nil
}

// injectFault records when the fault begins.
func (f *clusterFixture) injectFault(fault func()) {
	f.began = time.Now()
	fault()
}

// await waits long enough for the cluster to notice a silent node, and for the default timers after that.
func (f *clusterFixture) await(what string, condition func() bool) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), 5*time.Minute)
	defer cancel()
	rig.Check(f, rig.Poll(ctx, rig.Until(what, condition)))
}

// awaitNotification waits for a message or a reply with those words, and logs the time since the fault.
func (f *clusterFixture) awaitNotification(w *watcher, channel string, words ...string) (found fakeslack.Message) {
	f.Helper()
	f.await(fmt.Sprintf("%s notifies %s of %q", w.name, channel, words), func() bool {
		return slices.ContainsFunc(w.slack.Messages(), func(m fakeslack.Message) bool {
			found = m
			return m.Channel == channel && m.Received.After(f.began) && !isAuditDigest(m) && containsAll(m.First, words)
		})
	})
	took := found.Received.Sub(f.began)
	f.Logf("time to alert, %s: %.1f s to %s for %s", w.name, took.Seconds(), channel, words[0])
	return found
}

// repair checks that nothing resolved early, removes the fault, and waits until only the refunds incident is open.
func (f *clusterFixture) repair(heal func()) {
	f.Helper()
	for _, w := range f.watchers {
		for _, m := range w.alerts(platform) {
			if w.ended(m) && !m.First.Contains("blind") {
				f.Errorf("%s: this resolved before the fault was removed:\n%s", w.name, m.First.Shown)
			}
		}
	}
	f.Logf("repairing at %.0f s", time.Since(f.began).Seconds())
	heal()
	for _, w := range f.watchers {
		var last []string
		f.await(w.name+" has resolved all its alerts", func() bool {
			open := w.stillOpen()
			if !slices.Equal(open, last) {
				f.Logf("%s, %3.0f s, still open: %q", w.name, time.Since(f.began).Seconds(), open)
			}
			last = open
			return len(open) == 0
		})
		f.Logf("%s: all is known and resolved at %.0f s", w.name, time.Since(f.began).Seconds())
		if w.ended(w.refundsAlert) || w.replied(w.refundsAlert, "arriving again") {
			f.Errorf("%s: the dead letters did not change, but Thumper reported a change", w.name)
		}
	}
}

// stillOpen lists what differs from the state before the fault, in which only the refunds incident is open.
func (w *watcher) stillOpen() (open []string) {
	m := w.thumper.Metrics(w)
	if !m.Is(refundsDeadLetters, "thumper_dlq_messages", "queue", "refunds.dlq") {
		open = append(open, "the depth of refunds.dlq")
	}
	if !m.Firing("dead-letters", "queue", "refunds.dlq") {
		open = append(open, "the finding of refunds.dlq is missing")
	}
	for _, finding := range m.Select("thumper_finding", "audit", "false") {
		rule, queue := finding.Metric["rule"], finding.Metric["queue"]
		if rule != "restarted" && (rule != "dead-letters" || queue != "refunds.dlq") {
			open = append(open, fmt.Sprint(rule, " ", queue))
		}
	}
	for _, alert := range append(w.alerts(platform), w.alerts(payments)[1:]...) {
		if !w.ended(alert) {
			title, _, _ := strings.Cut(alert.First.Shown, "\n")
			open = append(open, title)
		}
	}
	slices.Sort(open)
	return open
}

// expectOneNotice waits for the notice of a restart, and checks that it is one post with no mention and no reply.
func (f *clusterFixture) expectOneNotice(w *watcher) {
	f.Helper()
	notice := f.awaitNotification(w, platform, "Notice: ", "restarted")
	notices := slices.DeleteFunc(w.slack.In(platform), func(m fakeslack.Message) bool { return !isNotice(m) })
	if len(notices) != 1 || len(notice.Notifies) > 0 || len(w.slack.Replies(notice)) > 0 {
		f.Errorf("%s: there are %d notices, want one with no mention and no reply", w.name, len(notices))
	}
}

// logMessages logs what was posted since the fault.
func (f *clusterFixture) logMessages(w *watcher) {
	for _, m := range w.slack.Messages() {
		if m.Received.After(f.began) && !isAuditDigest(m) {
			f.Logf("%s, %3.0f s, %s, reply %t, mentions %q: %.300s",
				w.name, m.Received.Sub(f.began).Seconds(), m.Channel, m.Thread != "", m.Notifies,
				strings.ReplaceAll(m.First.Shown, "\n", " | "))
		}
	}
}
