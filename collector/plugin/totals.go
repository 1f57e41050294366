package plugin

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/thumper/thumper/model"
)

var (
	queueTypes = map[string]model.QueueType{"rabbit_classic_queue": model.Classic, "rabbit_quorum_queue": model.Quorum}
	removals   = map[field]model.LossCause{
		allRejected: model.LostByReject, allOverLimit: model.LostByDeliveryLimit,
		allExpired: model.LostByExpiry, allOverflowed: model.LostByOverflow,
	}
)

// ReadTotals reads the counters that the nodes keep for all queues together. Call it after Read.
func (c *Client) ReadTotals(ctx context.Context, nodes []model.Node, timeout time.Duration) (model.NodeTotals, error) {
	var mu sync.Mutex
	totals := model.NodeTotals{}
	add := func(s *sample) error {
		if counter, ok := nodeCounter(s); ok {
			mu.Lock()
			defer mu.Unlock()
			totals[counter] += s.value
		}
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range Running(nodes) {
		group.Go(func() error { return c.scrapeNode(ctx, name, "/metrics", timeout, add) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return totals, nil
}

func nodeCounter(s *sample) (counter model.NodeCounter, ok bool) {
	all := s.labels()
	counter.Type, ok = queueTypes[all.Get("queue_type")]
	switch protocol := all.Get("protocol"); {
	case s.field != allDelivered:
		counter.Cause, counter.DeadLettered = removals[s.field], all.Get("dead_letter_strategy") != "disabled"
		return counter, ok && counter.Cause != ""
	case protocol == "amqp091", strings.HasPrefix(protocol, "mqtt"): // an MQTT client consumes only its own queues
		return counter, false
	case protocol == "amqp10":
		counter.Protocol = model.AMQP10
	default:
		counter.Protocol = model.OtherProtocol
	}
	return counter, ok
}
