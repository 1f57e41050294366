package collector

import (
	"context"
	"slices"
	"strings"

	camqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	channelColumns = "columns=name,vhost,user,confirm,transactional,consumer_count,messages_unacknowledged,global_prefetch_count,message_stats,publishes"
	// A connection's statistics are most of its entry, and none is needed.
	connectionColumns = "columns=name,vhost,state,client_properties.product"
)

type named struct {
	Name  string `json:"name"`
	Vhost string `json:"vhost"`
}

type consumerEntry struct {
	Queue       named         `json:"queue"`
	Tag         field[string] `json:"consumer_tag"`
	Channel     field[named]  `json:"channel_details"`
	AckRequired field[bool]   `json:"ack_required"`
	Prefetch    count         `json:"prefetch_count"`
	Activity    field[string] `json:"activity_status"`
}

type channelEntry struct {
	Name           field[string]       `json:"name"`
	Vhost          field[string]       `json:"vhost"`
	User           field[string]       `json:"user"`
	Confirm        field[bool]         `json:"confirm"`
	Tx             field[bool]         `json:"transactional"`
	Consumers      count               `json:"consumer_count"`
	Unacked        count               `json:"messages_unacknowledged"`
	GlobalPrefetch count               `json:"global_prefetch_count"`
	Stats          field[messageStats] `json:"message_stats"`
	Publishes      field[[]struct {
		Exchange named `json:"exchange"`
	}] `json:"publishes"`
}

type connectionEntry struct {
	Name       field[string] `json:"name"`
	Vhost      field[string] `json:"vhost"`
	State      field[string] `json:"state"`
	Properties field[struct {
		Product string `json:"product"`
	}] `json:"client_properties"`
}

// clients reads who is attached, leaving out Thumper itself.
func (a *api) clients(ctx context.Context) (*model.Clients, error) {
	consumers, err := inScope(a, "consumers", func(req request) ([]model.Consumer, error) {
		req.bert = true
		return getList(ctx, a, req, a.consumer)
	})
	if err != nil {
		return nil, err
	}
	channels, err := getList(ctx, a, request{path: "channels", query: channelColumns, heavy: true}, a.channel)
	if err != nil {
		return nil, err
	}
	// Connections come last, so that they cover every channel that is still open.
	connections, err := getList(ctx, a, request{path: "connections", query: connectionColumns, heavy: true},
		func(e connectionEntry) (connectionEntry, error) { return e, nil })
	clients := &model.Clients{Blocked: model.Count{Known: err == nil && a.seesAllConnections(ctx)}}
	own := map[string]bool{}
	for _, connection := range connections {
		switch {
		case connection.Properties.value.Product == camqp.Product:
			own[connection.Name.value] = true
		case !a.watches(connection.Vhost.value):
		case connection.State.odd:
			clients.Blocked.Known = false
		case connection.State.value == "blocked": // "blocking" has not tried to publish.
			clients.Blocked.Value++
		}
	}
	if !clients.Blocked.Known {
		clients.Blocked.Value = 0
	}
	// A short thumper dlq command can close its connection between the listings.
	for i := range consumers {
		if isDLQTool(consumers[i]) && consumers[i].Channel != "" {
			own[connectionOf(consumers[i].Channel)] = true
		}
	}
	isOwn := func(c model.Consumer) bool { return isDLQTool(c) || own[connectionOf(c.Channel)] }
	clients.Consumers = slices.Clone(slices.DeleteFunc(consumers, isOwn))
	clients.Channels = slices.DeleteFunc(channels, func(c model.Channel) bool { return own[connectionOf(c.Name)] })
	return clients, nil
}

func isDLQTool(c model.Consumer) bool { return strings.HasPrefix(c.Tag, topology.DLQConsumerTag) }

// connectionOf cuts the number off a channel's name, "a:1 -> b:2 (7)".
func connectionOf(channel string) string {
	if i := strings.LastIndex(channel, " ("); i >= 0 {
		return channel[:i]
	}
	return channel
}

func (a *api) consumer(e consumerEntry) (model.Consumer, error) {
	consumer := model.Consumer{
		Queue: model.QueueID{Vhost: e.Queue.Vhost, Name: e.Queue.Name},
		Tag:   e.Tag.value, Channel: e.Channel.value.Name,
		AckRequired: maybe(e.AckRequired), Prefetch: e.Prefetch.Count, Waiting: e.Activity.value == "waiting",
	}
	switch {
	case e.Queue.Name == "" || e.Queue.Vhost == "":
		return consumer, lacks("a consumer", "queue")
	case !a.watches(e.Queue.Vhost) || isTap(e.Queue.Name):
		return consumer, errSkip
	}
	return consumer, nil
}

func (a *api) channel(e channelEntry) (model.Channel, error) {
	// A channel that is just closing can be listed with no name.
	if e.Name.value == "" || !a.watches(e.Vhost.value) {
		return model.Channel{}, errSkip
	}
	stats := &e.Stats.value
	channel := model.Channel{
		Name: e.Name.value, Vhost: e.Vhost.value, User: e.User.value, Confirm: maybe(e.Confirm), Tx: e.Tx.value,
		Consumers: e.Consumers.Count, Unacked: e.Unacked.Count, GlobalPrefetch: e.GlobalPrefetch.Value,
		Unroutable: stats.Dropped.Value + stats.Returned.Value,
	}
	if e.Stats.known || e.Unacked.Known && !e.Stats.odd {
		channel.Counters = stats.counters()
	}
	for _, published := range e.Publishes.value {
		channel.Exchanges = append(channel.Exchanges, published.Exchange.Name)
	}
	return channel, nil
}
