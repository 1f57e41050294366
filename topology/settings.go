package topology

import (
	"cmp"
	"time"

	"github.com/thumper/thumper/model"
)

// DefaultDeliveryLimit is what RabbitMQ 4 gives a quorum queue that sets none.
const DefaultDeliveryLimit = 20

// AtLeastOnce is the dead-letter strategy under which a quorum queue keeps a dead letter until it is delivered.
const AtLeastOnce = "at-least-once"

var noSettings = &model.Settings{}

// settingSources are everything that a queue's effective settings depend on, except the version.
type settingSources struct {
	kind                       kinds
	argument, policy, operator *model.Settings
}

// settingsCache lets queues with the same sources share their effective settings.
type settingsCache map[settingSources]*model.Settings

func (c settingsCache) effective(from settingSources, version model.Version) *model.Settings {
	if known := c[from]; known != nil {
		return known
	}
	s := from.merge(version)
	if s == *from.argument {
		return from.argument
	}
	c[from] = new(s)
	return c[from]
}

// merge applies the broker's precedence, which differs by setting and by queue type.
func (from settingSources) merge(version model.Version) model.Settings {
	a, p, o := from.argument, from.policy, from.operator
	s := model.Settings{
		MaxLengthBytes:       lowest(a.MaxLengthBytes, p.MaxLengthBytes, o.MaxLengthBytes),
		InitialReplicas:      cmp.Or(a.InitialReplicas, p.InitialReplicas),
		SingleActiveConsumer: a.SingleActiveConsumer,
		MaxPriority:          a.MaxPriority,
	}
	if from.kind == streamKind {
		s.MaxAge = cmp.Or(p.MaxAge, a.MaxAge)
		return s
	}
	s.DeadLetterExchange = cmp.Or(a.DeadLetterExchange, p.DeadLetterExchange)
	s.DeadLetterRoutingKey = cmp.Or(a.DeadLetterRoutingKey, p.DeadLetterRoutingKey)
	s.MessageTTL = lowest(a.MessageTTL, p.MessageTTL, o.MessageTTL)
	s.Expires = lowest(a.Expires, p.Expires, o.Expires)
	s.MaxLength = lowest(a.MaxLength, p.MaxLength, o.MaxLength)
	if from.kind != quorumKind {
		s.Overflow = cmp.Or(a.Overflow, o.Overflow, p.Overflow)
		return s
	}
	s.DeliveryLimit = deliveryLimit(version, a.DeliveryLimit, p.DeliveryLimit, o.DeliveryLimit)
	s.Overflow = cmp.Or(o.Overflow, p.Overflow, a.Overflow)
	if s.Overflow == "reject-publish-dlx" {
		s.Overflow = "drop-head"
	}
	delayed := cmp.Or(o.DelayedRetry, p.DelayedRetry, a.DelayedRetry)
	if delayed != "disabled" && version.AtLeast(4, 3) {
		s.DelayedRetry = delayed
	}
	s.DeadLetterStrategy = cmp.Or(a.DeadLetterStrategy, p.DeadLetterStrategy)
	if s.DeadLetterStrategy == AtLeastOnce && s.Overflow != "reject-publish" {
		s.DeadLetterStrategy = "at-most-once"
	}
	return s
}

func deliveryLimit(version model.Version, limits ...model.Count) model.Count {
	limit := lowest(limits...)
	switch {
	case !version.AtLeast(4, 0):
		// Before 4.0, -1 is a number like any other, and the first return exceeds it.
		limit.Value = max(limit.Value, 0)
		return limit
	case !limit.Known:
		return model.Some[int64](DefaultDeliveryLimit)
	}
	// A negative limit means no limit. A real limit from any other source overrides it.
	for i := range limits {
		if limits[i].Value < 0 {
			limits[i] = model.Count{}
		}
	}
	return lowest(limits...)
}

func lowest(counts ...model.Count) (low model.Count) {
	for _, c := range counts {
		if c.Known && (!low.Known || c.Value < low.Value) {
			low = c
		}
	}
	return low
}

// ParseSettings reads queue arguments or a policy definition. prefix is "x-" for arguments and "" for a policy.
func ParseSettings(t model.Table, prefix string) model.Settings {
	s := model.Settings{
		DeadLetterExchange:   t.Text(prefix + "dead-letter-exchange"),
		DeadLetterRoutingKey: t.Text(prefix + "dead-letter-routing-key"),
		DeadLetterStrategy:   t.Text(prefix + "dead-letter-strategy").Value,
		MessageTTL:           t.Number(prefix + "message-ttl"),
		Expires:              t.Number(prefix + "expires"),
		MaxLength:            t.Number(prefix + "max-length"),
		MaxLengthBytes:       t.Number(prefix + "max-length-bytes"),
		MaxAge:               t.Text(prefix + "max-age").Value,
		DeliveryLimit:        t.Number(prefix + "delivery-limit"),
		Overflow:             t.Text(prefix + "overflow").Value,
		SingleActiveConsumer: t.Bool("x-single-active-consumer").Value,
		MaxPriority:          t.Number("x-max-priority"),
		DelayedRetry:         t.Text(prefix + "delayed-retry-type").Value,
		MasterLocator:        t.Text(prefix + "queue-master-locator").Known,
		InitialReplicas:      t.Number("x-quorum-initial-group-size"),
	}
	if !s.InitialReplicas.Known {
		s.InitialReplicas = t.Number(prefix + "initial-cluster-size")
	}
	return s
}

// Millis converts a setting in milliseconds to a duration. A huge setting does not overflow.
func Millis(n int64) time.Duration {
	const maxDuration = 200 * 365 * 24 * time.Hour
	return time.Duration(min(n, maxDuration.Milliseconds())) * time.Millisecond
}
