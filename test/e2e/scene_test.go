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

// scene is one vhost of a broker, a Slack workspace and, once it watches, a Thumper.
type scene struct {
	*testing.T
	broker  *rig.Broker
	vhost   string
	ch      *amqp.Channel
	slack   *fakeslack.Server
	thumper *rig.Service
}

func newScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	return sceneOn(t, rig.SharedBroker(t))
}

func sceneOn(t *testing.T, broker *rig.Broker) *scene {
	t.Helper()
	s := &scene{T: t, broker: broker, vhost: broker.Vhost(t), slack: fakeslack.New(t)}
	s.ch = broker.Channel(t, s.vhost)
	return s
}

// config has two owners and quick timers, and ends with rest.
func (s *scene) config(rest string) string {
	return fmt.Sprintf(`
interval: 500ms
topology_interval: 2s
clusters:
  - {name: prod, urls: %q, amqp: %q, username: guest, password: guest, vhosts: %q}
slack: {token: %q, api_url: %q}
owners:
  - {name: payments, slack: {channel: %q, mention: %s}}
  - {name: platform, slack: {channel: %q}}
default_owner: platform
defaults: {for: 2s, resolve_after: 2s}
`, s.broker.URL, s.broker.AMQP, s.vhost, s.slack.Token(), s.slack.APIURL(), payments, onCall, platform) + rest
}

// watch starts Thumper, and waits until it has seen the estate as it is now.
func (s *scene) watch(rest string) {
	s.Helper()
	s.thumper = rig.NewService(s.T, s.config(rest))
	s.thumper.AwaitSweeps(s.T, 2)
}

func (s *scene) declare(name string, arguments amqp.Table) {
	s.Helper()
	rig.Must(s.ch.QueueDeclare(name, true, false, false, false, arguments))(s)
}

// declareWithDLQ declares name, name.dlq, and the exchange "dlx" between them.
func (s *scene) declareWithDLQ(name, queueType string) {
	s.Helper()
	rig.Check(s, s.ch.ExchangeDeclare("dlx", "direct", true, false, false, false, nil))
	s.declare(name+".dlq", amqp.Table{"x-queue-type": queueType})
	rig.Check(s, s.ch.QueueBind(name+".dlq", name, "dlx", false, nil))
	s.declare(name, amqp.Table{"x-queue-type": queueType, "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": name})
}

func (s *scene) publish(queue string, n int) {
	s.Helper()
	for range n {
		rig.Check(s, s.ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte("a private body")}))
	}
}

// reject publishes a message with that ID and rejects it.
func (s *scene) reject(queue, id string) {
	s.Helper()
	rig.Check(s, s.ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: id}))
	rig.Eventually(s, "the message can be got", func() bool {
		d, got, err := s.ch.Get(queue, false)
		return err == nil && got && d.Reject(false) == nil
	})
}

// consume hands each delivery to handle, on a connection of its own.
func (s *scene) consume(queue string, prefetch int, handle func(amqp.Delivery)) *amqp.Channel {
	s.Helper()
	ch := s.broker.Channel(s, s.vhost)
	rig.Check(s, ch.Qos(prefetch, 0, false))
	deliveries := rig.Must(ch.Consume(queue, "", false, false, false, false, nil))(s)
	go func() {
		for d := range deliveries {
			handle(d)
		}
	}()
	return ch
}

func ack(d amqp.Delivery) { _ = d.Ack(false) } // the channel closes with the test
func hang(amqp.Delivery)  {}

// flow publishes a message at each interval until the test ends.
func (s *scene) flow(exchange, key string, every time.Duration) {
	ch := s.broker.Channel(s, s.vhost)
	go func() {
		for ch.Publish(exchange, key, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}) == nil {
			time.Sleep(every)
		}
	}()
}

// alerts are a channel's messages, but for the audit digest.
func (s *scene) alerts(channel string) []fakeslack.Message {
	return slices.DeleteFunc(s.slack.In(channel), func(m fakeslack.Message) bool { return m.First.Contains("Audit for") })
}

// awaitAlert waits for a message in the channel that has all the words, at first or in an edit.
func (s *scene) awaitAlert(channel string, words ...string) (found fakeslack.Message) {
	s.Helper()
	rig.Eventually(s, fmt.Sprintf("%s has an alert with %q", channel, words), func() bool {
		for _, found = range s.alerts(channel) {
			for _, version := range append([]fakeslack.Content{found.First}, found.Edits...) {
				if !slices.ContainsFunc(words, func(word string) bool { return !version.Contains(word) }) {
					return true
				}
			}
		}
		return false
	})
	return found
}

func (s *scene) replied(to fakeslack.Message, word string) bool {
	return slices.ContainsFunc(s.slack.Replies(to), func(m fakeslack.Message) bool { return m.Contains(word) })
}

func (s *scene) awaitReply(to fakeslack.Message, word string) {
	s.Helper()
	rig.Eventually(s, "the thread says "+word, func() bool { return s.replied(to, word) })
}

func (s *scene) awaitFiring(rule string, labels ...string) {
	s.Helper()
	rig.Eventually(s, fmt.Sprintf("%s fires on %q", rule, labels), func() bool { return s.thumper.Metrics(s).Firing(rule, labels...) })
}

func (s *scene) expectAlerts(channel string, want int) {
	s.Helper()
	if got := s.alerts(channel); len(got) != want {
		s.Errorf("%s has %d alerts, want %d", channel, len(got), want)
		for _, m := range got {
			s.Log(m.Shown)
		}
	}
}
