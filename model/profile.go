package model

// Profile is what the topology and the contracts say about one queue.
type Profile struct {
	Declaration
	Role       Role
	RoleReason RoleReason
	// Usage is what clients have done with it. UsageMatters means that more of that can change a role.
	Usage        Usage
	UsageMatters bool
	// Framework names the messaging framework that the queue belongs to, if that is known.
	Framework string
	Workers   Workers
	// FrameworkDLQs name the queues that the framework itself moves failures to.
	FrameworkDLQs []string
	// KeepsCopies marks a framework's audit queue, which has a copy of each processed message.
	KeepsCopies bool
	// Contract is the contract that applies. A retry or dead-letter queue has its
	// work queue's contract, unless another contract names it exactly.
	Contract *Contract
	// HasContract is false if Contract is the defaults.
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
	// AppliedPolicy and AppliedOperatorPolicy are the policies that apply, if any.
	AppliedPolicy         *Policy
	AppliedOperatorPolicy *Policy
	// PolicyTies are the pairs of different policies that match it with the highest priority.
	PolicyTies []PolicyTie
	// Resolved is false while the topology does not cover the queue yet, so its
	// role, settings and routes are based only on its arguments and name.
	Resolved bool
	// UnresolvedReason says why a queue that the topology covers is still not Resolved: its policy is unknown.
	UnresolvedReason string
	// Unrouted marks a queue that only alternate exchanges lead to.
	Unrouted bool

	// Bindings lead to this queue.
	Bindings []Binding
	// DeadLetterRoute is where the broker sends this queue's dead letters.
	DeadLetterRoute Route
	// Cycle is set if its dead letters come back to it through other queues, without a consumer's help.
	Cycle *Cycle
	// RetryQueues and DeadLetterQueues are those that a work queue's failures
	// reach, by the broker or by the application.
	RetryQueues      []QueueID
	DeadLetterQueues []QueueID
	// SourceQueues are the work queues whose failures reach this queue.
	SourceQueues []QueueID
	// StreamSources are the queues that dead-letter to this stream, whose role does not say that it takes dead letters.
	StreamSources []QueueID
	// WantsTap marks a dead-letter queue if its contract, or that of a source queue, asks for a tap.
	WantsTap bool
	// NoTapReason says why a tap that a contract asks for would be unsafe.
	NoTapReason string
}

// PolicyTie is two policies that match the same queues with the same priority.
type PolicyTie struct {
	First, Second *Policy
	Operator      bool
}

// Cycle is a path on which the broker returns a queue's dead letters to it.
type Cycle struct {
	// Through are the other queues on the path, in order.
	Through []*Profile
	// Copied means that a queue outside the cycle also gets the messages.
	Copied bool
	// Uncertain means that headers or a plugin decide whether messages take the path.
	Uncertain bool
}
