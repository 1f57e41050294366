package drill

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
)

const (
	badKeyName  = "bad-routing-key"
	restartName = "restart"
	prefetch    = 5
	// A consumer gives a poison message up after ownTries, unless the broker will within mostTries.
	ownTries, mostTries = 3, 100
)

// scenario is one failure to rehearse.
type scenario struct {
	name string
	act  func(context.Context, *stage) error
	// loss gives the likely cause of a loss, and the promise under which it is accepted, if any.
	loss func(*stage) (cause, accepted string)
	// rejects means that it sends messages down the dead-letter path.
	rejects bool
}

var scenarios = []scenario{
	{name: "consumer-stopped", act: consumerStopped, loss: failureLoss},
	{name: "consumer-killed", act: consumerKilled, loss: crashLoss},
	{name: badKeyName, act: badRoutingKey, loss: routingLoss},
	{name: "poison-message", act: poisonMessage, loss: failureLoss, rejects: true},
	{name: "dlq-filling", act: dlqFilling, loss: failureLoss, rejects: true},
	{name: "replay", act: replay, loss: failureLoss, rejects: true},
	{name: restartName, act: restart, loss: restartLoss},
}

// Names lists the scenarios.
func Names() (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

// consumerStopped lets messages wait after the consumer has left in good order.
func consumerStopped(ctx context.Context, s *stage) error {
	consumer, err := s.consume(ctx, s.work, false, s.finish)
	if err != nil {
		return err
	}
	broker.Hangup(consumer, quiet)
	failed := time.Now()
	if err := s.publish(workKey, s.batch()); err != nil {
		return err
	}
	s.awaitOwner(ctx, failed)
	return s.gather(ctx, s.work)
}

// consumerKilled drops a consumer's connection while it holds messages, the first of them half done.
func consumerKilled(ctx context.Context, s *stage) error {
	if err := s.publish(workKey, s.batch()); err != nil {
		return err
	}
	var taken atomic.Int64
	consumer, err := s.consume(ctx, s.work, s.shape.autoAck, func(d amqp.Delivery) {
		if taken.Add(1) == 1 && !s.shape.autoAck {
			s.receive(d) // its work is done, but not acknowledged
		}
	})
	if err != nil {
		return err
	}
	if _, err := s.until(ctx, func() (bool, error) { return taken.Load() >= int64(min(prefetch, s.result.Sent)), nil }); err != nil {
		return err
	}
	broker.Hangup(consumer, 0) // no time for a goodbye
	failed := time.Now()
	if some, err := s.holds(ctx, s.work, s.result.Sent); err != nil {
		return err
	} else if some {
		s.awaitOwner(ctx, failed)
	}
	return s.gather(ctx, s.work)
}

func badRoutingKey(ctx context.Context, s *stage) error {
	failed := time.Now()
	if err := s.publish("mistyped", s.Messages); err != nil {
		return err
	}
	if s.catches() {
		s.awaitOwner(ctx, failed)
	} else if s.result.Returned > 0 {
		s.result.Notes = append(s.result.Notes, "with no alternate exchange, only the publisher learns of a bad key")
	}
	return s.gather(ctx)
}

// poisonMessage has a consumer fail on the first message every time, and finish the others.
func poisonMessage(ctx context.Context, s *stage) error {
	var tries int64
	limit := s.shape.work.DeliveryLimit.Or(mostTries)
	_, err := s.consume(ctx, s.work, false, func(d amqp.Delivery) {
		if d.MessageId != "0" {
			s.finish(d)
			return
		}
		tries++
		_ = d.Reject(tries < ownTries || limit < mostTries && tries <= mostTries) // a failed reject shows as a loss
	})
	if err != nil {
		return err
	}
	if err := s.fail(ctx, 1); err != nil {
		return err
	}
	return s.gather(ctx)
}

func dlqFilling(ctx context.Context, s *stage) error {
	if _, err := s.consume(ctx, s.work, false, func(d amqp.Delivery) { _ = d.Reject(false) }); err != nil {
		return err
	}
	if err := s.fail(ctx, s.batch()); err != nil {
		return err
	}
	return s.gather(ctx)
}

// replay has every message fail, mends the consumer, and replays as thumper dlq replay does.
func replay(ctx context.Context, s *stage) error {
	_, err := s.consume(ctx, s.work, false, func(d amqp.Delivery) {
		if d.Headers[dlq.ReplaysHeader] != nil && d.RoutingKey == workKey {
			s.finish(d)
		} else {
			_ = d.Reject(false)
		}
	})
	if err != nil {
		return err
	}
	if err := s.fail(ctx, s.batch()); err != nil || s.shape.broken != "" {
		return err
	}
	queue, err := dlq.FindQueue(ctx, s.site, s.Vhost, s.dead)
	if err != nil {
		return err
	}
	// A drill's queues expire on purpose, and hold only its own messages.
	replayed, err := queue.Replay(ctx, dlq.ReplayOptions{Move: true, RiskDrop: true})
	if err != nil {
		return err
	}
	if replayed.Failed() || replayed.Remaining > 0 {
		s.result.Problems = append(s.result.Problems, fmt.Sprintf("the replay left %d of %d messages", replayed.Remaining, replayed.Depth))
	}
	return s.gather(ctx)
}

// fail publishes a batch to a consumer that will fail on some, and waits for the owner to hear of them.
func (s *stage) fail(ctx context.Context, failures int) error {
	failed := time.Now()
	if err := s.publish(workKey, s.batch()); err != nil {
		return err
	}
	if s.shape.broken != "" {
		_, err := s.until(ctx, func() (bool, error) { _, events := s.progress(); return events >= s.result.Sent, nil })
		return err
	}
	some, err := s.holds(ctx, s.dead, failures)
	if some {
		s.awaitOwner(ctx, failed)
	}
	return err
}

func acceptedIf(accepted bool, promise string) string {
	if accepted {
		return promise
	}
	return ""
}

func failureLoss(s *stage) (cause, accepted string) {
	cause = "they are in neither the work queue nor its dead-letter queue; look for a TTL or a length limit"
	return cmp.Or(s.shape.broken, cause), acceptedIf(s.shape.contract.Failures == model.FailuresDiscard, "failures: discard")
}

func crashLoss(s *stage) (cause, accepted string) {
	if !s.shape.autoAck {
		return failureLoss(s)
	}
	return "the consumer acknowledges on delivery", acceptedIf(s.shape.contract.Ack == model.AckAuto, "ack: auto")
}

func routingLoss(s *stage) (cause, accepted string) {
	if s.catches() {
		return "they are not in the queue behind the alternate exchange", ""
	}
	return "no alternate exchange catches them, and the publisher does not ask for returns",
		acceptedIf(s.shape.contract.Publish == model.PublishFireAndForget, "publish: fire-and-forget")
}

func restartLoss(s *stage) (cause, accepted string) {
	cause = "they were confirmed and persistent, but gone after the restart"
	if !s.shape.work.durable {
		cause = "the queue is not durable"
	}
	return cause, acceptedIf(s.shape.contract.Survives == model.SurvivesNothing, "survives: nothing")
}
