package management

import (
	"cmp"
	"context"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

// errLavinMQ refuses a broker whose API looks like RabbitMQ's, but cuts long lists and omits numbers without an error.
var errLavinMQ = problem.New("Use the address of a RabbitMQ broker, or monitor LavinMQ with its own Prometheus metrics",
	"the broker is LavinMQ, which Thumper does not support: its API leaves out data that the rules need")

// Overview is what /api/overview says about the whole cluster.
type Overview struct {
	model.Broker
	// hasCounters means that the broker is known to keep counters, so that a missing counter is 0.
	hasCounters bool
	// Queues counts those of all vhosts. Objects also counts their exchanges, consumers, channels and connections.
	Queues, Objects int
	// ClusterName is the broker's own name for the cluster, and Node is the node that answered.
	ClusterName, Node string
	// listeners are missing with statistics off.
	listeners []Listener
}

type overviewReply struct {
	Version           string            `json:"rabbitmq_version"`
	ManagementVersion string            `json:"management_version"`
	LavinMQVersion    string            `json:"lavinmq_version"`
	StatsOff          model.Maybe[bool] `json:"disable_stats"`
	RatesMode         string            `json:"rates_mode"`
	Totals            struct {
		Connections model.Count `json:"connections"`
		Queues      model.Count `json:"queues"`
		Exchanges   model.Count `json:"exchanges"`
		Consumers   model.Count `json:"consumers"`
		Channels    model.Count `json:"channels"`
	} `json:"object_totals"`
	ClusterName string     `json:"cluster_name"`
	Node        string     `json:"node"`
	Listeners   []Listener `json:"listeners"`
	Churn       struct {
		Opened         model.Count `json:"connection_created"`
		ChannelsClosed model.Count `json:"channel_closed"`
	} `json:"churn_rates"`
}

// Overview reads the broker's version and totals.
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	reply, err := get(ctx, c, request{path: "overview"}, decodeObject[overviewReply])
	if reply.LavinMQVersion != "" {
		return Overview{}, errLavinMQ
	}
	version, _ := model.ParseVersion(reply.Version)
	managementVersion, _ := model.ParseVersion(reply.ManagementVersion)
	broker := model.Broker{
		Version: cmp.Or(version, managementVersion), StatsOff: reply.StatsOff.Value, RatesOff: reply.RatesMode == "none",
		Connections: reply.Totals.Connections, ConnectionsOpened: reply.Churn.Opened,
		ChannelsClosed: reply.Churn.ChannelsClosed,
	}
	t := reply.Totals
	objects := t.Queues.Value + t.Exchanges.Value + t.Consumers.Value + t.Channels.Value + t.Connections.Value
	return Overview{
		Broker: broker, hasCounters: reply.StatsOff.Is(false) && !broker.RatesOff,
		Queues: int(min(t.Queues.Value, maxEntries)), Objects: int(min(objects, maxEntries)),
		ClusterName: reply.ClusterName, Node: reply.Node, listeners: reply.Listeners,
	}, err
}
