package collector

import (
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestBrokerWithRatesOffAndItsOwnStatisticsInterval(t *testing.T) {
	t.Parallel()
	const config = "management.rates_mode = none\ncollect_statistics_interval = 3000\n"
	broker := rig.NewBroker(t, rig.BrokerOptions{Config: config, RealStats: true})
	s := fixtureIn(t, broker, broker.Vhost(t))
	s.declare("orders", nil)
	s.bind("orders", "events", "")
	s.publish("orders", amqp091.Publishing{})
	w := run(t, s.cluster)
	snapshot := w.await(model.SweepSource, "the depth and the interval", func(o model.Observation) bool {
		return o.Snapshot != nil && queueIn(o.Snapshot, s.vhost, "orders").Stats.Ready.Is(1) &&
			o.Snapshot.Broker.StatsInterval.Round(time.Second) == 3*time.Second
	}).Snapshot
	equal(t, "rates off", snapshot.Broker.RatesOff, true)
	equal(t, "a queue's counters", snapshot.Queues[0].Stats.Counters.Known, false)
	equal(t, "a vhost's counters", snapshot.Vhosts[0].Dropped.Known, false)
	topology := w.await(model.TopologySource, "the channel", func(o model.Observation) bool {
		return o.Topology != nil && len(o.Topology.Clients.Channels) == 1 && o.Topology.Clients.Channels[0].Unacked.Known
	}).Topology
	equal(t, "a channel's counters", topology.Clients.Channels[0].Counters.Known, false)
	equal(t, "an exchange's counter", topology.Exchanges[0].PublishedIn.Known, false)
}

func TestGetsCountEveryKindOfGet(t *testing.T) {
	q := withQueue(t, `"messages_ready":0,"message_stats":{"get":1,"get_no_ack":2,"get_empty":4}`)
	equal(t, "gets", q.Stats.Counters.Value.Gets, 7)
}
