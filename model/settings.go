package model

import (
	"encoding/json"
	"math"
)

// Table is an argument table or a policy definition, with its values left as
// the broker sent them, so that they can be written back unchanged.
type Table map[string]json.RawMessage

// Text returns the string under key.
func (t Table) Text(key string) Maybe[string] { return tableValue[string](t, key) }

// Number returns the number under key, as a whole number.
func (t Table) Number(key string) Count {
	n := tableValue[float64](t, key)
	return Count{Value: int64(max(min(n.Value, math.MaxInt64/2), math.MinInt64/2)), Known: n.Known}
}

// Bool returns the boolean under key.
func (t Table) Bool(key string) Maybe[bool] { return tableValue[bool](t, key) }

func tableValue[T comparable](t Table, key string) (value Maybe[T]) {
	if raw, ok := t[key]; ok {
		_ = value.UnmarshalJSON(raw) // it never fails: a value of the wrong type is absent
	}
	return value
}

// Settings are what arguments and policies can say about a queue's messages.
type Settings struct {
	// DeadLetterExchange can be "", the default exchange.
	DeadLetterExchange   Maybe[string] `json:"dead_letter_exchange"`
	DeadLetterRoutingKey Maybe[string] `json:"dead_letter_routing_key"`
	// DeadLetterStrategy is "", "at-most-once" or "at-least-once".
	DeadLetterStrategy string `json:"dead_letter_strategy,omitempty"`
	// MessageTTL and Expires are in milliseconds.
	MessageTTL     Count `json:"message_ttl_ms"`
	Expires        Count `json:"expires_ms"`
	MaxLength      Count `json:"max_length"`
	MaxLengthBytes Count `json:"max_length_bytes"`
	// MaxAge is how long a stream keeps a message, as in "7D"; "" means no limit.
	MaxAge string `json:"max_age,omitempty"`
	// DeliveryLimit is as written in arguments and policies, -1 included. In
	// effective settings it is absent if there is no limit, and holds the
	// broker's default if there is one.
	DeliveryLimit Count `json:"delivery_limit"`
	// Overflow is "", "drop-head", "reject-publish" or "reject-publish-dlx".
	Overflow             string `json:"overflow,omitempty"`
	SingleActiveConsumer bool   `json:"single_active_consumer,omitempty"`
	MaxPriority          Count  `json:"max_priority"`
	// DelayedRetry is "all", "failed" or "returned": the requeued messages that a quorum queue delays, from
	// RabbitMQ 4.3. Arguments and policies can also say "disabled", which is "" in effective settings.
	DelayedRetry string `json:"delayed_retry,omitempty"`
	// MasterLocator means that the deprecated queue-master-locator is set. Effective settings leave it out.
	MasterLocator bool `json:"-"`
	// InitialReplicas is a quorum queue's or stream's requested size.
	InitialReplicas Count `json:"initial_replicas"`
}
