package hooks_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/hooks"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// app is an instrumented application whose connections can be cut. The exchange
// "events" routes "work" to a queue, "full" to one that refuses everything, and nothing else.
type app struct {
	t        *testing.T
	broker   *rig.Broker
	vhost    string
	proxy    *rig.Proxy
	admin    *amqp.Channel
	registry *prometheus.Registry
	hooks    *hooks.Hooks
}

func newApp(t *testing.T) *app {
	a := &app{t: t, broker: rig.SharedBroker(t), registry: prometheus.NewPedanticRegistry()}
	a.vhost, a.proxy, a.hooks = a.broker.Vhost(t), rig.NewProxy(t, a.broker.AMQPAddress), hooks.New(a.registry)
	a.admin = a.broker.Channel(t, a.vhost)
	rig.Check(t, a.admin.ExchangeDeclare("events", "direct", true, false, false, false, nil))
	a.declare("work", nil)
	a.declare("full", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	return a
}

func (a *app) declare(queue string, args amqp.Table) {
	rig.Must(a.admin.QueueDeclare(queue, true, false, false, false, args))(a.t)
	rig.Check(a.t, a.admin.QueueBind(queue, queue, "events", false, nil))
}

func (a *app) depth(queue string) int {
	return rig.Must(a.admin.QueueDeclarePassive(queue, true, false, false, false, nil))(a.t).Messages
}

func (a *app) dial(config amqp.Config) *amqp.Connection {
	conn := rig.Must(amqp.DialConfig("amqp://guest:guest@"+a.proxy.Address+"/"+a.vhost, config))(a.t)
	a.t.Cleanup(func() { conn.Close() })
	return conn
}

func (a *app) channel(conn *amqp.Connection) *hooks.Channel {
	return rig.Must(a.hooks.Channel(conn))(a.t)
}

func (a *app) confirming(conn *amqp.Connection) *hooks.Channel {
	ch := a.channel(conn)
	rig.Check(a.t, ch.Confirm(false))
	return ch
}

type counts map[string]int

// read returns a metric's series above zero, keyed by the values of some labels; for a histogram, its count.
func (a *app) read(name string, labels ...string) counts {
	found := counts{}
	for _, family := range rig.Must(a.registry.Gather())(a.t) {
		if family.GetName() != "thumper_client_"+name {
			continue
		}
		for _, m := range family.Metric {
			var key []string
			for _, label := range labels {
				i := slices.IndexFunc(m.Label, func(l *dto.LabelPair) bool { return l.GetName() == label })
				key = append(key, m.Label[i].GetValue())
			}
			n := int(m.GetCounter().GetValue()+m.GetGauge().GetValue()) + int(m.GetHistogram().GetSampleCount())
			if n > 0 {
				found[strings.Join(key, " ")] += n
			}
		}
	}
	return found
}

// await waits, because the hooks receive a confirm or a close at the same time as the application.
func (a *app) await(want counts, name string, labels ...string) {
	a.t.Helper()
	rig.EventuallyNoError(a.t, func() error {
		if got := a.read(name, labels...); !maps.Equal(got, want) {
			return fmt.Errorf("%s by %v is %v, want %v", name, labels, got, want)
		}
		return nil
	})
}
