package management

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	channelColumns = "columns=name,vhost,user,confirm,transactional,consumer_count,messages_unacknowledged," +
		"global_prefetch_count,message_stats,publishes"
	// A connection's statistics are most of its entry, and none of them is needed.
	connectionColumns = "columns=name,vhost,user,state,protocol,container_id,client_properties.product," +
		"client_properties.connection_name,client_properties.client_id"
)

// objectID names an object in a vhost, such as a channel or a policy.
type objectID struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

type consumerEntry struct {
	Queue       model.QueueID     `json:"queue"`
	Tag         string            `json:"consumer_tag"`
	Channel     objectID          `json:"channel_details"`
	AckRequired model.Maybe[bool] `json:"ack_required"`
	Prefetch    model.Count       `json:"prefetch_count"`
	Activity    string            `json:"activity_status"`
}

type channelEntry struct {
	objectID
	User           string            `json:"user"`
	Confirm        model.Maybe[bool] `json:"confirm"`
	Tx             bool              `json:"transactional"`
	Consumers      model.Count       `json:"consumer_count"`
	Unacked        model.Count       `json:"messages_unacknowledged"`
	GlobalPrefetch model.Count       `json:"global_prefetch_count"`
	Stats          messageStats      `json:"message_stats"`
	Publishes      []struct {
		Exchange objectID `json:"exchange"`
	} `json:"publishes"`
}

type connectionEntry struct {
	objectID
	// State is missing while the connection starts.
	State    jsontext.Value      `json:"state"`
	Protocol jsontext.Value      `json:"protocol"`
	User     model.Maybe[string] `json:"user"`
	// An AMQP 1.0 client names itself with ContainerID, and an MQTT client with ClientID.
	ContainerID model.Maybe[string] `json:"container_id"`
	Properties  struct {
		Product  model.Maybe[string] `json:"product"`
		Name     model.Maybe[string] `json:"connection_name"`
		ClientID model.Maybe[string] `json:"client_id"`
	} `json:"client_properties"`
}

// maxClientTextBytes limits each text that a client has chosen.
const maxClientTextBytes = 80

func (e *connectionEntry) connection() model.Connection {
	// Some clients name a connection after its URL, which can hold a password.
	clean := func(text string) string { return display.Clip(problem.Quote(text), maxClientTextBytes) }
	p := &e.Properties
	return model.Connection{
		ClientName: clean(cmp.Or(p.Name.Value, p.ClientID.Value, e.ContainerID.Value)),
		Product:    clean(p.Product.Value), User: clean(e.User.Value),
		Blocked: string(e.State) == `"blocked"`, // A connection that is "blocking" has not tried to publish.
	}
}

// Clients reads the consumers, channels and connections, and leaves out Thumper's own.
// If only the connections cannot be read, it returns the rest together with the error.
func (c *Client) Clients(ctx context.Context, overview Overview) (*model.Clients, error) {
	consumers, err := getWatched(ctx, c, request{path: "consumers", bert: true}, listOf(c.consumer))
	if err != nil {
		return nil, err
	}
	channels, err := get(ctx, c, request{path: "channels", query: channelColumns, expensive: true}, listOf(c.channel))
	if err != nil {
		return nil, err
	}
	// Connections come last, so that they cover every channel that is still open.
	clients := new(model.Clients)
	own, err := c.connections(ctx, clients)
	// A short thumper dlq command can close its connection between the listings.
	for _, consumer := range consumers {
		if isDLQCommand(consumer) && consumer.Channel != "" {
			own[connectionOf(consumer.Channel)] = true
		}
	}
	isOwn := func(c model.Consumer) bool { return isDLQCommand(c) || own[connectionOf(c.Channel)] }
	consumers = slices.Clone(slices.DeleteFunc(consumers, isOwn))
	channels = slices.DeleteFunc(channels, func(c model.Channel) bool { return own[connectionOf(c.Name)] })
	if overview.RatesOff {
		for i := range channels {
			channels[i].Counters = model.Maybe[model.Counters]{}
		}
	}
	clients.Consumers, clients.Channels = consumers, channels
	return clients, err
}

// connections returns the names of Thumper's own connections, and adds to clients what the others show.
func (c *Client) connections(ctx context.Context, clients *model.Clients) (own map[string]bool, _ error) {
	req := request{path: "connections", query: connectionColumns, expensive: true}
	entries, err := get(ctx, c, req, listOf(func(e connectionEntry) (connectionEntry, error) { return e, nil }))
	own, blocked := map[string]bool{}, &clients.Blocked
	if err == nil {
		blocked.Known, err = c.seesAllConnections(ctx)
	}
	if blocked.Known {
		clients.AllConsumers, clients.AMQP10Vhosts = true, map[string]bool{}
	}
	clients.Connections = make(map[string]model.Connection, len(entries))
	for _, e := range entries {
		isOwn := e.Properties.Product.Is(model.Product)
		if !isOwn && c.watches(e.Vhost) {
			clients.Connections[e.Name] = e.connection()
		}
		if clients.AMQP10Vhosts != nil && strings.Contains(string(e.Protocol), "AMQP 1") {
			clients.AMQP10Vhosts[e.Vhost], clients.AMQP10Connections = true, append(clients.AMQP10Connections, e.Name)
		}
		switch {
		case isOwn:
			own[e.Name] = true
		case !c.watches(e.Vhost) || e.State == nil:
		case e.State.Kind() != '"':
			*blocked = model.Count{}
		case blocked.Known && clients.Connections[e.Name].Blocked:
			blocked.Value++
		}
	}
	return own, err
}

// seesAllConnections reports whether the user's tags let it see other users' connections.
func (c *Client) seesAllConnections(ctx context.Context) (bool, error) {
	var user *rabbithole.WhoamiInfo
	err := c.send(ctx, request{}, func(call *call) (err error) {
		user, err = call.rabbitHole().Whoami()
		return err
	})
	if err != nil {
		return false, err
	}
	return slices.Contains(user.Tags, "monitoring") || slices.Contains(user.Tags, "administrator"), nil
}

func isDLQCommand(c model.Consumer) bool { return strings.HasPrefix(c.Tag, topology.DLQConsumerTag) }

func connectionOf(channel string) string {
	connection, _ := model.ConnectionOf(channel)
	return connection
}

func (c *Client) consumer(e consumerEntry) (model.Consumer, error) {
	switch {
	case e.Queue.Name == "" || e.Queue.Vhost == "":
		return model.Consumer{}, missing("a consumer", "queue")
	case !c.watches(e.Queue.Vhost) || isTap(e.Queue.Name):
		return model.Consumer{}, errSkip
	}
	return model.Consumer{
		Queue: e.Queue, Tag: e.Tag, Channel: e.Channel.Name,
		AckRequired: e.AckRequired, Prefetch: e.Prefetch, Waiting: e.Activity == "waiting",
	}, nil
}

func (c *Client) channel(e channelEntry) (model.Channel, error) {
	// A channel that is closing can be listed with no name.
	if e.Name == "" || !c.watches(e.Vhost) {
		return model.Channel{}, errSkip
	}
	channel := model.Channel{
		Name: e.Name, Vhost: e.Vhost, User: e.User, Confirm: e.Confirm, Tx: e.Tx,
		Consumers: e.Consumers, Unacked: e.Unacked, GlobalPrefetch: e.GlobalPrefetch.Value,
		Unroutable: e.Stats.dropped + e.Stats.returned,
	}
	if e.Stats.present || e.Unacked.Known {
		channel.Counters = e.Stats.counters()
	}
	for _, published := range e.Publishes {
		channel.Exchanges = append(channel.Exchanges, published.Exchange.Name)
	}
	return channel, nil
}
