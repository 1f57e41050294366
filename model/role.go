package model

// Role is what a queue is for.
type Role string

// The roles.
const (
	WorkRole       Role = "work"
	RetryRole      Role = "retry"
	DeadLetterRole Role = "dead-letter"
	StreamRole     Role = "stream"
)

// RoleReason says why a queue has its role. Other is the queue that the evidence is about, if there is one.
type RoleReason struct {
	Evidence RoleEvidence
	Other    string
}

// RoleEvidence is what has decided a role.
type RoleEvidence uint8

// The kinds of evidence.
const (
	NoOtherRole RoleEvidence = iota
	StatedInContract
	IsStream
	NamedAsDLQ
	FrameworkConvention
	// ReturnsTo and GetsDelayedFrom are the two ends of a retry queue's route.
	ReturnsTo
	GetsDelayedFrom
	// DelaysFor and CompletesWorkFrom are the same, where the traffic has shown it.
	DelaysFor
	CompletesWorkFrom
	HasOwnConsumers
	GetsFailuresOf
	RelaysFailuresOf
	NameAlone
	// With these three, the evidence fits two roles. The queue has the one that raises no alert on normal traffic.
	MayDelayFor
	MayGetFailuresOf
	MayBeFailureQueue
)

// Split reports whether the evidence also fits another role.
func (r RoleReason) Split() bool { return r.Evidence >= MayDelayFor }

// Usage is what clients have been seen to do with a queue. Nothing is ever removed from it, so a role cannot flap.
type Usage uint8

// The parts of a Usage.
const (
	// Published means that a client has published to the queue.
	Published Usage = 1 << iota
	// Consumed means that it has had any consumer. Subscribed means one that stays, unlike a tool that moves messages.
	Consumed
	Subscribed
	// GetsFailures means that a queue which has been consumed dead-letters to it.
	GetsFailures
	// MostlyPublished means that clients have published most of its messages, and more than a test would.
	MostlyPublished
)

const minMostlyPublished = 10

// Has reports whether u includes all of parts.
func (u Usage) Has(parts Usage) bool { return u&parts == parts }

// Usage is what one sweep shows. It takes each consumer for one that stays.
func (s *QueueStats) Usage() (u Usage) {
	if s.Counters.Value.Published > 0 {
		u |= Published
	}
	if c := &s.Counters.Value; c.Published >= minMostlyPublished && 2*c.Published > c.Completed()+s.Depth().Value {
		u |= MostlyPublished
	}
	if s.Counters.Value.Completed() > 0 {
		u |= Consumed
	}
	if s.Consumers.Value > 0 {
		u |= Consumed | Subscribed
	}
	return u
}
