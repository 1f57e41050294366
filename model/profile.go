package model

import "slices"

// Role is what a queue is for.
type Role string

// The roles.
const (
	WorkRole       Role = "work"
	RetryRole      Role = "retry"
	DeadLetterRole Role = "dead-letter"
	StreamRole     Role = "stream"
)

// Profile is what the topology and the contracts say about one queue.
type Profile struct {
	Declaration
	Role Role
	// Contract is the one in force: a retry or dead-letter queue has its work
	// queue's unless a contract names it exactly.
	Contract *Contract
	// HasContract is false where Contract is the defaults.
	HasContract bool
	// NamedExactly means that Contract names the queue without a glob.
	NamedExactly bool
	// Tied are other contracts that match just as closely.
	Tied []*Contract
	// Subject is the work queue for a retry or dead-letter queue that only one
	// work queue feeds, and otherwise the queue itself.
	Subject Subject

	// Effective settings result from arguments, policy and operator policy. It
	// is never nil; queues may share one.
	Effective *Settings
	// AppliedPolicy and OperatorInForce are the policies that apply, if any.
	AppliedPolicy         *Policy
	AppliedOperatorPolicy *Policy
	// Resolved is false while the topology does not cover the queue yet, so its
	// role, settings and routes rest on its arguments and name alone.
	Resolved bool
	// UnresolvedReason says why a queue that the topology covers is still not Settled: its policy cannot be told.
	UnresolvedReason string
	// Unrouted marks a queue that only alternate exchanges lead to.
	Unrouted bool

	// Bindings lead to this queue.
	Bindings []Binding
	// DeadLetterRoute is where the broker sends what this queue gives up on.
	DeadLetterRoute Route
	// RetryQueues and DeadLetterQueues are those that a work queue's failures
	// reach, by the broker or by the application.
	RetryQueues      []QueueID
	DeadLetterQueues []QueueID
	// SourceQueues are the work queues whose failures reach this queue.
	SourceQueues []QueueID
	// WantsTap marks a dead-letter queue whose contract, or a feeder's, asks for a tap.
	WantsTap bool
	// NoTap says why a tap that a contract asks for would be unsafe.
	NoTap string
}

// Reach is how sure it is that a message arrives.
type Reach string

// The answers to "does it arrive?".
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
	// Queues are all that may get it.
	Queues []QueueID `json:"queues"`
	// Hops draw the way as a tree, depth first.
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
	// Broken says why messages are lost here, and Doubt why that cannot be decided.
	Broken        string `json:"broken,omitempty"`
	UnknownReason string `json:"doubt,omitempty"`
}

// Router follows publishes through a topology.
type Router interface {
	// Route follows a message with a known key, or with any key.
	Route(from ExchangeID, key Maybe[string]) Route
	// Exchange looks one up, with its alternate exchange as arguments and policies resolve it.
	Exchange(id ExchangeID) (exchange *Exchange, alternate Maybe[string])
}

// Inventory is every watched queue of one cluster, understood.
type Inventory struct {
	Cluster string
	Version Version
	// Profiles are sorted by ID. Skipped queues have none.
	Profiles []*Profile
	// Missing are the queues that a contract names without a glob, but which do not
	// exist. Their vhost is "" where the contract does not name exactly one.
	Missing []MissingQueue
	// Unmatched contracts fit no queue here; Shadowed ones fit some and lose each to another.
	Unmatched []*Contract
	Shadowed  []*Contract
	Defaults  *Contract
	Router    Router
}

// MissingQueue is a queue that ought to exist.
type MissingQueue struct {
	ID       QueueID
	Contract *Contract
}

// Profile finds a queue's profile, or nil.
func (e *Inventory) Profile(id QueueID) *Profile {
	i, ok := slices.BinarySearchFunc(e.Profiles, id, func(p *Profile, id QueueID) int { return p.ID.Compare(id) })
	if !ok {
		return nil
	}
	return e.Profiles[i]
}
