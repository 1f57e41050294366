package truth

import (
	"maps"
	"strconv"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	nodeName = "rabbit@a"
	vhost    = "/"
)

var noArguments = &model.Settings{}

func (t seconds) duration() time.Duration { return time.Duration(t) * time.Second }

func (q *subject) id() model.QueueID { return model.QueueID{Vhost: vhost, Name: q.name} }

// snapshot is the answer to a sweep.
func (s *scenario) snapshot() *model.Snapshot {
	const gib = 1 << 30
	zero := model.Some[int64](0)
	// The collector measures the interval, so a new process knows only that it is at least as long as it has watched.
	statsInterval := min(s.statsInterval, s.now-s.thumper.started)
	logins := model.Logins{All: int64(s.now - s.brokerStarted)}
	closed := zero
	for _, q := range s.subjects {
		closed.Value += int64(q.statistics.counters.shown.channel.id)
		if q.uncountedConsumer {
			logins.AMQP10 += int64(q.channel.id + 1)
		}
	}
	snapshot := &model.Snapshot{
		Broker: model.Broker{
			Version: model.Version{Major: 4, Minor: 2}, ConnectionsOpened: zero, ChannelsClosed: closed,
			RatesOff: s.ratesOff, StatsInterval: statsInterval.duration(),
		},
		Vhosts: []model.Vhost{{Name: vhost, Dropped: zero, Returned: zero}},
		Nodes: []model.Node{{
			Name: nodeName, Running: model.Some(true), PartitionsKnown: true,
			Logins:      model.Some(logins),
			Uptime:      model.Some((s.now - s.brokerStarted).duration()),
			MemoryAlarm: model.Some(false), DiskAlarm: model.Some(false),
			MemoryUsed: model.Some[int64](gib), MemoryLimit: model.Some[int64](4 * gib),
			DiskFree: model.Some[int64](100 * gib), DiskLimit: model.Some[int64](2 * gib),
			DescriptorsUsed: model.Some[int64](100), DescriptorsLimit: model.Some[int64](1000),
		}},
	}
	for _, q := range s.subjects {
		declaration := model.Declaration{ID: q.id(), Type: model.Classic, Durable: true, Arguments: q.arguments}
		stats := q.statistics.report(s.ratesOff)
		if s.plugin && stats.Counters.Known {
			stats.Counters.Value = q.counters
		}
		if !q.transient {
			stats.Persistent = stats.Depth()
		}
		reductions := 1 + q.statistics.depths.shown.changes
		snapshot.Queues = append(snapshot.Queues, model.Queue{Declaration: declaration, Stats: stats, Reductions: reductions})
	}
	if s.plugin {
		snapshot.Plugin.InUse, snapshot.NodeTotals = true, maps.Clone(s.totals)
	}
	return snapshot
}

// topology is the answer to a topology pass. All queues use the default exchange.
func (s *scenario) topology() *model.Topology {
	clients := &model.Clients{Blocked: model.Some[int64](0), AMQP10Vhosts: map[string]bool{}}
	for _, q := range s.subjects {
		shown := &q.statistics.counters.shown
		if !shown.channel.subscribed {
			continue
		}
		consumer := model.Consumer{
			Queue: q.id(), AckRequired: model.Some(!shown.channel.autoAck), Prefetch: model.Some(shown.channel.prefetch),
		}
		if q.uncountedConsumer { // an AMQP 1.0 consumer has no channel
			clients.AMQP10Vhosts[vhost] = true
		} else {
			consumer.Channel = q.name + ":" + strconv.Itoa(shown.channel.id) + " -> broker:5672 (1)"
			clients.Channels = append(clients.Channels, model.Channel{
				Name: consumer.Channel, Vhost: vhost, Consumers: model.Some[int64](1), Unacked: model.Some(shown.unacked),
				Counters: model.Maybe[model.Counters]{Value: shown.channel.counters, Known: !s.ratesOff},
			})
		}
		clients.Consumers = append(clients.Consumers, consumer)
	}
	exchanges := []model.Exchange{{ID: model.ExchangeID{Vhost: vhost}, Type: "direct", Durable: true}}
	return &model.Topology{Exchanges: exchanges, Revision: 1, Clients: clients, LinksKnown: true}
}

// probes are the answers to passive declares, which are current.
func (s *scenario) probes() (probes []model.Probe) {
	for _, q := range s.subjects {
		probes = append(probes, model.Probe{Queue: q.id(), Ready: q.ready(), Consumers: q.consumers()})
	}
	return probes
}
