package rules_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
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

// withPlugin has a busy "orders", and nodes on which other queues reject messages all the time.
func withPlugin(t *testing.T) (s *sim.Cluster, sweeps func(n int)) {
	t.Helper()
	s = lossCase{}.start(t, ordersContract(""))
	s.Plugin.InUse, s.Totals = true, model.NodeTotals{}
	s.RunFor(time.Minute)
	random := rand.New(rand.NewPCG(1, 2))
	return s, func(n int) {
		for range n {
			s.Totals[model.NodeCounter{Type: model.Classic, Cause: model.LostByReject}]++
			s.RunFor(sim.SweepPeriod, neverRests(s))
			s.Now = s.Now.Add(time.Duration(random.Int64N(int64(sim.SweepPeriod))))
		}
	}
}

func TestAFewLossesOnABusyQueueAreFoundAndDated(t *testing.T) {
	for words, c := range map[string]struct {
		lose func(*sim.Queue)
		lost int64
	}{
		"by rejects": {func(q *sim.Queue) { q.Publish(1); q.Reject(1) }, 1},
		"by a purge": {func(q *sim.Queue) { q.Publish(4); q.Ready = 0 }, 3},
	} {
		t.Run(words, func(t *testing.T) {
			s, sweeps := withPlugin(t)
			sweeps(60)
			c.lose(s.Orders)
			at := s.Now
			sweeps(23)
			expectAccount(s, c.lost, 0)
			f := expectLossAlert(s, words)
			rig.Want(t, "the loss is in its span", !f.From.After(at) && at.Sub(f.From) < time.Minute, true)
		})
	}
}

func TestALargePurgeOfAQueueThatIsNeverIdleIsDatedExactly(t *testing.T) {
	s := lossCase{}.start(t, ordersContract(""))
	s.Orders.Publish(500)
	s.Orders.Deliver(10)
	s.RunFor(20*time.Minute, neverRests(s))
	s.Orders.Ready = 0
	at := s.Now
	s.RunFor(time.Minute, neverRests(s))
	rig.Want(t, "it began in the minute before", at.Sub(expectLossAlert(s, "purge").From) < time.Minute, true)
}

func TestMessagesInFlightThatNoDepthShowsAreNotLost(t *testing.T) {
	for _, c := range []struct {
		period time.Duration
		busy   float64
	}{{time.Second, 0.9}, {time.Second, 0.98}, {5100 * time.Millisecond, 0.5}, {7500 * time.Millisecond, 0.6}} {
		s, sweeps := withPlugin(t)
		s.Orders.Override = func(stats *model.QueueStats) {
			if phase := float64(s.Now.UnixNano()%int64(c.period)) / float64(c.period); phase < c.busy {
				stats.Counters.Value.Published++
				stats.Counters.Value.Delivered++
			}
		}
		sweeps(1000)
		expectAccount(s, 0, 0)
	}
}

// Bursts every 5.1 s are one message less complete at each sample of the management API, and the depth shows none.
func TestBurstsThatDriftPastTheSamplesAreNotLost(t *testing.T) {
	s := lossCase{}.start(t, ordersContract(""))
	const name = "10.0.0.1:1 -> 10.0.0.2:5672 (1)"
	s.Clients.Consumers = []model.Consumer{{Queue: s.Orders.ID, Channel: name, Prefetch: model.Some[int64](20)}}
	for sweep := range int64(120) {
		s.Orders.Publish(20)
		s.Orders.Work(20)
		counters := s.Orders.Counters
		counters.Acked -= sweep / 2 % 20
		s.Orders.Override = func(stats *model.QueueStats) { stats.Counters.Value = counters }
		s.Clients.Channels = []model.Channel{{Name: name, Unacked: model.Some[int64](0), Counters: model.Some(counters)}}
		s.RunFor(sim.SweepPeriod)
	}
	expectAccount(s, 0, 0)
}
