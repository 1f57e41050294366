package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

// neverRests completes one message each second.
func neverRests(s *sim.Cluster) func() {
	return func() { s.Orders.Publish(1); s.Orders.Work(1) }
}

func TestOneMessageAtTheDeliveryLimitIsFoundOnABusyQueue(t *testing.T) {
	for name, c := range map[string]struct {
		redeliveries int64
		completed    int64
		lost         int64
	}{
		"it is dropped":            {3, 0, 1},
		"its last attempt works":   {3, 1, 0},
		"it may only be in flight": {2, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := lossCases[model.LostByDeliveryLimit].start(t, ordersContract(""))
			s.RunFor(3*time.Minute, neverRests(s))
			s.Orders.Publish(1)
			for range c.redeliveries {
				s.Orders.Requeue(1)
				s.Orders.Redelivered++
			}
			s.Orders.Work(c.completed)
			s.Orders.Reject(1 - c.completed)
			s.RunFor(time.Minute, neverRests(s))
			expectAccount(s, c.lost, 0)
			if c.lost > 0 {
				expectLossAlert(s, "lost 1 message", "by the delivery limit")
			}
			s.RunFor(5*time.Minute, neverRests(s))
			expectAccount(s, c.lost, 0)
		})
	}
}

func TestOneRejectIsFoundOnABusyQueueBySweepsInEveryPhase(t *testing.T) {
	for name, c := range map[string]struct {
		// shift is how much later each sweep is. inFlight is for how much of each 5 s the message is not completed.
		shift, inFlight time.Duration
		onNodes, lost   int64
	}{
		"it is rejected":                    {300 * time.Millisecond, 5 * time.Second, 1, 1},
		"no node has counted a reject":      {300 * time.Millisecond, 5 * time.Second, 0, 0},
		"all sweeps are in one phase":       {0, 5 * time.Second, 1, 0},
		"one is in flight most of the time": {300 * time.Millisecond, 4 * time.Second, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := lossCase{}.start(t, ordersContract(""))
			s.Plugin.InUse, s.Totals = true, model.NodeTotals{}
			s.RunFor(3*time.Minute, neverRests(s))
			s.Totals[model.NodeCounter{Type: model.Classic, Cause: model.LostByReject}] = c.onNodes
			began := s.Now
			s.Orders.Override = func(stats *model.QueueStats) {
				if s.Now.Sub(began)%sim.SweepPeriod < c.inFlight {
					stats.Counters.Value.Published++
					stats.Counters.Value.Delivered++
				}
			}
			for range 30 {
				s.RunFor(sim.SweepPeriod, neverRests(s))
				s.Now = s.Now.Add(c.shift)
			}
			expectAccount(s, c.lost, 0)
			if c.lost > 0 {
				expectLossAlert(s, "lost 1 message", "by rejects")
			}
		})
	}
}
