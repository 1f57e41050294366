package plugin

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

var clientsQuery = url.Values{"family": {
	"channel_metrics", "channel_queue_metrics", "channel_exchange_metrics", "queue_consumer_count",
}}

// Clients reads the channels of the snapshot's nodes, for a broker whose management API lists none. The plugin
// names a channel by its process, and shows a consumer only once that has been given a message.
func (c *Client) Clients(ctx context.Context, snapshot *model.Snapshot) (*model.Clients, error) {
	tables := map[string]*table{}
	for _, name := range Running(snapshot.Nodes) {
		tables[name] = newTable(c.cluster.Vhosts)
	}
	if err := c.scrapeAll(ctx, tables, clientsQuery, c.cluster.Timeout); err != nil {
		return nil, problem.From(err)
	}
	clients := new(model.Clients)
	// withoutChannel is how many more consumers the queues have than the channels.
	var withoutChannel int64
	for name, t := range tables {
		t.apply(nil)
		addChannels(clients, name, t, snapshot)
		for _, r := range t.rows {
			if r.channel == "" {
				withoutChannel += r.count(consumers).Value
			} else {
				withoutChannel -= r.count(consumers).Value
			}
		}
	}
	addOtherProtocols(clients, snapshot, withoutChannel)
	slices.SortFunc(clients.Channels, func(a, b model.Channel) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(clients.Consumers, func(a, b model.Consumer) int {
		return cmp.Or(a.Queue.Compare(b.Queue), strings.Compare(a.Channel, b.Channel))
	})
	return clients, nil
}

// channelRows are the rows of one channel: its own, and those for each queue and exchange that it has used.
type channelRows struct {
	own   *row
	parts []*row
}

func addChannels(clients *model.Clients, node string, t *table, snapshot *model.Snapshot) {
	channels := map[string]channelRows{}
	for _, r := range t.rows {
		rows := channels[r.channel]
		if r.id.Vhost == "" {
			rows.own = r
		} else if r.watched {
			rows.parts = append(rows.parts, r)
		}
		channels[r.channel] = rows
	}
	for process, rows := range channels {
		// A channel that has closed has no row of its own.
		if process != "" && rows.own != nil && len(rows.parts) > 0 {
			addChannel(clients, process+" on "+node, rows, snapshot)
		}
	}
}

func addChannel(clients *model.Clients, name string, rows channelRows, snapshot *model.Snapshot) {
	own := rows.own
	channel := model.Channel{
		Name: name, Vhost: rows.parts[0].id.Vhost, Consumers: own.count(consumers), Unacked: own.count(unacked),
		GlobalPrefetch: own.value(globalPrefetch),
	}
	var sum [counterFields]int64
	for _, r := range rows.parts {
		for f := range counterFields {
			sum[f] += r.value(f)
		}
		// The consumer of a queue that a thumper dlq command reads may be that command.
		_, beingRead := snapshot.Reads[r.id]
		ours := beingRead || strings.HasPrefix(r.id.Name, model.TapPrefix)
		if r.value(delivered)+r.value(autoAcked) > 0 && channel.Consumers.Value > 0 && !ours {
			clients.Consumers = append(clients.Consumers, model.Consumer{
				Queue: r.id, Channel: name, AckRequired: model.Some(r.value(autoAcked) == 0), Prefetch: own.count(prefetch),
			})
		}
	}
	channel.Counters, channel.Unroutable = model.Some(counters(&sum)), sum[dropped]+sum[returned]
	if sum[confirmed] > 0 { // without confirms, it may use transactions
		channel.Confirm = model.Some(true)
	}
	clients.Channels = append(clients.Channels, channel)
}

// addOtherProtocols gives a consumer without a channel to each queue that has consumers, but none that is listed.
// withoutChannel is how many there are in all. If the streams that have a lag explain
// them all, the consumers of the other queues have channels, and have had no message yet.
func addOtherProtocols(clients *model.Clients, snapshot *model.Snapshot, withoutChannel int64) {
	listed := map[model.QueueID]int64{}
	for _, consumer := range clients.Consumers {
		listed[consumer.Queue]++
	}
	for i := range snapshot.Queues {
		if q := &snapshot.Queues[i]; q.Stats.Lag.Known {
			withoutChannel -= max(q.Stats.Consumers.Value-listed[q.ID], 0)
		}
	}
	for i := range snapshot.Queues {
		q := &snapshot.Queues[i]
		_, beingRead := snapshot.Reads[q.ID]
		if q.Stats.Consumers.Value > 0 && listed[q.ID] == 0 && !beingRead && (withoutChannel > 0 || q.Stats.Lag.Known) {
			clients.Consumers = append(clients.Consumers, model.Consumer{Queue: q.ID})
		}
	}
}
