package model

import "strings"

// Clients are the consumers and channels attached at one moment.
type Clients struct {
	Consumers []Consumer
	Channels  []Channel
	// AllConsumers means that Consumers is complete. The plugin, and a user without the monitoring tag, list only some.
	AllConsumers bool
	// Connections are indexed by the broker's name for them, such as "10.0.0.1:4000 -> 10.0.0.2:5672".
	Connections map[string]Connection
	// Blocked counts connections that the broker has blocked from publishing.
	Blocked Count
	// AMQP10Vhosts are those that have an AMQP 1.0 connection. It is nil if that is unknown.
	AMQP10Vhosts map[string]bool
	// AMQP10Connections has their names, also in vhosts that are not watched.
	AMQP10Connections []string
}

// Connection is what a client has said about itself. Any text can be "".
type Connection struct {
	// ClientName is the name that the client gave the connection, and Product that of its library.
	ClientName, Product, User string
	Blocked                   bool
}

// ConnectionOf removes the number from a channel's name, such as "a:1 -> b:2 (7)".
// It returns the name itself and false if that has another form.
func ConnectionOf(channel string) (connection string, ok bool) {
	if i := strings.LastIndex(channel, " ("); i >= 0 {
		return channel[:i], true
	}
	return channel, false
}

// ConnectionOrNone is the name of the channel's connection, or "".
func ConnectionOrNone(channel string) string {
	if connection, ok := ConnectionOf(channel); ok {
		return connection
	}
	return ""
}

// Consumer is one subscription.
type Consumer struct {
	Queue QueueID
	Tag   string
	// Channel is the channel's name, which starts with the connection's; "" is unknown.
	Channel     string
	AckRequired Maybe[bool]
	// Prefetch 0 is unlimited.
	Prefetch Count
	// Waiting means that another consumer is the single active one.
	Waiting bool
}

// UsesStreamProtocol reports whether the consumer has the tag that the broker gives to those of the stream protocol.
func (c *Consumer) UsesStreamProtocol() bool { return strings.HasPrefix(c.Tag, "stream.subid-") }

// Channel is one AMQP channel.
type Channel struct {
	Name      string
	Vhost     string
	User      string
	Confirm   Maybe[bool]
	Tx        bool
	Consumers Count
	Unacked   Count
	// GlobalPrefetch limits the channel's consumers together; 0 is unlimited.
	GlobalPrefetch int64
	Counters       Maybe[Counters]
	// Unroutable counts its dropped and returned publishes.
	Unroutable int64
	// Exchanges are those it publishes to, known only with rates_mode = detailed.
	Exchanges []string
}

// ConsumersOf counts the queue's consumers. Thumper's own consumers are not in the list. c may be nil.
func (c *Clients) ConsumersOf(queue QueueID) (n int64) {
	if c == nil {
		return 0
	}
	for i := range c.Consumers {
		if c.Consumers[i].Queue == queue {
			n++
		}
	}
	return n
}

// Product is the client name that Thumper gives to a broker, and by which it finds its own connections there.
const Product = "Thumper"
