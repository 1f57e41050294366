package rules

import (
	"fmt"

	"github.com/thumper/thumper/model"
)

// unacked reports that consumers hold more messages than the contract allows.
func unacked(q *queue) verdict {
	limit, held := q.Limits().Unacked, q.stats.Unacked
	switch {
	case !limit.Known:
		return ok
	case !held.Known:
		return unknown
	case held.Value <= limit.Value:
		return ok
	case q.read != nil: // a thumper dlq command holds some of them, or all if the user has no consumer
		return verdict{unknown: !q.stats.Consumers.Is(0)}
	}
	f := q.counting(model.Unacked, held.Value, limit.Value, unackedOf)
	f.Summary = fmt.Sprintf("%s unacknowledged, over the limit of %s", messages(held.Value), number(limit.Value))
	f.Cause = "Consumers take messages faster than they settle them: a high or unlimited prefetch, or a path in the handler that never acks."
	f.Fix = "Find the channel that holds them, then lower its prefetch or restart it; the broker requeues what it held."
	f.Command = "rabbitmqctl list_channels name user prefetch_count messages_unacknowledged"
	return breach(f)
}
