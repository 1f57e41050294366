package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

// blindFor expects exactly one firing blind finding for the owner.
func blindFor(s *sim.Cluster, owner string) model.TrackedFinding {
	s.Helper()
	found := slices.DeleteFunc(s.Findings(model.Blind), func(f model.TrackedFinding) bool { return f.Owner != owner })
	if len(found) != 1 || found[0].State != model.Firing || found[0].Clearing {
		s.Fatalf("want blind firing once for %s, got %+v", owner, found)
	}
	return found[0]
}

func withoutCounters(stats *model.QueueStats) { stats.Counters = model.Maybe[model.Counters]{} }

func TestCountersThatAreOffRaiseBlindWithTheSettingForBothOwners(t *testing.T) {
	for setting, broker := range map[string]model.Broker{
		"rates_mode": {RatesOff: true}, "disable_metrics_collector": {StatsOff: true},
	} {
		s := sim.New(t, "tier: critical")
		s.Broker.RatesOff, s.Broker.StatsOff, s.Orders.Override = broker.RatesOff, broker.StatsOff, withoutCounters
		s.RunFor(290 * time.Second)
		s.ExpectNoFinding(model.Blind)
		s.RunFor(20 * time.Second)
		rig.WantText(t, blindFor(s, "platform").Fix, setting)
		rig.WantText(t, blindFor(s, "payments").Summary, "wait, stalled", "orders")
		s.Restart()
		s.RunFor(10 * time.Minute)
		s.ExpectNoRecovery()
		s.Broker.RatesOff, s.Broker.StatsOff, s.Orders.Override = false, false, nil
		s.RunFor(2 * time.Minute)
		s.ExpectNoFinding(model.Blind)
	}
}

func TestAContractThatDisablesTheRulesAcceptsTheGap(t *testing.T) {
	s := sim.New(t, "disable: [wait, stalled, messages-lost]")
	s.Broker.RatesOff, s.Orders.Override = true, withoutCounters
	s.RunFor(20 * time.Minute)
	s.ExpectQuiet(model.Blind)
}

func TestABacklogOfUnknownAgeAtTheStartIsNotBlind(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Publish(550)
	s.RunFor(20*time.Minute, func() { s.Orders.Work(1) })
	s.ExpectQuiet(model.Blind)
}

func TestASourceThatFailsOftenIsBlindAndDelaysNoAlert(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.RunFor(time.Minute)
	s.Orders.Publish(3)
	s.Orders.Deliver(3)
	s.RunFor(105*time.Second, func() { s.SweepProblem = map[bool]*model.Problem{true: sim.Refused}[s.Seconds%10 == 5] })
	s.ExpectFiring(model.Stalled)
	rig.WantText(t, blindFor(s, "platform").Summary, "% of Thumper's requests")
}

func TestAFailedListingIsShownAndBlindIfItLasts(t *testing.T) {
	s := sim.New(t, "")
	s.Topology.ClientsProblem = sim.Refused
	s.RunFor(10 * time.Second)
	rig.Want(t, "it is shown", slices.Contains(s.Loop.Report().Unseen, *sim.Refused), true)
	s.RunFor(2 * time.Minute)
	s.ExpectFiring(model.Blind, "consumers and channels")
}

func TestAnIdleQueueIsBlindOnlyWhileItMayHaveAnUncountedConsumer(t *testing.T) {
	for name, c := range map[string]struct {
		amqp10Logins int64
		next         []model.Consumer
		blind        bool
	}{
		"no AMQP 1.0 client has logged in":      {0, []model.Consumer{{Queue: sim.ID("orders")}}, false},
		"the next list has no such consumer":    {1, nil, false},
		"it is an AMQP 1.0 consumer, and stays": {1, []model.Consumer{{Queue: sim.ID("orders")}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "").WithNodeStats()
			s.Nodes[0].Logins.Value.AMQP10 = c.amqp10Logins
			s.Clients.Consumers = []model.Consumer{{Queue: s.Orders.ID}}
			s.RunFor(50 * time.Second)
			rig.Want(t, "unknown at first", s.Loop.Report().Unknown[model.MessagesLost] > 0, c.amqp10Logins > 0)
			s.Clients.Consumers = c.next
			s.RunFor(7 * time.Minute)
			if c.blind {
				rig.WantText(t, blindFor(s, "payments").Summary, "AMQP 1.0")
			} else {
				s.ExpectQuiet(model.MessagesLost)
			}
		})
	}
}
