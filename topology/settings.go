package topology

import (
	"cmp"

	"github.com/thumper/thumper/model"
)

// DefaultDeliveryLimit is what RabbitMQ 4 gives a quorum queue that sets none.
const DefaultDeliveryLimit = 20

var nothing = &model.Settings{}

// sources are all that a queue's effective settings depend on, but for the version.
type sources struct {
	kind                       kinds
	argument, policy, operator *model.Settings
}

// settingsCache lets queues with the same sources share their effective settings.
type settingsCache struct {
	version model.Version
	known   map[sources]*model.Settings
}

func newSettingsCache(version model.Version) *settingsCache {
	return &settingsCache{version: version, known: map[sources]*model.Settings{}}
}

func (c *settingsCache) effective(from sources) *model.Settings {
	from.argument = cmp.Or(from.argument, nothing)
	if known := c.known[from]; known != nil {
		return known
	}
	s := from.merge(c.version)
	if s == *from.argument {
		return from.argument
	}
	c.known[from] = new(s)
	return c.known[from]
}

// merge applies the broker's precedence, which differs by setting and by queue type.
func (from sources) merge(version model.Version) model.Settings {
	a, p, o := from.argument, from.policy, from.operator
	s := model.Settings{
		MaxLengthBytes:       lowest(a.MaxLengthBytes, p.MaxLengthBytes, o.MaxLengthBytes),
		InitialReplicas:      cmp.Or(a.InitialReplicas, p.InitialReplicas),
		SingleActiveConsumer: a.SingleActiveConsumer,
		MaxPriority:          a.MaxPriority,
	}
	if from.kind == aStream {
		s.MaxAge = cmp.Or(p.MaxAge, a.MaxAge)
		return s
	}
	s.DeadLetterExchange = cmp.Or(a.DeadLetterExchange, p.DeadLetterExchange)
	s.DeadLetterRoutingKey = cmp.Or(a.DeadLetterRoutingKey, p.DeadLetterRoutingKey)
	s.MessageTTL = lowest(a.MessageTTL, p.MessageTTL, o.MessageTTL)
	s.Expires = lowest(a.Expires, p.Expires, o.Expires)
	s.MaxLength = lowest(a.MaxLength, p.MaxLength, o.MaxLength)
	if from.kind != aQuorumQueue {
		s.Overflow = cmp.Or(a.Overflow, o.Overflow, p.Overflow)
		return s
	}
	s.DeliveryLimit = deliveryLimit(version, a.DeliveryLimit, p.DeliveryLimit, o.DeliveryLimit)
	s.Overflow = cmp.Or(o.Overflow, p.Overflow, a.Overflow)
	if s.Overflow == "reject-publish-dlx" {
		s.Overflow = "drop-head"
	}
	s.DeadLetterStrategy = cmp.Or(a.DeadLetterStrategy, p.DeadLetterStrategy)
	if s.DeadLetterStrategy == atLeastOnce && s.Overflow != "reject-publish" {
		s.DeadLetterStrategy = "at-most-once"
	}
	return s
}

const atLeastOnce = "at-least-once"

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
	// A negative limit means none, and loses to a real one from any source.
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
