package model

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"slices"
)

// Rule identifies a rule. It is stored and shown by name, never by number.
type Rule uint8

// The rules. NotDurable and all after it are audit rules.
const (
	Backlog Rule = iota
	Unacked
	Wait
	NoConsumers
	Stalled
	FallingBehind
	StreamLag
	DeadLetters
	MessagesLost
	RedeliveryLoop
	RetryStorm
	QueueFull
	QueueMissing
	BindingLost
	QueueDown
	LinkDown
	SilentPublisher
	Unroutable
	ConfirmLatency
	PublishFailures
	ConsumerErrors
	Retries
	MemoryAlarm
	DiskAlarm
	Headroom
	NodeDown
	Restarted
	Partition
	BlockedConnections
	ConnectionChurn
	Blind
	BadConfig

	NotDurable
	TransientMessages
	NotReplicated
	AutoAck
	EarlyAck
	NoConfirms
	UnlimitedPrefetch
	NoDeadLetterPath
	DLQCanDrop
	QueueCanExpire
	DeliveryLimitDrops
	RetryCycle
	Unowned
	ContractTie
	RoleUnclear
	LimitIgnored
	DeprecatedFeature
	PolicyTied
	ImportFails

	// RuleCount is the number of rules. A RuleSet holds at most 64.
	RuleCount = iota
)

var ruleNames = [RuleCount]string{
	Backlog:            "backlog",
	Unacked:            "unacked",
	Wait:               "wait",
	NoConsumers:        "no-consumers",
	Stalled:            "stalled",
	FallingBehind:      "falling-behind",
	StreamLag:          "stream-lag",
	DeadLetters:        "dead-letters",
	MessagesLost:       "messages-lost",
	RedeliveryLoop:     "redelivery-loop",
	RetryStorm:         "retry-storm",
	QueueFull:          "queue-full",
	QueueMissing:       "queue-missing",
	BindingLost:        "binding-lost",
	QueueDown:          "queue-down",
	LinkDown:           "link-down",
	SilentPublisher:    "silent-publisher",
	Unroutable:         "unroutable",
	ConfirmLatency:     "confirm-latency",
	PublishFailures:    "publish-failures",
	ConsumerErrors:     "consumer-errors",
	Retries:            "retries",
	MemoryAlarm:        "memory-alarm",
	DiskAlarm:          "disk-alarm",
	Headroom:           "headroom",
	NodeDown:           "node-down",
	Restarted:          "restarted",
	Partition:          "partition",
	BlockedConnections: "blocked-connections",
	ConnectionChurn:    "connection-churn",
	Blind:              "blind",
	BadConfig:          "bad-config",
	NotDurable:         "not-durable",
	TransientMessages:  "transient-messages",
	NotReplicated:      "not-replicated",
	AutoAck:            "auto-ack",
	EarlyAck:           "early-ack",
	NoConfirms:         "no-confirms",
	UnlimitedPrefetch:  "unlimited-prefetch",
	NoDeadLetterPath:   "no-dead-letter-path",
	DLQCanDrop:         "dlq-can-drop",
	QueueCanExpire:     "queue-can-expire",
	DeliveryLimitDrops: "delivery-limit-drops",
	RetryCycle:         "retry-cycle",
	Unowned:            "unowned",
	ContractTie:        "contract-tie",
	RoleUnclear:        "role-unclear",
	LimitIgnored:       "limit-ignored",
	DeprecatedFeature:  "deprecated-feature",
	PolicyTied:         "policy-tie",
	ImportFails:        "import-fails",
}

func (r Rule) String() string { return ruleNames[r] }

// ParseRule finds a rule by name.
func ParseRule(name string) (Rule, bool) {
	i := slices.Index(ruleNames[:], name)
	return Rule(max(i, 0)), i >= 0
}

// MarshalText writes the rule's name.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// ErrUnknownRule is the error for a name that no rule has.
var ErrUnknownRule = errors.New("unknown rule")

// UnmarshalText reads a rule's name.
func (r *Rule) UnmarshalText(text []byte) error {
	rule, ok := ParseRule(string(text))
	if !ok {
		return fmt.Errorf("%w %q", ErrUnknownRule, text)
	}
	*r = rule
	return nil
}

// RuleSet is a set of rules.
type RuleSet uint64

// Sets of rules.
const (
	AllRules    RuleSet = 1<<RuleCount - 1
	AuditRules          = AllRules &^ (1<<NotDurable - 1)
	ClientRules RuleSet = 1<<ConfirmLatency | 1<<PublishFailures | 1<<ConsumerErrors | 1<<Retries | 1<<EarlyAck
)

// Rules makes a set.
func Rules(rules ...Rule) (set RuleSet) {
	for _, r := range rules {
		set |= 1 << r
	}
	return set
}

// Has reports whether r is in the set.
func (s RuleSet) Has(r Rule) bool { return s&(1<<r) != 0 }

// All yields the set's rules in order.
func (s RuleSet) All() iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		for rest := s; rest != 0 && yield(Rule(bits.TrailingZeros64(uint64(rest)))); {
			rest &= rest - 1
		}
	}
}

// Names lists the set's rules in order. The result is never nil, because JSON would write that as null.
func (s RuleSet) Names() []string {
	names := []string{}
	for rule := range s.All() {
		names = append(names, rule.String())
	}
	return names
}
