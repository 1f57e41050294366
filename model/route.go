package model

// Reach says whether a message on a route arrives in a queue.
type Reach string

// The values of Reach.
const (
	// ReachUnset means that the queue has no dead-letter exchange.
	ReachUnset    Reach = "unset"
	ReachAlways   Reach = "always"
	ReachSomeKeys Reach = "for some keys"
	ReachNever    Reach = "never"
	ReachUnknown  Reach = "unknown"
)

// Route is where a message goes from an exchange.
type Route struct {
	Reach Reach `json:"reach"`
	// Queues are all queues that may receive the message.
	Queues []QueueID `json:"queues"`
	// Hops are the route as a tree, in depth-first order.
	Hops []Hop `json:"hops"`
}

// Hop is an exchange or a queue on a route.
type Hop struct {
	// Depth is 0 for the first exchange.
	Depth   int    `json:"depth"`
	Name    string `json:"name"`
	IsQueue bool   `json:"is_queue"`
	// Type is the exchange's type.
	Type string `json:"type,omitempty"`
	// Via says how a message gets here: a binding key, or "alternate exchange".
	Via string `json:"via,omitempty"`
	// Broken says why messages are lost here. UnknownReason says why that cannot be decided.
	Broken        string `json:"broken,omitempty"`
	UnknownReason string `json:"doubt,omitempty"`
}

// Router follows publishes through a topology.
type Router interface {
	// Route follows a message with a known key, or with any key.
	Route(from ExchangeID, key Maybe[string]) Route
	// Exchange finds an exchange, and the alternate exchange that its arguments and policies give it.
	Exchange(id ExchangeID) (exchange *Exchange, alternate Maybe[string])
}
