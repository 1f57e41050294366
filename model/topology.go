package model

// Topology is the part of a cluster that changes slowly: exchanges, bindings, policies, clients and links.
type Topology struct {
	Exchanges []Exchange
	// Bindings do not include the implicit bindings of the default exchange.
	Bindings         []Binding
	Policies         []Policy
	OperatorPolicies []Policy
	// Seen holds the queues whose bindings are listed. The bindings of a queue
	// that was declared later are unknown. A nil Seen means every queue.
	Seen map[QueueID]struct{}
	// Revision is equal for two topologies if the fields above route messages the same way. 0 means unknown.
	Revision uint64
	// Clients is nil if they cannot be seen: with statistics off, and in a definitions file.
	Clients *Clients
	// Links are shovels and federation links; none if the plugins are off.
	Links      []Link
	LinksKnown bool
	// ClientsProblem and LinksProblem say why a listing failed. They are nil if a setting or a plugin turns it off.
	ClientsProblem, LinksProblem *Problem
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
	// PublishedOut counts the copies of those that reached a queue.
	PublishedOut int64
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
	// Reason is the broker's text, with credentials removed.
	Reason string
}
