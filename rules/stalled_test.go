package rules_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestSteadyUnackedIsStalledOnlyIfAcksAreFlat(t *testing.T) {
	busy, hung := newSim(t, "tier: critical"), newSim(t, "tier: critical")
	for _, s := range []*sim{busy, hung} {
		s.orders.publish(500)
		s.orders.deliver(500)
	}
	busy.run(5*time.Minute, func() { busy.orders.publish(9); busy.orders.work(9) })
	busy.quiet(model.Stalled)
	hung.run(2 * time.Minute)
	hung.fires(model.Stalled, "nothing completed", "500 unacknowledged")
}

func TestHungConsumerWithNoPrefetchLimitIsStalledThoughDeliveriesRise(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.orders.depthLag = 7
	s.run(3*time.Minute, func() { s.orders.publish(3); s.orders.deliver(3) })
	s.fires(model.Stalled)
}

func TestAutoAckConsumerIsNotStalled(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.orders.publish(200)
	s.run(10*time.Minute, func() { s.orders.publish(50); s.orders.autoAck(50) })
	s.quiet(model.Stalled)
}

func TestConsumerThatRejectsEverythingIsNotStalled(t *testing.T) {
	s := newSim(t, "tier: critical, disable: dead-letters")
	s.orders.publish(20)
	s.run(10*time.Minute, func() { s.orders.publish(2); s.orders.rejectInto(s.dlq, 2) })
	s.quiet(model.Stalled)
}

func TestFortyMinuteJobWithinMaxProcessingIsNotStalled(t *testing.T) {
	s := newSim(t, "max_processing: 1h")
	s.orders.publish(1)
	s.orders.deliver(1)
	s.run(40 * time.Minute)
	s.quiet(model.Stalled)
	s.run(25 * time.Minute)
	s.fires(model.Stalled)
}

func TestStallGoesOnThroughARestartUnlessSomethingCompleted(t *testing.T) {
	for _, completed := range []int64{0, 1} {
		s := newSim(t, "")
		s.orders.publish(2)
		s.orders.deliver(2)
		s.run(9 * time.Minute)
		s.restart()
		s.orders.ack(completed)
		s.run(4 * time.Minute)
		if completed == 0 {
			s.fires(model.Stalled)
		} else {
			s.quiet(model.Stalled)
		}
	}
}

// fiveConsumers each hold ten messages on a channel of their own; each second, those that work ack one.
func fiveConsumers(s *sim, works func(i int) bool, waiting bool) (each func()) {
	s.orders.consumers = 5
	for i := range 5 {
		name, held := fmt.Sprintf("10.0.0.%d:4000 -> broker:5672 (1)", i), int64(10)
		if waiting && !works(i) {
			held = 0
		}
		s.orders.publish(held)
		s.orders.deliver(held)
		s.clients.Consumers = append(s.clients.Consumers, model.Consumer{
			Queue: id("orders"), Channel: name, AckRequired: model.Some(true), Prefetch: model.Some[int64](10), Waiting: held == 0,
		})
		s.clients.Channels = append(s.clients.Channels, model.Channel{
			Name: name, Vhost: "/", Unacked: model.Some(held), Counters: model.Some(model.Counters{Delivered: held}),
		})
	}
	return func() {
		for i := range s.clients.Channels {
			if c := &s.clients.Channels[i].Counters.Value; works(i) {
				c.Delivered, c.Acked = c.Delivered+1, c.Acked+1
				s.orders.publish(1)
				s.orders.work(1)
			}
		}
	}
}

func TestOneHungConsumerOfFiveIsNamedAlsoAfterARestart(t *testing.T) {
	s := newSim(t, "tier: critical")
	each := fiveConsumers(s, func(i int) bool { return i != 3 }, false)
	s.run(3*time.Minute, each)
	s.fires(model.Stalled, "10.0.0.3:4000", "holds 10 messages")
	s.restart()
	s.run(10*time.Second, each)
	s.fires(model.Stalled, "10.0.0.3:4000")
}

func TestSingleActiveConsumerWithOthersWaitingIsHealthy(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.run(10*time.Minute, fiveConsumers(s, func(i int) bool { return i == 0 }, true))
	s.quiet(model.Stalled)
}

func TestConsumersThatTheBrokerDoesNotCountAreUnknownNotStalled(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.orders.spoil = func(stats *model.QueueStats) { stats.Counters.Value = model.Counters{} } // as with AMQP 1.0
	s.orders.publish(30)
	s.orders.deliver(10)
	s.run(10*time.Minute, func() { s.orders.publish(9); s.orders.work(9) })
	s.unknown(model.Stalled)
	s.unknown(model.Wait)
}

func TestHungChannelIsUnknownWhileItsNumbersAreAbsent(t *testing.T) {
	s := newSim(t, "tier: critical")
	each := fiveConsumers(s, func(i int) bool { return i != 3 }, false)
	s.run(3*time.Minute, each)
	s.clients.Channels[3].Unacked.Known = false
	s.run(3*time.Minute, each)
	s.held(model.Stalled)
}

func TestStallGoesOnWhenTheBrokerRestartsTooAndStillNothingCompletes(t *testing.T) {
	s := newSim(t, "")
	s.orders.publish(6)
	s.orders.work(5)
	s.orders.deliver(1)
	s.run(15 * time.Minute)
	s.restart()
	s.orders.Counters = model.Counters{Delivered: 1, Redelivered: 1}
	s.run(3 * time.Minute)
	s.fires(model.Stalled)
}
