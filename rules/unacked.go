package rules

import (
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// unacked reports that consumers hold more messages than the contract allows.
func unacked(q *window.Queue) verdict {
	limit, held := q.Limits().Unacked, q.Stats.Unacked
	switch {
	case !limit.Known || held.Value <= limit.Value:
		return healthyIf(held.Known || !limit.Known)
	case q.OnlyHoldsDelayed():
		return healthy
	case q.BeingRead(): // a thumper dlq command holds some of them, or all if the user has no consumer
		return healthyIf(q.Stats.Consumers.Is(0))
	}
	f := countFinding(q, model.Unacked, held.Value, limit.Value)
	f.Trend = q.Trend(f.Value, func(s model.Sample) float32 { return float32(s.Unacked) })
	f.Summary = messages(held.Value) + " unacknowledged, over the limit of " + number(limit.Value)
	f.Cause = "Consumers take messages faster than they settle them: " +
		"the prefetch is high or unlimited, or a code path in the handler never acks."
	f.Fix = "Find the channel that holds them, then lower its prefetch or restart it; the broker requeues what it held."
	f.Command = "rabbitmqctl list_channels name user prefetch_count messages_unacknowledged"
	return breach(f)
}
