package model

import (
	"slices"
	"time"
)

// LossCause is why messages left a queue without being completed.
type LossCause string

// The causes.
const (
	LostByReject        LossCause = "rejected"
	LostByDeliveryLimit LossCause = "delivery-limit"
	LostByExpiry        LossCause = "expired"
	LostByOverflow      LossCause = "overflow"
	LostByPurge         LossCause = "purged"
	LostByDeletion      LossCause = "deleted"
	LostByRestart       LossCause = "restart"
	// LostByUnknown means that the evidence fits several causes.
	LostByUnknown LossCause = "unknown"
)

// LossCauses lists all causes.
var LossCauses = []LossCause{
	LostByReject, LostByDeliveryLimit, LostByExpiry, LostByOverflow, LostByPurge, LostByDeletion, LostByRestart,
	LostByUnknown,
}

// Loss is some messages that left one queue for one cause. Count is a lower bound, which is exact once the queue rests.
type Loss struct {
	Cause LossCause `json:"cause"`
	Count int64     `json:"count"`
	// From and To are the sweeps between which the numbers showed it.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// FirstProven and Proven are when the first and the last of them were counted.
	FirstProven time.Time `json:"first_proven,omitzero"`
	Proven      time.Time `json:"proven"`
	// FullDLQ names the dead-letter queue whose length limit caused an overflow, if it was not the queue's own.
	FullDLQ string `json:"full_dlq,omitempty"`
	// Possible lists the causes that the evidence fits, if Cause is LostByUnknown. If it is empty, any is possible.
	Possible []LossCause `json:"possible_causes,omitempty"`
}

// Losses is what has left a queue without being completed or dead-lettered. It is replaced, and never changed.
type Losses struct {
	// Totals count from the start of this process.
	Totals map[LossCause]int64
	// Recent are the losses of the last day, oldest first. They survive a restart.
	Recent []Loss
	// Discarded counts the dead letters that were purged from a DLQ, and RecentDiscards lists those of the last day.
	Discarded      int64
	RecentDiscards []Loss
	// Unexplained counts the messages that may have been lost, or completed by a client that the broker does not count.
	Unexplained int64
}

// Account says what has become of a queue's messages since Thumper began to watch it.
type Account struct {
	// Since is in Unix milliseconds. It is 0 for a stream, and for a queue that has never had counters.
	Since                   int64
	Completed, DeadLettered int64
	// Losses is nil for most queues.
	Losses *Losses
}

// Lost adds up the losses of all causes.
func (a Account) Lost() (sum int64) {
	if a.Losses != nil {
		for _, n := range a.Losses.Totals {
			sum += n
		}
	}
	return sum
}

// Left counts all messages that have left the queue. Together with its depth, they are those that came in.
func (a Account) Left() int64 {
	left := a.Completed + a.DeadLettered + a.Lost()
	if a.Losses != nil {
		left += a.Losses.Discarded + a.Losses.Unexplained
	}
	return left
}

// Intends reports whether the contract accepts any number of losses of that cause.
func (c *Contract) Intends(cause LossCause) bool {
	switch cause {
	case LostByReject, LostByDeliveryLimit:
		if c.Failures == FailuresDiscard {
			return true
		}
	case LostByRestart:
		if c.Survives == SurvivesNothing {
			return true
		}
	}
	return slices.Contains(c.MayLose, cause)
}

// IntendsLoss also accepts a loss of an unknown cause, if it intends each cause that is possible.
func (c *Contract) IntendsLoss(l Loss) bool {
	unintended := func(cause LossCause) bool { return !c.Intends(cause) }
	return c.Intends(l.Cause) || len(l.Possible) > 0 && !slices.ContainsFunc(l.Possible, unintended)
}

// NodeTotals are counters that the nodes keep for all queues of a type together. Only the Prometheus plugin has them.
type NodeTotals map[NodeCounter]int64

// NodeCounter identifies one of NodeTotals. It counts removals if Cause is set, and otherwise deliveries.
type NodeCounter struct {
	Type  QueueType
	Cause LossCause
	// DeadLettered means that the messages were passed to a dead-letter exchange.
	DeadLettered bool
	// Protocol is one whose deliveries are in no queue's counters.
	Protocol Protocol
}

// Protocol is a kind of client that the broker does not count by queue.
type Protocol string

// The protocols. OtherProtocol includes local shovels.
const (
	AMQP10        Protocol = "amqp10"
	OtherProtocol Protocol = "other"
)

// Logins counts the logins to a node since RabbitMQ started on it.
type Logins struct{ All, AMQP10 int64 }
