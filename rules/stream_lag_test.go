package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

// stream is "orders.log", with one consumer that uses the stream protocol.
type stream struct {
	*sim.Cluster
	log *sim.Queue
	// end is the offset of the last message, and offset that of the consumer.
	end, offset int64
	// offsets means that the management API lists the consumer. unread means that no source has its lag.
	offsets, unread bool
}

func newStream(t *testing.T, keys string, offsets bool) *stream {
	s := &stream{Cluster: sim.New(t, keys), offsets: offsets}
	s.log = s.Declare("orders.log", model.Settings{})
	s.log.Type, s.log.Consumers, s.log.DepthLag = model.Stream, 1, 4
	s.Clients.Consumers = []model.Consumer{{Queue: s.log.ID}}
	s.log.Override = func(stats *model.QueueStats) {
		s.StreamConsumers = nil
		if s.unread || s.log.Consumers == 0 {
			return
		}
		stats.Lag = model.Some(s.end - s.offset)
		if s.offsets {
			consumer := model.StreamConsumer{Connection: "10.0.0.1:4000", Offset: s.offset, Lag: stats.Lag.Value}
			s.StreamConsumers = map[model.QueueID][]model.StreamConsumer{s.log.ID: {consumer}}
		}
	}
	return s
}

// flow writes and reads that many messages. The broker counts neither.
func (s *stream) flow(written, read int64) func() {
	return func() {
		s.end, s.log.Ready = s.end+written, s.log.Ready+written
		s.offset = min(s.offset+read, s.end)
	}
}

func withEachSource(t *testing.T, keys string, test func(*stream)) {
	t.Run("offsets", func(t *testing.T) { test(newStream(t, keys, true)) })
	t.Run("highest lag", func(t *testing.T) { test(newStream(t, keys, false)) })
}

func TestAStreamConsumerThatStopsAlertsUntilItAdvances(t *testing.T) {
	for _, written := range []int64{0, 100} {
		withEachSource(t, "tier: critical", func(s *stream) {
			s.flow(500, 0)()
			s.RunFor(80*time.Second, s.flow(written, 0))
			rig.Want(s, "incidents", len(s.Opened), 0)
			s.RunFor(25*time.Second, s.flow(written, 0))
			s.ExpectFiring(model.StreamLag, "behind")
			s.Restart()
			s.flow(30*written, 0)()
			s.RunFor(5*time.Second, s.flow(written, 0))
			s.ExpectFiring(model.StreamLag)
			s.RunFor(5*time.Minute, s.flow(written, 0), func() { s.offsets = s.offsets != (s.Seconds%60 == 0) })
			s.ExpectFiring(model.StreamLag)
			s.ExpectNoRecovery()
			s.RunFor(2*time.Minute, s.flow(written, written+1))
			s.ExpectNoFinding(model.StreamLag)
		})
	}
}

func TestAStreamConsumerThatAdvancesIsHealthyWhateverItsLag(t *testing.T) {
	for _, rates := range [][2]int64{{100, 50}, {100, 100}, {0, 1}, {100, 1e6}} {
		withEachSource(t, "tier: critical", func(s *stream) {
			s.flow(1e6, 0)()
			s.RunFor(10*time.Minute, s.flow(rates[0], rates[1]))
			s.Restart()
			s.RunFor(10*time.Minute, s.flow(rates[0], rates[1]))
			s.ExpectQuiet(model.StreamLag)
		})
	}
}

func TestRetentionAndLargeBatchesAreNoProgress(t *testing.T) {
	withEachSource(t, "tier: critical", func(s *stream) {
		s.flow(500, 0)()
		var lastBatch int64
		s.RunFor(20*time.Minute, func() {
			if s.Seconds%200 == 0 {
				s.log.Ready /= 2
			} else if s.Seconds%70 == 0 { // the lag leaves out the last chunk, and the length does not
				s.end, lastBatch = s.end+lastBatch, int64(s.Seconds)
				s.log.Ready += lastBatch
			}
		})
		s.ExpectFiring(model.StreamLag)
		s.ExpectNoRecovery()
	})
}

func TestAStreamConsumerThatReconnectsWithoutAdvancingAlerts(t *testing.T) {
	withEachSource(t, "tier: critical", func(s *stream) {
		s.RunFor(10*time.Minute, s.flow(10, 0), func() { s.log.Consumers = min(int64(s.Seconds%60/15), 1) })
		s.RunFor(30*time.Second, func() { s.log.Consumers = 1 })
		s.ExpectFiring(model.StreamLag)
		s.ExpectNoRecovery()
	})
}

func TestMaxLag(t *testing.T) {
	withEachSource(t, "max_lag: 1000", func(s *stream) {
		s.flow(1000, 0)()
		s.RunFor(5*time.Minute, s.flow(10, 10))
		s.ExpectQuiet(model.StreamLag)
		s.RunFor(3*time.Minute, s.flow(10, 9))
		s.ExpectFiring(model.StreamLag, "over the limit of 1,000")
		s.log.Consumers = 0
		s.RunFor(10 * time.Minute)
		s.ExpectFiringUnknown(model.StreamLag)
		rig.WantText(s, blindFor(s.Cluster, "payments").Summary, "stream-lag", "no consumer")
	})
}

func TestAStreamWithoutConsumersIsHealthyAtAnyLength(t *testing.T) {
	for _, keys := range []string{"tier: critical", "max_lag: 10, on_demand: true"} {
		s := newStream(t, keys, false)
		s.log.Consumers, s.Clients.Consumers = 0, nil
		s.RunFor(20*time.Minute, s.flow(1000, 0))
		s.ExpectQuiet(model.StreamLag)
	}
}

func TestALagThatCannotBeReadIsBlindAndNoRecovery(t *testing.T) {
	s := newStream(t, "tier: critical", true)
	s.RunFor(3*time.Minute, s.flow(10, 0))
	s.unread, s.LagProblem = true, &model.Problem{Reason: "a plugin is off", Fix: "Enable it"}
	s.Restart()
	s.RunFor(10 * time.Minute)
	s.ExpectFiringUnknown(model.StreamLag)
	rig.WantText(t, blindFor(s.Cluster, "payments").Summary, "stream-lag", "a plugin is off")
	s.unread, s.LagProblem = false, nil
	s.RunFor(5 * time.Second)
	s.ExpectFiring(model.StreamLag)
	s.ExpectNoRecovery()
}

func TestAnAMQPConsumerOfAStreamIsBehindOnlyWithAFullPrefetch(t *testing.T) {
	s := newStream(t, "tier: critical", false)
	hold := func(n int64) {
		s.Clients.Channels = []model.Channel{
			{Name: "reader", Vhost: "/", Unacked: model.Some(n), Counters: model.Some(model.Counters{Delivered: n})},
		}
	}
	s.unread, s.Clients.Consumers = true, []model.Consumer{
		{Queue: s.log.ID, Channel: "reader", AckRequired: model.Some(true), Prefetch: model.Some[int64](10)},
	}
	hold(9)
	s.RunFor(10 * time.Minute)
	s.ExpectQuiet(model.StreamLag)
	hold(10)
	s.RunFor(2 * time.Minute)
	s.ExpectFiring(model.StreamLag, "channel reader")
	s.Restart()
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.StreamLag)
	s.ExpectNoRecovery()
}

func TestAStreamWithoutAcksIsUnknownUntilTheChannelsShowWhy(t *testing.T) {
	for _, prefetch := range []int64{10, 100} {
		s := newStream(t, "tier: critical", false)
		s.unread, s.log.Consumers, s.Clients.Consumers = true, 0, nil
		s.RunFor(2 * time.Minute)
		s.TopologyLate, s.log.Consumers, s.log.Delivered = true, 1, 10
		s.RunFor(20 * time.Second)
		s.ExpectUnknown(model.StreamLag)

		s.Clients.Consumers = []model.Consumer{{Queue: s.log.ID, Channel: "reader", Prefetch: model.Some(prefetch)}}
		s.Clients.Channels = []model.Channel{
			{Name: "reader", Vhost: "/", Unacked: model.Some[int64](10), Counters: model.Some(model.Counters{Delivered: 10})},
		}
		s.PollTopology()
		s.RunFor(2 * time.Minute)
		if prefetch > s.log.Delivered {
			s.ExpectQuiet(model.StreamLag)
			continue
		}
		s.ExpectFiring(model.StreamLag, "channel reader") // without a second list
	}
}

func TestAHungAMQPConsumerOfAStreamRecoversOnlyIfItWorksAfterItReconnects(t *testing.T) {
	for _, works := range []bool{false, true} {
		s := newStream(t, "tier: critical, resolve_after: 10s", false)
		connect := func(channel string, acked int64) {
			counters := model.Some(model.Counters{Delivered: acked + 10, Acked: acked})
			s.Clients.Channels = []model.Channel{{Name: channel, Vhost: "/", Unacked: model.Some[int64](10), Counters: counters}}
			s.Clients.Consumers = []model.Consumer{{Queue: s.log.ID, Channel: channel, Prefetch: model.Some[int64](10)}}
		}
		s.unread = true
		connect("first", 0)
		s.RunFor(3 * time.Minute)
		s.ExpectFiring(model.StreamLag, "channel first")
		s.Clients.Channels, s.Clients.Consumers, s.log.Consumers = nil, nil, 0
		s.RunFor(45 * time.Second)
		var acked int64
		s.log.Consumers = 1
		s.RunFor(3*time.Minute, func() {
			if works {
				acked++
			}
			connect("second", acked)
		})
		rig.Want(t, "recovered", s.Endings[model.Recovered], works)
	}
}

func TestAChannelThatConsumesAStreamAndAQueueIsUnknownOnceTheStreamGetsNoAcks(t *testing.T) {
	s := newStream(t, "tier: critical", false)
	s.unread, s.log.Delivered = true, 10
	s.Clients.Consumers = []model.Consumer{{Queue: s.Orders.ID, Channel: "both"}, {Queue: s.log.ID, Channel: "both"}}
	s.Clients.Channels = []model.Channel{
		{Name: "both", Vhost: "/", Unacked: model.Some[int64](10), Counters: model.Some(model.Counters{Delivered: 10})},
	}
	s.RunFor(5*time.Minute, func() { s.log.Delivered++; s.log.Acked++ })
	s.ExpectQuiet(model.StreamLag)
	s.RunFor(7 * time.Minute)
	rig.WantText(t, blindFor(s.Cluster, "payments").Fix, "a channel of its own")
}

func TestAStreamIsBlindIfSomeOfItsConsumersCannotBeJudged(t *testing.T) {
	for name, c := range map[string]struct {
		keys  string
		other model.Consumer
		blind bool
	}{
		"stream protocol":         {"max_lag: 1000000", model.Consumer{Tag: "stream.subid-1"}, false},
		"AMQP 1.0":                {"", model.Consumer{Tag: "receiver"}, true},
		"AMQP 0-9-1":              {"", model.Consumer{Tag: "ctag", Channel: "reader"}, false},
		"AMQP 0-9-1 with max_lag": {"max_lag: 1000000", model.Consumer{Tag: "ctag", Channel: "reader"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t, "tier: critical, "+c.keys, true)
			c.other.Queue, s.log.Consumers = s.log.ID, 2
			s.Clients.Consumers = []model.Consumer{{Queue: s.log.ID, Tag: "stream.subid-0"}, c.other}
			s.RunFor(6*time.Minute, s.flow(10, 10))
			rig.Want(t, "judged", s.Loop.Report().Queue(s.log.ID).Judged(), !c.blind)
			if !c.blind {
				s.ExpectQuiet(model.StreamLag)
				return
			}
			rig.WantText(t, blindFor(s.Cluster, "payments").Summary, "stream-lag", "only for consumers that use the stream")
			s.RunFor(3*time.Minute, s.flow(10, 0))
			s.ExpectFiring(model.StreamLag)
			s.RunFor(3*time.Minute, s.flow(10, 100))
			s.ExpectNoFinding(model.StreamLag)
		})
	}
}

func TestAStallThatOnlyTheHighestLagShowsMayBeAFilter(t *testing.T) {
	withEachSource(t, "tier: critical", func(s *stream) {
		s.RunFor(3*time.Minute, s.flow(10, 0))
		summary := s.ExpectFiring(model.StreamLag).Summary
		rig.Want(s, "the summary names a filter", strings.Contains(summary, "filter"), !s.offsets)
	})
}
