package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestSteadyUnackedIsStalledOnlyIfAcksAreFlat(t *testing.T) {
	busy, hung := sim.New(t, "tier: critical"), sim.New(t, "tier: critical")
	for _, s := range []*sim.Cluster{busy, hung} {
		s.Orders.Publish(500)
		s.Orders.Deliver(500)
	}
	busy.RunFor(5*time.Minute, func() { busy.Orders.Publish(9); busy.Orders.Work(9) })
	busy.ExpectQuiet(model.Stalled)
	hung.RunFor(2 * time.Minute)
	hung.ExpectFiring(model.Stalled, "nothing completed", "500 unacknowledged")
}

func TestHungConsumerWithNoPrefetchLimitIsStalledAlthoughDeliveriesRise(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Orders.DepthLag = 7
	s.RunFor(3*time.Minute, func() { s.Orders.Publish(3); s.Orders.Deliver(3) })
	s.ExpectFiring(model.Stalled)
}

func TestAutoAckConsumerIsNotStalled(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Orders.Publish(200)
	s.RunFor(10*time.Minute, func() { s.Orders.Publish(50); s.Orders.AutoAck(50) })
	s.ExpectQuiet(model.Stalled)
}

func TestConsumerThatRejectsAWholeBacklogIsStalledAndOneThatAlsoAcksIsNot(t *testing.T) {
	s := sim.New(t, "tier: critical, disable: dead-letters")
	s.Orders.Publish(20)
	s.RunFor(10*time.Minute, func() { s.Orders.Publish(2); s.Orders.RejectInto(s.DLQ, 1); s.Orders.Work(1) })
	s.ExpectQuiet(model.Stalled)
	s.RunFor(2*time.Minute, func() { s.Orders.Publish(2); s.Orders.RejectInto(s.DLQ, 2) })
	rig.WantText(t, s.ExpectFiring(model.Stalled).Cause, "Every delivery is failing")
	s.Orders.Publish(1000)
	s.Orders.Deliver(200)
	s.RunFor(10 * time.Second)
	rig.WantText(t, s.ExpectFiring(model.Stalled).Cause, "Every delivery is failing")
	s.RunFor(2 * time.Minute)
	rig.WantText(t, s.ExpectFiring(model.Stalled).Cause, "A consumer hangs")
}

func TestFortyMinuteJobWithinMaxProcessingIsNotStalled(t *testing.T) {
	s := sim.New(t, "max_processing: 1h")
	s.Orders.Publish(1)
	s.Orders.Deliver(1)
	s.RunFor(40 * time.Minute)
	s.ExpectQuiet(model.Stalled)
	s.RunFor(25 * time.Minute)
	s.ExpectFiring(model.Stalled)
}

func TestStallContinuesAfterARestartUnlessSomethingCompleted(t *testing.T) {
	for _, completed := range []int64{0, 1} {
		s := sim.New(t, "")
		s.Orders.Publish(2)
		s.Orders.Deliver(2)
		s.RunFor(9 * time.Minute)
		s.Restart()
		s.Orders.Ack(completed)
		s.RunFor(4 * time.Minute)
		if completed == 0 {
			s.ExpectFiring(model.Stalled)
		} else {
			s.ExpectQuiet(model.Stalled)
		}
	}
}

func TestOneHungConsumerOfFiveIsNamedAlsoAfterARestart(t *testing.T) {
	s := sim.New(t, "tier: critical")
	each := s.FiveConsumers(func(i int) bool { return i != 3 }, false)
	s.RunFor(3*time.Minute, each)
	s.ExpectFiring(model.Stalled, "10.0.0.3:4000", "holds 10 messages")
	s.Restart()
	s.RunFor(10*time.Second, each)
	s.ExpectFiring(model.Stalled, "10.0.0.3:4000")
}

func TestStalledNamesTheConnectionAsItsClientDoes(t *testing.T) {
	const connection = "10.0.0.3:4000 -> broker:5672"
	for name, works := range map[string]func(int) bool{
		"one hangs": func(i int) bool { return i != 3 }, "the only busy one hangs": func(int) bool { return false },
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "tier: critical")
			s.Clients.Connections = map[string]model.Connection{connection: {ClientName: "billing-7", User: "app"}}
			each := s.FiveConsumers(works, false)
			for i := range s.Clients.Channels {
				if i != 3 && !works(i) {
					s.Clients.Channels[i].Unacked.Value = 0
				}
			}
			s.RunFor(4*time.Minute, each)
			f := s.ExpectFiring(model.Stalled, `"billing-7" (10.0.0.3:4000, user app)`)
			rig.Want(t, "connection", f.Connection, connection)
			rig.WantText(t, f.Command, "rabbitmqctl list_channels name ", "'"+connection+" (1)'")
		})
	}
}

func TestCommandTurnsThePluginsNameOfAChannelIntoAnAddress(t *testing.T) {
	s := sim.New(t, "tier: critical")
	each := s.FiveConsumers(func(i int) bool { return i != 3 }, false)
	s.Clients.Consumers[3].Channel, s.Clients.Channels[3].Name = "<0.619.0> on rabbit@a", "<0.619.0> on rabbit@a"
	s.RunFor(3*time.Minute, each)
	f := s.ExpectFiring(model.Stalled, "channel <0.619.0> on rabbit@a")
	rig.Want(t, "connection", f.Connection, "")
	rig.WantText(t, f.Command, "-e '.619.0>' | cut -f2-")
}

func TestOneHungConsumerThatReconnectsRecoversOnlyOnceItAcks(t *testing.T) {
	s, hung := sim.New(t, "max_processing: 10m"), true
	each := s.FiveConsumers(func(i int) bool { return i != 3 || !hung }, false)
	s.RunFor(15*time.Minute, each)
	s.Clients.Consumers[3].Channel, s.Clients.Channels[3].Name = "10.0.0.3:4001", "10.0.0.3:4001"
	s.RunFor(8*time.Minute, each)
	s.ExpectFiring(model.Stalled, "10.0.0.3:4001")
	s.ExpectNoRecovery()
	hung = false
	s.RunFor(4*time.Minute, each)
	rig.Want(t, "ending", s.LastEnding(), model.Recovered)
}

func TestSingleActiveConsumerWithOthersWaitingIsHealthy(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.RunFor(10*time.Minute, s.FiveConsumers(func(i int) bool { return i == 0 }, true))
	s.ExpectQuiet(model.Stalled)
}

func TestConsumersThatTheBrokerDoesNotCountAreJudgedByTheDepth(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Orders.Override = func(stats *model.QueueStats) { stats.Counters.Value = model.Counters{} } // as with AMQP 1.0
	s.Orders.Publish(30)
	s.Orders.Deliver(10)
	s.RunFor(4*time.Minute, func() { s.Orders.Publish(9); s.Orders.Work(int64(8 + s.Seconds/10%2*2)) })
	s.ExpectQuiet(model.Stalled)
	s.ExpectUnknown(model.Wait)
	s.RunFor(100*time.Second, func() { s.Orders.Publish(1) })
	rig.WantText(t, s.ExpectFiring(model.Stalled, "the depth has not fallen").Cause, "depth alone")
}

func TestHungChannelIsUnknownWhileItsNumbersAreAbsent(t *testing.T) {
	s := sim.New(t, "tier: critical")
	each := s.FiveConsumers(func(i int) bool { return i != 3 }, false)
	s.RunFor(3*time.Minute, each)
	s.Clients.Channels[3].Unacked.Known = false
	s.RunFor(3*time.Minute, each)
	s.ExpectFiringUnknown(model.Stalled)
}

func TestStallContinuesWhenTheBrokerRestartsTooAndNothingCompletes(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Publish(6)
	s.Orders.Work(5)
	s.Orders.Deliver(1)
	s.RunFor(15 * time.Minute)
	s.Restart()
	s.Orders.Counters = model.Counters{Delivered: 1, Redelivered: 1}
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.Stalled)
}
