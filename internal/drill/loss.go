package drill

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// messageLoss rejects every message of a queue without a dead-letter path. A purge would not do: where the broker does
// not count some clients, it looks like the work of one of them.
func messageLoss(ctx context.Context, s *scenarioRun) error {
	if c := &s.setup.contract; !c.MaxLost.Known || c.Disable.Has(model.MessagesLost) || c.Intends(model.LostByReject) {
		s.result.Notes = append(s.result.Notes,
			"the contract of "+s.Like+" accepts lost rejects, so on that queue they would raise no alert")
	}
	// A reject that fails leaves the message in the queue, so the owner is not notified.
	if _, err := s.consume(ctx, s.work, false, func(d amqp.Delivery) { _ = d.Reject(false) }); err != nil {
		return err
	}
	if err := s.awaitAccount(ctx); err != nil {
		return err
	}
	failed := time.Now()
	if err := s.publish(workKey, s.batchSize()); err != nil {
		return err
	}
	s.awaitNotification(ctx, failed)
	return nil
}

// awaitAccount waits until Thumper has an account of the work queue, because it cannot prove an earlier loss.
func (s *scenarioRun) awaitAccount(ctx context.Context) error {
	wait := min(s.Wait, workTimeout/2)
	for started := time.Now(); ; {
		queues, err := s.Server.Queues(ctx, url.Values{"q": {s.id + "." + s.name}})
		i := slices.IndexFunc(queues, func(q wire.Queue) bool { return q.Name == s.work })
		var reason string
		switch {
		case err != nil:
			reason = err.Error()
		case i < 0:
			reason = "check with thumper status that this cluster and vhost are watched"
		case !queues[i].Limits.Lost.Known:
			reason = "the running Thumper is older than this command"
		case !queues[i].Depth.Known || slices.Contains(queues[i].Unknown, model.MessagesLost.String()):
			reason = "the broker's counters do not cover the queue; see " + display.RuleCommand(model.MessagesLost)
		default:
			return nil
		}
		if time.Since(started) >= wait {
			return fmt.Errorf("after %s, Thumper would not notice a loss: %s", display.Duration(wait), reason)
		}
		if err := retry.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}
