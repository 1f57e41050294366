package model

// Topology is what changes slowly: how a cluster is wired, and who is attached.
type Topology struct {
	Exchanges []Exchange
	// Bindings leave out the default exchange's implicit ones.
	Bindings         []Binding
	Policies         []Policy
	OperatorPolicies []Policy
	// Seen holds the queues whose bindings are listed. What concerns a queue
	// declared since is unknown. A nil Seen means every queue.
	Seen map[QueueID]struct{}
	// Revision is shared by topologies whose wiring, which is all of the above, routes alike. 0 says nothing.
	Revision uint64
	// Clients is nil where they cannot be seen: with statistics off, and in a definitions file.
	Clients *Clients
	// Links are shovels and federation links; none if the plugins are off.
	Links      []Link
	LinksKnown bool
}

// Covers reports whether the queue's bindings are listed.
func (t *Topology) Covers(id QueueID) bool {
	_, ok := t.Seen[id]
	return ok || t.Seen == nil
}

// ExchangeID names an exchange within a cluster.
type ExchangeID struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

// Exchange is an exchange as declared.
type Exchange struct {
	ID         ExchangeID
	Type       string
	Durable    bool
	AutoDelete bool
	Internal   bool
	Arguments  Table
	// PublishedIn counts clients' publishes; dead letters do not count.
	PublishedIn Count
}

// Binding leads from an exchange to a queue or another exchange.
type Binding struct {
	Vhost       string
	Source      string
	Destination string
	ToExchange  bool
	RoutingKey  string
	Arguments   Table
}

// Policy is a policy or an operator policy.
type Policy struct {
	Vhost      string
	Name       string
	Pattern    string
	ApplyTo    string
	Priority   int
	Definition Table
}

// Clients are the consumers and channels attached at one moment.
type Clients struct {
	Consumers []Consumer
	Channels  []Channel
	// Blocked counts connections whose publishes the broker is holding back.
	Blocked Count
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

// Link is a shovel or a federation link.
type Link struct {
	// Kind is "shovel" or "federation".
	Kind  string
	Vhost string
	Name  string
	// Queue is the local queue that it serves, if it names one.
	Queue   string
	State   string
	Running Maybe[bool]
	// Reason is the broker's, with credentials removed.
	Reason string
}
