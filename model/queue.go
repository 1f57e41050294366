package model

import (
	"cmp"
	"strings"
)

// QueueID names a queue within a cluster.
type QueueID struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

// Compare orders queues by vhost, then name.
func (id QueueID) Compare(other QueueID) int {
	return cmp.Or(strings.Compare(id.Vhost, other.Vhost), strings.Compare(id.Name, other.Name))
}

// QueueType is "classic", "quorum", "stream", or a type from a plugin.
type QueueType string

// The built-in queue types.
const (
	Classic QueueType = "classic"
	Quorum  QueueType = "quorum"
	Stream  QueueType = "stream"
)

// Queue is one queue as one sweep saw it.
type Queue struct {
	Declaration
	Stats QueueStats
	// Reductions counts the work of the queue's process, which stops if that hangs. It is 0 if unknown.
	Reductions int64
}

// Declaration is the part of a queue that changes only when someone changes
// it. It is comparable, so it is cheap to see that nothing changed between two sweeps.
type Declaration struct {
	ID         QueueID
	Type       QueueType
	Durable    bool
	AutoDelete bool
	Exclusive  bool
	// Arguments holds the arguments of the declaration. It is never nil; queues may share one.
	Arguments *Settings
	// Policy and OperatorPolicy are the names that the broker reports. They are
	// absent in a definitions file and with statistics off; "" means none.
	Policy         Maybe[string]
	OperatorPolicy Maybe[string]
}

// Same reports whether two sweeps saw the same declaration.
func (d Declaration) Same(other Declaration) bool {
	arguments := d.Arguments
	d.Arguments = other.Arguments
	return d == other && (arguments == other.Arguments || *arguments == *other.Arguments)
}

// QueueStats are a queue's numbers and condition.
type QueueStats struct {
	Ready     Count `json:"ready"`
	Unacked   Count `json:"unacknowledged"`
	Consumers Count `json:"consumers"`
	// Delayed (messages_delayed) were requeued, and wait in a quorum queue for their retry. From RabbitMQ 4.3.
	Delayed Count `json:"delayed,omitzero"`
	// HeldDeadLetters (messages_dlx) wait in a quorum queue for a route.
	HeldDeadLetters Count `json:"held_dead_letters"`
	ReadyBytes      Count `json:"ready_bytes"`
	// Persistent counts ready and unacknowledged messages that survive a restart.
	Persistent Count `json:"persistent"`
	// PersistentBytes is their size. The broker samples it with ReadyBytes, but not with Ready.
	PersistentBytes Count `json:"persistent_bytes"`
	// Lag is how many messages a stream's slowest consumer is behind. Only consumers of the stream protocol have one.
	Lag Count `json:"lag"`
	// Counters are absent with statistics off, and while Ready is absent.
	Counters Maybe[Counters] `json:"counters"`

	// State is "running", "idle", "down", "minority" and so on; "" is unknown.
	State string `json:"state"`
	// Node hosts the queue, or its leader.
	Node string `json:"node"`
	// Members and Online count the replicas of a quorum queue or a stream. For a mirrored queue, they count
	// the master plus its mirrors, and the master plus its synchronised mirrors.
	// Both are 0 for a queue without replicas, and if the broker does not report them.
	Members uint8 `json:"members"`
	Online  uint8 `json:"online"`
	// MemberNodes names the members, separated by spaces. It is set only while the queue is down or misses one.
	MemberNodes string `json:"-"`
}

// Unresponsive is the State of a queue that the broker lists as running, but that does not answer.
const Unresponsive = "not answering"

// Down reports whether the queue is known to be not running.
func (s *QueueStats) Down() bool {
	return s.State == "down" || s.State == "crashed" || s.State == "stopped" || s.State == Unresponsive
}

// Depth counts the messages that consumers have not finished: ready, unacknowledged and delayed.
func (s *QueueStats) Depth() Count {
	return Count{Value: s.Ready.Value + s.Unacked.Value + s.Delayed.Value, Known: s.Ready.Known && s.Unacked.Known}
}

// SplitDelayed is for a source that gives only the sum of delayed messages and held dead letters. It
// reports the sum as Delayed, with HeldDeadLetters unknown. If the settings allow both, that stays so.
func (s *QueueStats) SplitDelayed(effective *Settings) {
	switch {
	case !s.Delayed.Known || s.HeldDeadLetters.Known:
	case s.Delayed.Value == 0 || effective.DeadLetterStrategy != "at-least-once":
		s.HeldDeadLetters = Some[int64](0)
	case effective.DelayedRetry == "":
		s.HeldDeadLetters, s.Delayed = s.Delayed, Some[int64](0)
	}
}

// DepthWith is the depth, given a ready count that may come from a probe. Such a count is newer than
// Unacked, so their sum could count a message twice. The larger of the two is a safe lower bound.
func (s *QueueStats) DepthWith(ready Count) Count {
	depth := s.Depth()
	if ready.Known && ready != s.Ready {
		depth.Value = max(ready.Value, s.Unacked.Value+s.Delayed.Value)
	}
	return depth
}

// Counters only grow, until the broker resets them.
type Counters struct {
	Published int64 `json:"published"`
	// Delivered counts every delivery and get, with or without acknowledgement.
	Delivered int64 `json:"delivered"`
	Acked     int64 `json:"acknowledged"`
	// AutoAcked counts deliveries and gets that needed no acknowledgement.
	AutoAcked   int64 `json:"auto_acknowledged"`
	Redelivered int64 `json:"redelivered"`
	// Gets counts basic.get calls, also those that found the queue empty.
	Gets int64 `json:"-"`
}

// Completed counts messages that consumers are done with.
func (c Counters) Completed() int64 { return c.Acked + c.AutoAcked }

// MostlyGets reports whether clients take more messages with basic.get than as consumers.
func (c Counters) MostlyGets() bool { return 2*c.Gets > c.Delivered }
