package window

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// reconnectTime is how long a stall is remembered after its consumer has left, so that a reconnect does not end it.
	reconnectTime = time.Minute
	// minSkewUpdates allows for one update of difference in age, and for the last chunk, which the lag leaves out.
	minSkewUpdates = 2
	maxLagSamples  = 120
)

// Stream is the progress of those consumers of a stream that use the stream protocol.
// Its times count only while the lag is seen, so a gap or a restart neither adds to them nor resets them.
type Stream struct {
	model.StreamStall
	// Stalled is the consumer that has not advanced for longest. It is nil if only the highest lag is known.
	Stalled *model.StreamConsumer
	// seen is when the lag was last known, and absent for how long no consumer has had one.
	seen   time.Time
	absent time.Duration
	// length is the stream's at that time. lagGrowth and written count from the start of the
	// stall or the last gap. largestWrite is the most that the length grew between two sweeps.
	length                           model.Count
	lagGrowth, written, largestWrite int64
	history                          []model.LagSample
	sampledAt                        int64
}

// observeStream follows the consumers by their offsets if the sweep has those, and otherwise by the highest lag.
func (q *Queue) observeStream() {
	w, lag := q.Window, q.Stats.Lag
	if q.Stream == nil {
		q.Stream = new(Stream)
	}
	s := q.Stream
	s.record(w.millis(), lag.Or(-1))
	if !lag.Known {
		if q.LagAbsent() {
			s.absent += w.Sweep.Period
		}
		if s.absent > reconnectTime {
			*s = Stream{history: s.history, sampledAt: s.sampledAt}
		}
		return
	}
	span := w.Since(s.seen)
	if s.seen.IsZero() || span > w.Sweep.StaleAfter() {
		span, s.length = 0, model.Count{}
	}
	if consumers := w.Snapshot.StreamConsumers[q.ID]; len(consumers) > 0 {
		s.followOffsets(consumers, span)
	} else {
		s.followLag(&q.Stats, span, w.Lag())
	}
	s.Lag, s.seen, s.absent = lag.Value, w.Now, 0
}

// LagAbsent reports whether it is certain that no consumer of the stream has a lag, because none uses the protocol.
func (q *Queue) LagAbsent() bool {
	consumers := q.Stats.Consumers
	return !q.Stats.Lag.Known && (consumers.Is(0) || consumers.Known && q.Window.Snapshot.LagProblem == nil)
}

// followOffsets keeps a time for each offset and not for each consumer, because one that reconnects has a new name.
func (s *Stream) followOffsets(consumers []model.StreamConsumer, span time.Duration) {
	last := s.StreamStall
	s.For, s.Offsets, s.Stalled, s.length = 0, map[int64]time.Duration{}, nil, model.Count{}
	for i := range consumers {
		c := &consumers[i]
		if c.Lag == 0 {
			continue
		}
		stalled, wasThere := last.Offsets[c.Offset]
		if wasThere {
			stalled += span
		} else if last.Offsets == nil && c.Lag >= last.Lag { // the sweep before had only the highest lag
			stalled = last.For
		}
		s.Offsets[c.Offset] = stalled
		if s.Stalled == nil || stalled > s.For {
			s.For, s.Stalled = stalled, c
		}
	}
}

// followLag counts a consumer as advancing if its lag falls, or grows by clearly less than the stream does.
// The two numbers differ in age by up to skew, so what can be written in that time proves nothing.
func (s *Stream) followLag(stats *model.QueueStats, span, skew time.Duration) {
	lag := stats.Lag.Value
	if s.length.Known && stats.Ready.Known {
		written := max(stats.Ready.Value-s.length.Value, 0) // retention shortens the stream
		s.lagGrowth, s.written, s.largestWrite = s.lagGrowth+lag-s.Lag, s.written+written, max(s.largestWrite, written)
	} else {
		s.lagGrowth, s.written, s.largestWrite = 0, 0, 0
	}
	updates := max(int64(math.Ceil(float64(skew)/float64(max(span, defaultStatsInterval)))), minSkewUpdates)
	s.For, s.Offsets, s.Stalled, s.length = s.For+span, nil, nil, stats.Ready
	if s.Lag == 0 || lag < s.Lag || s.written-s.lagGrowth > updates*s.largestWrite {
		s.For, s.lagGrowth, s.written, s.largestWrite = 0, 0, 0, 0
	}
}

// record adds a sample if the lag has changed, and one for the end of the time in which it did not.
func (s *Stream) record(now, lag int64) {
	before := s.sampledAt
	s.sampledAt = now
	if n := len(s.history); n > 0 {
		last := s.history[n-1]
		if last.Lag == lag {
			return
		} else if last.At < before {
			s.history = append(s.history, model.LagSample{At: before, Lag: last.Lag})
		}
	}
	s.history = append(s.history, model.LagSample{At: now, Lag: lag})
	s.history = s.history[max(len(s.history)-maxLagSamples, 0):]
}

// lagHistory is nil for a queue that is no stream.
func (s *Stream) lagHistory() []model.LagSample {
	if s == nil {
		return nil
	}
	return s.history
}

// saved returns what the next process must know, or nil.
func (s *Stream) saved() *model.StreamStall {
	if s == nil || s.For == 0 {
		return nil
	}
	stall := s.StreamStall
	stall.Offsets = maps.Clone(s.Offsets)
	maps.DeleteFunc(stall.Offsets, func(_ int64, stalled time.Duration) bool { return stalled == 0 })
	return &stall
}

// BlockedChannels are the stream's AMQP 0-9-1 channels that have settled nothing for longer than limit, and
// whose prefetch is full. One that holds less is not behind: it may acknowledge only every so many messages.
func (q *Queue) BlockedChannels(limit time.Duration) (blocked []*Channel) {
	for _, c := range q.HoldingChannels(-1) {
		if idle := q.idleSinceBeforeListing(); idle > c.Holding && c.Unacked > 0 && !c.Stale {
			c = new(*c)
			c.Holding = idle
		}
		if c.Holding > limit && (c.Unacked >= c.prefetch || c.Stale) {
			blocked = append(blocked, c)
		}
	}
	return blocked
}

// idleSinceBeforeListing returns for how long the queue has delivered and completed nothing, if the list of channels
// is newer than that, and otherwise 0. What the list shows is then still true, so one list is enough.
func (q *Queue) idleSinceBeforeListing() time.Duration {
	w, counters := q.Window, q.Stats.Counters.Value
	idle := time.Duration(q.Latest.At-q.deliveredAt) * time.Millisecond
	if counters.Delivered <= counters.Completed() || idle < w.Since(w.ClientsAt)+w.Lag() {
		return 0
	}
	return idle
}

// ChannelMayBlock reports whether nothing of the stream was acknowledged for longer than limit, and the list of
// channels does not yet show why. That list is read with the topology, which can be minutes old on a busy broker.
func (q *Queue) ChannelMayBlock(limit time.Duration) bool {
	counters, w := q.Stats.Counters.Value, q.Window
	if counters.Delivered <= counters.Completed() || q.Latest.At-q.completedAt <= limit.Milliseconds() {
		return false
	}
	if len(q.Channels()) == 0 {
		return !q.OtherProtocol() && w.Since(w.ClientsAt).Milliseconds() > q.Latest.At-q.deliveredAt
	}
	// What a channel of several queues holds may be the stream's.
	return slices.ContainsFunc(q.Channels(), func(c *Channel) bool {
		return c.Unacked > 0 && (len(c.queues) > 1 || c.Unacked >= c.prefetch)
	})
}

// ChannelsUncounted reports whether the queue has AMQP 0-9-1 consumers whose acks the broker does not count.
func (q *Queue) ChannelsUncounted() bool { return len(q.Channels()) > 0 && q.Window.CountersOff() }

// ChannelsCurrent reports whether the list of channels can be used.
func (w *Window) ChannelsCurrent() bool { return w.TopologySource.Up && w.Clients != nil }

// SomeConsumersUnjudged reports whether a stream has consumers that one of its limits does not cover.
// The broker reports nothing about AMQP 1.0 consumers, and no lag for AMQP 0-9-1 consumers.
func (q *Queue) SomeConsumersUnjudged() bool {
	if q.Type != model.Stream || q.Stats.Consumers.Value < 2 {
		return false
	}
	w, hasMaxLag := q.Window, q.Limits().Lag.Known
	amqp10 := w.amqp10Consumers[q.ID] && q.mayHaveAMQP10Client(w.Since(w.ClientsAt)+w.Lag())
	return amqp10 && (hasMaxLag || q.Contract.MaxProcessing > 0) || hasMaxLag && len(q.Channels()) > 0
}

// streamGapCause says why stream-lag cannot judge a stream whose consumers are counted.
func (q *Queue) streamGapCause() GapCause {
	switch w := q.Window; {
	case q.Stats.Lag.Known && q.SomeConsumersUnjudged():
		return ConsumersWithoutLag
	case q.Stats.Lag.Known:
		return OtherGap
	case q.Stats.Consumers.Is(0):
		return NoStreamConsumers
	case w.ChannelsCurrent() && !q.OtherProtocol(), w.Snapshot.LagProblem == nil:
		return ConsumersWithoutLag
	}
	return LagUnread
}
