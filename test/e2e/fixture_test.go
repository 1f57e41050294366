package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	payments = "#payments"
	platform = "#platform"
	onCall   = "S0123ABCD"
)

// fixture is one vhost of a broker, a Slack workspace and, after watch, a running Thumper.
type fixture struct {
	*testing.T
	broker  *rig.Broker
	vhost   string
	ch      *amqp.Channel
	slack   *fakeslack.Server
	thumper *rig.Service
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return newFixtureOn(t, rig.SharedBroker(t))
}

// withEachSource runs a test on the management API's numbers, and on the plugin's with statistics off.
func withEachSource(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, broker := range map[string]func(testing.TB) *rig.Broker{
		"management": rig.SharedBroker, "plugin": rig.SharedPluginBroker,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixtureOn(t, broker(t)))
		})
	}
}

func newFixtureOn(t *testing.T, broker *rig.Broker) *fixture {
	t.Helper()
	f := &fixture{T: t, broker: broker, vhost: broker.Vhost(t), slack: fakeslack.New(t)}
	f.ch = broker.Channel(t, f.vhost)
	return f
}

// config has two owners and short timers, and ends with rest.
func (f *fixture) config(rest string) string {
	return fmt.Sprintf(`
interval: 500ms
topology_interval: 2s
clusters:
  - {name: prod, urls: %q, amqp: %q, username: guest, password: guest, vhosts: %q%s}
slack: {token: %q, api_url: %q}
owners:
  - {name: payments, slack: {channel: %q, mention: %s}}
  - {name: platform, slack: {channel: %q}}
default_owner: platform
defaults: {for: 2s, resolve_after: 2s}
`, f.broker.URL, f.broker.AMQP, f.vhost, f.broker.PluginKey(),
		f.slack.Token(), f.slack.APIURL(), payments, onCall, platform) + rest
}

// watch starts Thumper, and waits until it has read the broker's current state.
func (f *fixture) watch(rest string) {
	f.Helper()
	f.thumper = rig.NewService(f.T, f.config(rest))
	f.thumper.AwaitSweeps(f.T, 2)
}

func (f *fixture) declare(name string, arguments amqp.Table) {
	f.Helper()
	rig.Must(f.ch.QueueDeclare(name, true, false, false, false, arguments))(f)
}

// declareWithDLQ declares name, name.dlq, and the exchange "dlx" between them.
func (f *fixture) declareWithDLQ(name, queueType string) {
	f.Helper()
	rig.Check(f, f.ch.ExchangeDeclare("dlx", "direct", true, false, false, false, nil))
	f.declare(name+".dlq", amqp.Table{"x-queue-type": queueType})
	rig.Check(f, f.ch.QueueBind(name+".dlq", name, "dlx", false, nil))
	f.declare(name, amqp.Table{
		"x-queue-type": queueType, "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": name,
	})
}

func (f *fixture) publish(queue string, n int) {
	f.Helper()
	for range n {
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte("a private body")}
		rig.Check(f, f.ch.Publish("", queue, false, false, message))
	}
}

func (f *fixture) purge(queue string) {
	f.Helper()
	rig.Must(f.ch.QueuePurge(queue, false))(f)
}

// reject publishes a message with that ID and rejects it.
func (f *fixture) reject(queue, id string) {
	f.Helper()
	rig.Check(f, f.ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: id}))
	rig.Eventually(f, "the message can be fetched", func() bool {
		d, got, err := f.ch.Get(queue, false)
		return err == nil && got && d.Reject(false) == nil
	})
}

// consume passes each delivery to handle, on a connection of its own.
func (f *fixture) consume(queue string, prefetch int, handle func(amqp.Delivery)) *amqp.Channel {
	f.Helper()
	ch := f.broker.Channel(f, f.vhost)
	rig.Check(f, ch.Qos(prefetch, 0, false))
	deliveries := rig.Must(ch.Consume(queue, "", false, false, false, false, nil))(f)
	go func() {
		for d := range deliveries {
			handle(d)
		}
	}()
	return ch
}

func ack(d amqp.Delivery) { _ = d.Ack(false) } // the channel closes with the test
func hang(amqp.Delivery)  {}

// publishEvery publishes a message at each interval until the test ends.
func (f *fixture) publishEvery(exchange, key string, every time.Duration) {
	ch := f.broker.Channel(f, f.vhost)
	go func() {
		for ch.Publish(exchange, key, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}) == nil {
			time.Sleep(every)
		}
	}()
}

func isAuditDigest(m fakeslack.Message) bool { return m.First.Contains("Audit for") }

func isNotice(m fakeslack.Message) bool { return m.First.Contains("Notice: ") }

func containsAll(content fakeslack.Content, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !content.Contains(word) })
}

// alerts returns a channel's messages, except the audit digest, the notices of restarts, and links to a thread.
func (f *fixture) alerts(channel string) []fakeslack.Message {
	return slices.DeleteFunc(f.slack.In(channel), func(m fakeslack.Message) bool {
		return isAuditDigest(m) || isNotice(m) || m.First.Contains("Open the thread")
	})
}

// awaitAlert waits for a message in the channel that has all the words, at first or in an edit.
func (f *fixture) awaitAlert(channel string, words ...string) (found fakeslack.Message) {
	f.Helper()
	rig.Eventually(f, fmt.Sprintf("%s has an alert with %q", channel, words), func() bool {
		for _, found = range f.alerts(channel) {
			for _, version := range append([]fakeslack.Content{found.First}, found.Edits...) {
				if containsAll(version, words) {
					return true
				}
			}
		}
		return false
	})
	return found
}

func (f *fixture) replied(to fakeslack.Message, word string) bool {
	return slices.ContainsFunc(f.slack.Replies(to), func(m fakeslack.Message) bool { return m.Contains(word) })
}

// ended reports whether the thread says that its incident has closed, with any ending.
func (f *fixture) ended(alert fakeslack.Message) bool {
	return f.replied(alert, ". Ended ") || f.replied(alert, " ended · ")
}

func (f *fixture) awaitReply(to fakeslack.Message, word string) {
	f.Helper()
	rig.Eventually(f, "the thread says "+word, func() bool { return f.replied(to, word) })
}

func (f *fixture) awaitFiring(rule string, labels ...string) {
	f.Helper()
	rig.Eventually(f, fmt.Sprintf("%s fires on %q", rule, labels), func() bool {
		return f.thumper.Metrics(f).Firing(rule, labels...)
	})
}

// awaitMetric waits until exactly one sample has the name and labels, and has that value.
func (f *fixture) awaitMetric(value float64, name string, labels ...string) {
	f.Helper()
	rig.Eventually(f, fmt.Sprintf("%s%q is %v", name, labels, value), func() bool {
		return f.thumper.Metrics(f).Is(value, name, labels...)
	})
}

func (f *fixture) expectAlerts(channel string, want int) {
	f.Helper()
	if got := f.alerts(channel); len(got) != want {
		f.Errorf("%s has %d alerts, want %d", channel, len(got), want)
		for _, m := range got {
			f.Log(m.Shown)
		}
	}
}
