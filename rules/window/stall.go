package window

import "time"

// Stall measures how long consumers have had work and finished none.
type Stall struct {
	Length time.Duration
	// settled is how many first deliveries had been settled when the stall began.
	settled int64
	// Rejecting is how long more messages than that have seemed to be settled, without an ack.
	Rejecting time.Duration
	running   bool
}

// observeStall counts a reject as progress too. Rejects have no counter, so they only show as deliveries that are no
// longer held. Counters that are newer than the depths look the same, so this must last before it counts.
func (q *Queue) observeStall(watched time.Duration) {
	s, c := &q.Stall, q.Stats.Counters.Value
	settled := c.Delivered - c.Redelivered - q.Stats.Unacked.Value
	switch {
	case q.Completing || q.Stats.Depth().Is(0):
		*s = Stall{}
	case q.Stats.Consumers.Or(0) == 0 || q.UncountedConsumers:
		s.running = false
	case !s.running:
		s.running, s.settled, s.Rejecting = true, settled, 0
	case settled <= s.settled:
		s.Length, s.Rejecting = s.Length+watched, 0
	default:
		s.Rejecting += max(watched, time.Nanosecond)
		if s.Rejecting >= min(CounterLag, q.Contract.MaxProcessing) {
			*s = Stall{running: true, settled: settled}
		}
	}
}
