package model

// Clients are the consumers and channels attached at one moment.
type Clients struct {
	Consumers []Consumer
	Channels  []Channel
	// Blocked counts connections that the broker has blocked from publishing.
	Blocked Count
	// AMQP10Vhosts are those that have an AMQP 1.0 connection. It is nil if that is unknown.
	AMQP10Vhosts map[string]bool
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
