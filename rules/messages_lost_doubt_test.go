package rules_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

// withBacklog has 100 ready messages in "orders", which has no consumer and no dead-letter path. A sweep has just run.
func withBacklog(t *testing.T, keys string) *sim.Cluster {
	t.Helper()
	s := lossCase{}.start(t, ordersContract(keys))
	s.Orders.Consumers = 0
	holdFor(s, 2*time.Minute+time.Second)
	return s
}

func expectAccount(s *sim.Cluster, lost, unexplained int64) {
	s.Helper()
	account := s.Account("orders")
	rig.Want(s, "lost", account.Lost(), lost)
	if account.Losses == nil {
		account.Losses = new(model.Losses)
	}
	rig.Want(s, "unexplained", account.Losses.Unexplained, unexplained)
}

func TestWhatAConsumerMayHaveCompletedBeforeARestartIsNotLost(t *testing.T) {
	for name, c := range map[string]struct {
		before, after func(*sim.Cluster)
		lost          int64
	}{
		"no consumer comes": {before: func(s *sim.Cluster) { s.Probe("orders", 100) }, lost: 100},
		"the last sweep shows a new consumer": {before: func(s *sim.Cluster) {
			s.Orders.Consumers = 1
			s.RunFor(sim.SweepPeriod)
		}},
		"only a probe shows its work":           {before: func(s *sim.Cluster) { s.Probe("orders", 60) }},
		"a probe shows the queue after restart": {after: func(s *sim.Cluster) { s.Probe("orders", 0) }, lost: 100},
		"a slow consumer holds one": {lost: 99, before: func(s *sim.Cluster) {
			s.Orders.Consumers = 1
			s.Orders.Deliver(1)
			s.RunFor(40 * time.Second)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := withBacklog(t, "tier: critical")
			if c.before != nil {
				c.before(s)
			}
			s.Idle(2 * time.Second)
			s.RestartNode(0)
			s.Orders.Ready, s.Orders.Unacked, s.Orders.Counters = 0, 0, model.Counters{}
			s.Idle(time.Second)
			if c.after != nil {
				c.after(s)
			}
			s.RunFor(40 * time.Second)
			expectAccount(s, c.lost, 100-c.lost)
		})
	}
}

func TestAConsumerThatOnlyAProbeSawIsNoPurge(t *testing.T) {
	for consumers, lost := range []int64{100, 0} {
		s := withBacklog(t, "tier: critical")
		probes := []model.Probe{{Queue: s.Orders.ID, Ready: 40, Consumers: int64(consumers)}}
		s.Observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: probes})
		s.Orders.Ready = 0 // the management API has missed the channel's counts
		s.RunFor(40 * time.Second)
		expectAccount(s, lost, 100-lost)
	}
}

func TestAConsumerThatAProbeSeesFirstHidesNoLaterPurge(t *testing.T) {
	s := lossCase{}.start(t, ordersContract("tier: critical"))
	s.Orders.Consumers = 0
	s.RunFor(2 * time.Minute)
	probe := func() {
		probes := []model.Probe{{Queue: s.Orders.ID, Ready: s.Orders.Ready, Consumers: 1}}
		s.Observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: probes})
	}
	s.Orders.Publish(700)
	s.RunFor(sim.SweepPeriod, probe)
	s.Orders.Consumers = 1
	s.RunFor(10*time.Second, probe, func() { s.Orders.Work(10) })
	s.Orders.Ready = 0
	s.RunFor(40*time.Second, probe)
	expectAccount(s, 600, 0)
}

func TestMessagesThatArriveInAnotherQueueWereNotPurged(t *testing.T) {
	for name, c := range map[string]struct {
		move func(archive *sim.Queue)
		lost int64
	}{
		"a local shovel moves them":       {func(archive *sim.Queue) { archive.Ready += 100 }, 0},
		"as many are published there":     {func(archive *sim.Queue) { archive.Publish(100) }, 100},
		"another number arrives there":    {func(archive *sim.Queue) { archive.Ready += 130 }, 100},
		"they are consumed there at once": {func(archive *sim.Queue) { archive.Ready += 100; archive.Work(100) }, 0},
	} {
		for _, existed := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", the queue existed: ", existed), func(t *testing.T) {
				s := withBacklog(t, "")
				archive := s.Declare("archive", model.Settings{})
				if existed {
					s.RunFor(2 * time.Minute)
				}
				s.Orders.Ready = 0
				c.move(archive)
				s.RunFor(40 * time.Second)
				expectAccount(s, c.lost, 100-c.lost)
			})
		}
	}
}

func TestAPurgeIsCertainOnlyWithThePlugin(t *testing.T) {
	f := expectLossAlert(afterLoss(t, model.LostByPurge, ordersContract("")), "probably by a purge")
	rig.WantText(t, f.Cause, "only a few seconds", "each have a TTL", "local shovel")

	s := lossCases[model.LostByPurge].start(t, ordersContract(""))
	s.Plugin.InUse = true
	purge(s, 100)
	s.RunFor(40 * time.Second)
	rig.WantText(t, expectLossAlert(s, "UTC, by a purge").Cause, "Somebody purged the queue.")
}

func TestAnAMQP10LoginHidesALossOnlyIfItCanBeThatOfAConsumer(t *testing.T) {
	for name, c := range map[string]struct {
		logins int64
		vhost  string
		lost   int64
	}{
		"it stays, in another vhost": {1, "other", 100},
		"it stays, in this vhost":    {1, "/", 0},
		"a second one has left":      {2, "other", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := lossCase{}.start(t, ordersContract(""))
			s.Clients.AMQP10Vhosts, s.Orders.Consumers = map[string]bool{}, 0
			holdFor(s, 2*time.Minute+time.Second)
			s.Nodes[0].Logins.Value.AMQP10, s.Orders.Ready = c.logins, 0
			s.Clients.AMQP10Vhosts, s.Clients.AMQP10Connections = map[string]bool{c.vhost: true}, []string{"a -> b"}
			s.RunFor(40 * time.Second)
			expectAccount(s, 0, 0)
			rig.Want(t, "unjudged meanwhile", s.Loop.Report().Unknown[model.MessagesLost], 1)
			s.RunFor(30 * time.Second)
			expectAccount(s, c.lost, 100-c.lost)
		})
	}
}

func TestTheNodesTotalsShowAnOverflowThatNoDepthShows(t *testing.T) {
	for _, overflowed := range []int64{470, 0} {
		s := lossCase{arguments: model.Settings{MaxLength: model.Some[int64](100)}}.start(t, ordersContract(""))
		s.Plugin.InUse, s.Totals, s.Nodes[0].Logins.Value.AMQP10 = true, model.NodeTotals{}, 1
		s.RunFor(2 * time.Minute)
		s.Orders.Publish(600)
		s.Orders.Work(100)
		s.Orders.Ready = 0
		s.Totals[model.NodeCounter{Type: model.Classic, Cause: model.LostByOverflow}] = overflowed
		s.Totals[model.NodeCounter{Type: model.Classic, Protocol: model.AMQP10}] = 500 - overflowed
		s.RunFor(40 * time.Second)
		expectAccount(s, overflowed, 500-overflowed)
		rig.Want(t, "by overflow", s.Account("orders").Losses.Totals[model.LostByOverflow], overflowed)
	}
}
