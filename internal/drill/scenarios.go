package drill

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	brokeramqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	badKeyName  = "bad-routing-key"
	lossName    = topology.DrillLoss
	restartName = "restart"
	prefetch    = 5
	// A consumer rejects a poison message for good after consumerTries, unless the broker's delivery limit is below
	// maxTries.
	consumerTries, maxTries = 3, 100
)

// scenario is one failure to test.
type scenario struct {
	name        string
	steps       func(context.Context, *scenarioRun) error
	explainLoss func(*setup) loss
	// rejects means that it sends messages along the dead-letter path.
	rejects bool
}

// loss is the likely cause of lost messages. accepted means that the contract allows it, by the named setting.
type loss struct {
	cause, setting string
	accepted       bool
}

var allScenarios = []scenario{
	{name: "consumer-stopped", steps: consumerStopped, explainLoss: failureLoss},
	{name: "consumer-killed", steps: consumerKilled, explainLoss: crashLoss},
	{name: badKeyName, steps: badRoutingKey, explainLoss: routingLoss},
	{name: "poison-message", steps: poisonMessage, explainLoss: failureLoss, rejects: true},
	{name: "dlq-filling", steps: dlqFilling, explainLoss: failureLoss, rejects: true},
	{name: "replay", steps: replay, explainLoss: failureLoss, rejects: true},
	{name: lossName, steps: messageLoss, explainLoss: failureLoss},
	{name: restartName, steps: restart, explainLoss: restartLoss},
}

// Names lists the scenarios.
func Names() (names []string) {
	for _, s := range allScenarios {
		names = append(names, s.name)
	}
	return names
}

// consumerStopped leaves messages waiting after the consumer has disconnected normally.
func consumerStopped(ctx context.Context, s *scenarioRun) error {
	consumer, err := s.consume(ctx, s.work, false, s.ack)
	if err != nil {
		return err
	}
	brokeramqp.Close(consumer, idleTimeout)
	failed := time.Now()
	if err := s.publish(workKey, s.batchSize()); err != nil {
		return err
	}
	s.awaitNotification(ctx, failed)
	return s.drain(ctx, s.work)
}

// consumerKilled drops a consumer's connection while it holds messages. The first is processed but not acknowledged.
func consumerKilled(ctx context.Context, s *scenarioRun) error {
	if err := s.publish(workKey, s.batchSize()); err != nil {
		return err
	}
	var taken atomic.Int64
	consumer, err := s.consume(ctx, s.work, s.setup.autoAck, func(d amqp.Delivery) {
		if taken.Add(1) == 1 && !s.setup.autoAck {
			s.record(d) // its work is done, but not acknowledged
		}
	})
	if err != nil {
		return err
	}
	window := int64(min(prefetch, s.result.Sent))
	if err := s.waitUntil(ctx, func() (bool, error) { return taken.Load() >= window, nil }); err != nil {
		return err
	}
	brokeramqp.Close(consumer, 0) // without the close handshake, as in a crash
	if err := s.awaitAlertOn(ctx, s.work, s.result.Sent, time.Now()); err != nil {
		return err
	}
	return s.drain(ctx, s.work)
}

func badRoutingKey(ctx context.Context, s *scenarioRun) error {
	if !s.hasAlternate() {
		return badKeyWithoutAlternate(ctx, s)
	}
	failed := time.Now()
	if err := s.publish(badKey, s.Messages); err != nil {
		return err
	}
	s.awaitNotification(ctx, failed)
	return s.drain(ctx)
}

// badKeyWithoutAlternate counts the messages that match no binding as returned if they are mandatory, else as lost.
//
// The broker counts each real return or drop for the whole vhost, where nothing can tell it from an application's.
// So the drill's exchange has an alternate exchange even here.
func badKeyWithoutAlternate(ctx context.Context, s *scenarioRun) error {
	var unmatched atomic.Int64
	if _, err := s.consume(ctx, s.unrouted, true, func(amqp.Delivery) { unmatched.Add(1) }); err != nil {
		return err
	}
	if err := s.publish(badKey, s.Messages); err != nil {
		return err
	}
	err := s.waitUntil(ctx, func() (bool, error) { return int(unmatched.Load())+s.result.Returned >= s.result.Sent, nil })
	outcome := "drop them"
	if s.mandatory() {
		s.result.Returned += int(unmatched.Load())
		outcome = "return them, so only the publisher would see a bad key"
	}
	s.result.Notes = append(s.result.Notes,
		"the drill caught the messages that matched no binding; without an alternate exchange, the broker would "+outcome)
	return err
}

// poisonMessage makes a consumer fail on the first message every time, and acknowledge the others.
func poisonMessage(ctx context.Context, s *scenarioRun) error {
	var tries int64
	limit := s.setup.work.DeliveryLimit.Or(maxTries)
	err := s.publishFailing(ctx, 1, func(d amqp.Delivery) {
		if d.MessageId != "0" {
			s.ack(d)
			return
		}
		tries++
		// A reject that fails shows as a loss.
		_ = d.Reject(tries < consumerTries || limit < maxTries && tries <= maxTries)
	})
	if err != nil {
		return err
	}
	return s.drain(ctx)
}

func dlqFilling(ctx context.Context, s *scenarioRun) error {
	if err := s.publishFailing(ctx, s.batchSize(), func(d amqp.Delivery) { _ = d.Reject(false) }); err != nil {
		return err
	}
	return s.drain(ctx)
}

// replay rejects every message, replays them as thumper dlq replay does, and acknowledges the replayed ones.
func replay(ctx context.Context, s *scenarioRun) error {
	err := s.publishFailing(ctx, s.batchSize(), func(d amqp.Delivery) {
		if d.Headers[topology.ReplaysHeader] != nil && d.RoutingKey == workKey {
			s.ack(d)
		} else {
			_ = d.Reject(false)
		}
	})
	if err != nil || s.setup.brokenReason != "" {
		return err
	}
	queue, err := dlq.FindQueue(ctx, s.view, s.Vhost, s.dlq)
	if err != nil {
		return err
	}
	// A drill's queues expire on purpose, and hold only its own messages.
	replayed, err := queue.Replay(ctx, dlq.ReplayOptions{Move: true, RiskDrop: true})
	if err != nil {
		return err
	}
	if replayed.Failed() || replayed.Remaining > 0 {
		s.result.addProblem("the replay left %d of %d messages", replayed.Remaining, replayed.Depth)
	}
	return s.drain(ctx)
}

// publishFailing starts a consumer that rejects some messages, publishes a batch, and waits for the notification.
func (s *scenarioRun) publishFailing(ctx context.Context, failures int, handle func(amqp.Delivery)) error {
	if _, err := s.consume(ctx, s.work, false, handle); err != nil {
		return err
	}
	failed := time.Now()
	if err := s.publish(workKey, s.batchSize()); err != nil {
		return err
	}
	if s.setup.brokenReason != "" {
		return s.waitUntil(ctx, func() (bool, error) { return s.handled.Load() >= int64(s.result.Sent), nil })
	}
	return s.awaitAlertOn(ctx, s.dlq, failures, failed)
}

// awaitAlertOn waits until a queue has n messages ready. If it gets any, it also waits for the notification.
func (s *scenarioRun) awaitAlertOn(ctx context.Context, queue string, n int, failed time.Time) error {
	var counts amqp.Queue
	err := s.waitUntil(ctx, func() (_ bool, err error) {
		counts, err = s.control.LiveCounts(queue)
		return counts.Messages >= n, err
	})
	if err == nil && counts.Messages > 0 {
		s.awaitNotification(ctx, failed)
	}
	return err
}

func failureLoss(s *setup) loss {
	const cause = "they are in neither the work queue nor its dead-letter queue; look for a TTL or a length limit"
	return loss{cmp.Or(s.brokenReason, cause), "failures: discard", s.contract.Failures == model.FailuresDiscard}
}

func crashLoss(s *setup) loss {
	if !s.autoAck {
		return failureLoss(s)
	}
	return loss{"the consumer acknowledges on delivery", "ack: auto", s.contract.Ack == model.AckAuto}
}

func routingLoss(s *setup) loss {
	if s.alternate {
		return loss{cause: "they are not in the queue behind the alternate exchange"}
	}
	const cause = "there is no alternate exchange, and the publisher does not ask for returns"
	return loss{cause, "publish: fire-and-forget", s.contract.Publish == model.PublishFireAndForget}
}

func restartLoss(s *setup) loss {
	cause := "they were confirmed and persistent, but missing after the restart"
	if !s.work.durable {
		cause = "the queue is not durable"
	}
	return loss{cause, "survives: nothing", s.contract.Survives == model.SurvivesNothing}
}
