package dlq

import (
	"fmt"
	"math"
	"slices"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology/rabbitmqctl"
)

// MaxBatch is the most messages that are on their way at once, and so the most
// that one kill or cut connection can duplicate.
const MaxBatch = 500

// Method is what happens to a message that is read and is to stay.
type Method string

// The ways to read.
const (
	// Hold leaves it unacknowledged until the end, when the broker takes it back.
	Hold Method = "hold"
	// Rotate publishes a copy to the tail, and acknowledges the original after the
	// confirm. The copy has used up none of the delivery limit.
	Rotate Method = "rotate"
	// Browse reads a stream, which removes nothing.
	Browse Method = "browse"
)

// noLimit stands for a delivery limit that deletes nothing.
const noLimit = math.MaxInt64

const rejectPublish = "reject-publish"

// lastDeliveryLoss is what --risk-last-delivery accepts.
const lastDeliveryLoss = "If this run is killed or loses its connection, one message can be deleted"

// intent is what a run means to do with the messages that it takes.
type intent int

const (
	keepsMessages intent = iota
	movesAll
)

// queueState is what the broker says of a queue just before it is read.
type queueState struct {
	ready, consumers int
	// abruptEnds counts the runs that ended while they held messages.
	abruptEnds int
	// stuck describes a message that an earlier run could not copy; "" is none.
	stuck string
}

// readPlan is a safe way to read a queue.
type readPlan struct {
	method    Method
	batchSize int
	// limit is the delivery count at which a message that is requeued is lost.
	limit int64
}

// planReading chooses how to read, or refuses.
func (s *session) planReading(now queueState, intent intent) (readPlan, error) {
	plan, settings := readPlan{method: Hold, batchSize: MaxBatch, limit: noLimit}, s.Effective
	switch {
	case s.Type == model.Stream:
		plan.method = Browse
		return plan, nil
	case s.Type != model.Classic && s.Type != model.Quorum:
		return plan, s.refuse(fmt.Sprintf("nothing is known about requeueing a message in a queue of type %q", s.Type),
			"Move its messages to a classic queue with a shovel, and read that", "")
	case s.AutoDelete:
		return plan, s.refuse("it is auto-delete, so the broker would delete it, messages and all, when the reading ends",
			"Declare the dead-letter queue without auto-delete", "")
	case settings.SingleActiveConsumer && now.consumers > 0:
		return plan, s.refuse("it gives messages to a single active consumer, and has one",
			"Stop that consumer first. This finds it", "rabbitmqctl list_consumers -p "+display.ShellQuote(s.ID.Vhost))
	case s.Type == model.Classic:
		return plan, nil
	case !s.Resolved || s.Inventory.Version == (model.Version{}):
		return plan, s.refuse("its delivery limit is not known yet", "Try again in a few seconds", "")
	}
	return s.planQuorumReading(plan, now, intent)
}

func (s *session) planQuorumReading(plan readPlan, now queueState, intent intent) (readPlan, error) {
	plan.limit = s.deletingLimit()
	// A quorum queue serves no second consumer while a single active one holds messages.
	mustCopy := plan.limit != noLimit || s.Effective.SingleActiveConsumer
	// Copies start with no deliveries, so copying lets a lifted limit be restored.
	// With delayed retry, messages that were held would not be ready again at once.
	shouldCopy := s.Effective.DeliveryLimit.Known || s.Effective.DelayedRetry != "" ||
		now.abruptEnds > 0 || now.stuck != ""
	room, refusing := s.roomForCopies(now.ready), s.refusesPublishes(now.ready)
	if !mustCopy && (!shouldCopy || room < 1 || refusing) {
		return plan, nil
	}
	plan.method, plan.batchSize = Rotate, min(MaxBatch, room)
	const byCopying = "it is read by copying each message to its tail, and "
	switch {
	case room < 1:
		return plan, s.refuse(byCopying+"its length limit could drop a message to make room for a copy",
			"Make it refuse what does not fit, instead of dropping the oldest",
			setPolicy(s.View, s.Profile, model.Table{"overflow": rabbitmqctl.JSON(rejectPublish)}))
	case refusing && intent == keepsMessages && plan.limit == noLimit:
		return plan, s.refuse(byCopying+"it is full, so it would refuse the copies",
			"Raise its length limit, or replay some messages with --limit and --yes", "")
	case refusing && intent == keepsMessages:
		return plan, s.refuseLimit(byCopying+"it is full, so it would refuse the copies", "")
	case plan.limit < 1:
		return plan, s.refuseLimit(fmt.Sprintf(
			"with a delivery limit of %d, a message would be deleted if this command were killed while it held one",
			plan.limit), "")
	case now.stuck != "" && plan.limit != noLimit:
		return plan, s.unlessRiskAccepted(
			"an earlier run could not copy "+now.stuck+". Each further reading would use up one of its deliveries", stuckLoss)
	case int64(now.abruptEnds) >= plan.limit:
		return plan, s.unlessRiskAccepted(fmt.Sprintf(
			"its delivery limit is %d and %s ended abruptly, so one more could delete the messages at its head",
			plan.limit, display.Plural(int64(now.abruptEnds), "earlier run")), lastDeliveryLoss)
	}
	return plan, nil
}

// unlessRiskAccepted refuses, or with --risk-last-delivery says what can be lost.
func (s *session) unlessRiskAccepted(reason, loss string) error {
	if !s.RiskLastDelivery {
		return s.refuseLimit(reason, "Or pass --risk-last-delivery. "+loss)
	}
	s.notice(loss + ".")
	return nil
}

// deletingLimit is the delivery limit, unless another queue keeps what passes it.
func (q *Queue) deletingLimit() int64 {
	if q.deadLettersAreKept() {
		return noLimit
	}
	return q.Effective.DeliveryLimit.Or(noLimit)
}

// roomForCopies is how many duplicates fit before a length limit deletes a message.
func (q *Queue) roomForCopies(ready int) int {
	switch s := q.Effective; {
	case s.Overflow == rejectPublish || q.deadLettersAreKept():
		return MaxBatch
	case s.MaxLengthBytes.Known:
		return 0 // a message's size is known only once it is held
	case s.MaxLength.Known && s.DelayedRetry != "":
		return 0 // delayed messages count toward the limit, and AMQP does not say how many there are
	case s.MaxLength.Known:
		return int(min(s.MaxLength.Value-int64(ready)-q.Stats(q.ID).Delayed.Value, MaxBatch))
	}
	return MaxBatch
}

// refusesPublishes reports whether a quorum queue is past a limit with reject-publish.
// It then refuses publishes until it is well below that limit.
func (q *Queue) refusesPublishes(ready int) bool {
	s := q.Effective
	return s.Overflow == rejectPublish && (int64(ready)+q.Stats(q.ID).Delayed.Value > s.MaxLength.Or(noLimit) ||
		q.Stats(q.ID).ReadyBytes.Value > s.MaxLengthBytes.Or(noLimit))
}

// deadLettersAreKept reports whether what the queue dead-letters is kept by another. A
// way back to a work queue does not count: the broker may drop that as a cycle.
func (q *Queue) deadLettersAreKept() bool {
	route := q.DeadLetterRoute
	return route.Reach == model.ReachAlways && slices.ContainsFunc(route.Queues, func(id model.QueueID) bool {
		next := q.Inventory.Profile(id)
		return id != q.ID && next != nil && !next.Effective.DeadLetterExchange.Known &&
			!hasLengthLimit(next) && !next.Effective.MessageTTL.Known
	})
}
