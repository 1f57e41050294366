package window_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
	"github.com/thumper/thumper/topology"
)

// endings runs until all incidents about queues have closed, and describes each as "orders: lost 492 purged".
func endings(s *sim.Cluster, each ...func()) string {
	s.Helper()
	for range 15 * time.Minute / sim.SweepPeriod {
		s.RunFor(sim.SweepPeriod, each...)
		if len(s.Loop.Report().Incidents) == 0 {
			return closed(s)
		}
	}
	s.Fatalf("an incident stays open: %+v", s.Loop.Report().Incidents[0].Findings)
	return ""
}

func closed(s *sim.Cluster) string {
	var all []string
	for _, in := range s.Loop.Update().Incidents {
		if !in.Open() && in.Subject.Kind == model.QueueSubject {
			all = append(all, in.Subject.Name+": "+describe(in.Outcome))
		}
	}
	return strings.Join(all, "; ")
}

func describe(o model.Outcome) string {
	if o.MessageCount == 0 {
		return string(o.Ending)
	}
	return strings.TrimSpace(fmt.Sprint(o.Ending, " ", o.MessageCount, " ", display.Causes(o)))
}

// withoutDLQ has "orders" without a dead-letter exchange.
func withoutDLQ(t *testing.T, keys string, arguments model.Settings) *sim.Cluster {
	t.Helper()
	s := sim.New(t, keys).WithNodeStats()
	s.Orders.Arguments = &arguments
	delete(s.Queues, "orders.dlq")
	s.RunFor(time.Minute)
	return s
}

func replayOf(s *sim.Cluster, source string, n int64) {
	s.DLQCommand(func() { s.DLQ.Work(n) })
	marker := topology.ReplayMarker("orders.dlq", fmt.Sprint(s.Now.Unix()), source, int(n))
	s.DLQ.Read.Markers = append(s.DLQ.Read.Markers, marker)
}

func discardOf(s *sim.Cluster, source string, n int64) {
	s.DLQCommand(func() { s.DLQ.Work(n) })
	marker := topology.DiscardMarker("orders.dlq", fmt.Sprint(s.Now.Unix()), source, int(n))
	s.DLQ.Read.Markers = append(s.DLQ.Read.Markers, marker)
}

func TestADiscardEndsOnlyItsSourcesPartOfASharedDLQ(t *testing.T) {
	s := sharedAndTapped(t)
	s.Tap(model.Deaths{Source: "orders", Reason: "rejected", Count: 9})
	s.DLQ.Ready += 9
	s.RunFor(2 * time.Minute)
	discardOf(s, "orders", 9)
	ended := ""
	for range 7 * time.Minute / sim.SweepPeriod {
		s.RunFor(sim.SweepPeriod)
		ended = cmp.Or(ended, closed(s))
	}
	rig.Want(t, "ending", ended, "orders: discarded 9")
	expectCounts(s, map[string]float64{"checkout": 3})
	replayOf(s, "emails", 3)
	rig.WantText(t, endings(s), "emails: replayed 3")
}

func TestALossAlwaysEndsAsLost(t *testing.T) {
	for name, afterwards := range map[string]func(*sim.Cluster){
		"nothing else happens": func(*sim.Cluster) {},
		"Thumper restarts":     (*sim.Cluster).Restart,
		"the queue is deleted": func(s *sim.Cluster) { delete(s.Queues, "orders") },
		"the queue is deleted while Thumper is down": func(s *sim.Cluster) {
			s.Restart()
			delete(s.Queues, "orders")
		},
		"the limit is turned off": func(s *sim.Cluster) {
			s.Reload(`contracts: [{queues: "orders*", owner: payments, max_lost: off}]`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := withoutDLQ(t, "", model.Settings{})
			s.Orders.Consumers = 0
			s.Orders.Publish(492)
			s.RunFor(30 * time.Second)
			s.Orders.Ready = 0
			s.RunFor(time.Minute)
			s.ExpectFiring(model.MessagesLost)
			afterwards(s)
			rig.Want(t, "ending", endings(s), "orders: lost 492 purged")
		})
	}
}

func TestWorkThatIsPurgedIsLostAndWorkThatIsDoneHasRecovered(t *testing.T) {
	for rule, c := range map[model.Rule]struct {
		keys      string
		consumers int64
		arguments model.Settings
	}{
		model.Backlog:     {"max_ready: 100, max_wait: off, max_processing: off", 1, model.Settings{}},
		model.Wait:        {"max_wait: 1m, max_processing: off", 1, model.Settings{}},
		model.Stalled:     {"max_wait: off, max_processing: 1m", 1, model.Settings{}},
		model.NoConsumers: {"max_wait: off", 0, model.Settings{}},
		model.QueueFull:   {"max_wait: off, max_processing: off", 1, model.Settings{MaxLength: model.Some[int64](500)}},
	} {
		for _, accepted := range []string{
			"", ", max_lost: off", ", may_lose: [purged]", ", max_lost: off, resolve_after: 1s",
		} {
			for _, purge := range []bool{true, false} {
				t.Run(fmt.Sprint(rule, accepted, ", purge ", purge), func(t *testing.T) {
					s := withoutDLQ(t, c.keys+accepted, c.arguments)
					s.Orders.Consumers, s.Orders.DepthLag, s.Orders.CountersLag = c.consumers, 2, 7
					s.Orders.Publish(492 + c.consumers)
					s.Orders.Deliver(c.consumers)
					s.RunFor(5 * time.Minute)
					s.ExpectFiring(rule)
					s.Orders.Ack(c.consumers)
					want := "orders: lost 492 purged"
					if purge {
						s.Orders.Ready = 0
					} else {
						s.Orders.Consumers, want = 1, "orders: recovered"
						s.Orders.Work(492)
					}
					rig.Want(t, "ending", endings(s), want)
				})
			}
		}
	}
}

const onlyBacklog = "max_ready: 100, max_wait: off, max_processing: off, max_lost: off"

func TestBacklogEndsAsWhatEmptiedIt(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*sim.Cluster)
		want string
	}{
		"consumers reject all": {func(s *sim.Cluster) { s.Orders.Reject(1000) }, "lost 1000 rejected"},
		"consumers reject a few, and complete the rest": {func(s *sim.Cluster) {
			s.Orders.Reject(20)
			s.RunFor(time.Minute)
			s.RunFor(49*time.Second, func() { s.Orders.Work(20) })
		}, "recovered"},
		"consumers complete most, and the rest is purged": {func(s *sim.Cluster) {
			s.RunFor(85*time.Second, func() { s.Orders.Work(10) })
			s.Orders.Consumers = 0
			s.RunFor(time.Minute)
			s.Orders.Ready = 0
		}, "lost 150 purged"},
		"consumers complete all, and later messages are purged": {func(s *sim.Cluster) {
			s.RunFor(100*time.Second, func() { s.Orders.Work(10) })
			s.Orders.Publish(90)
			s.RunFor(15 * time.Second)
			s.Orders.Ready = 0
		}, "recovered"},
		"the queue is deleted": {func(s *sim.Cluster) { delete(s.Queues, "orders") }, "lost 1000 deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			s := withoutDLQ(t, onlyBacklog, model.Settings{})
			s.Orders.Publish(1000)
			s.RunFor(3 * time.Minute)
			c.end(s)
			rig.Want(t, "ending", endings(s), "orders: "+c.want)
		})
	}
}

func TestBacklogThatExpiresIsLost(t *testing.T) {
	s := withoutDLQ(t, onlyBacklog, model.Settings{MessageTTL: model.Some[int64](300_000)})
	s.Orders.Publish(1000)
	s.RunFor(5 * time.Minute)
	s.Orders.Ready = 0
	rig.Want(t, "ending", endings(s), "orders: lost 1000 expired")
}

func TestBacklogThatARestartWipesIsLost(t *testing.T) {
	for persistent, want := range map[int64]string{0: "orders: lost 1000 restart", 1000: "orders: recovered"} {
		s := withoutDLQ(t, onlyBacklog, model.Settings{})
		s.Orders.Override = func(stats *model.QueueStats) {
			stats.Persistent = model.Some(min(persistent, stats.Ready.Value))
		}
		s.Orders.Publish(1000)
		s.RunFor(3 * time.Minute)
		s.RestartNode(0)
		s.Orders.Ready, s.Orders.Counters = persistent, model.Counters{}
		s.RunFor(time.Minute)
		s.Orders.Work(1000)
		rig.Want(t, "ending", endings(s), want)

		s.RunFor(time.Minute)
		s.ExpectFiring(model.Restarted)
		rig.Want(t, "open problems during the notice", len(s.Loop.Report().Incidents), 0)
	}
}

func TestAProbeDoesNotEndABacklogBeforeTheSweepSaysWhy(t *testing.T) {
	for purge, want := range map[bool]string{true: "orders: lost 1000 purged", false: "orders: recovered"} {
		s := withoutDLQ(t, onlyBacklog+", tier: critical, resolve_after: 1s", model.Settings{})
		s.Orders.DepthLag, s.Orders.CountersLag = 8, 8
		probe := func() { s.Probe("orders", s.Orders.Ready) }
		s.Orders.Publish(1000)
		s.RunFor(time.Minute, probe)
		if purge {
			s.Orders.Ready = 0
		}
		s.Orders.Work(1000)
		rig.Want(t, "ending", endings(s, probe), want)
	}
}

func TestDeadLettersEndAsWhatRemovedThem(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(s *sim.Cluster, each func())
		want string
	}{
		"a purge":   {func(s *sim.Cluster, _ func()) { s.DLQ.Ready = 0 }, "discarded 340"},
		"a replay":  {func(s *sim.Cluster, _ func()) { replayOf(s, "orders", 340) }, "replayed 340"},
		"a discard": {func(s *sim.Cluster, _ func()) { discardOf(s, "orders", 340) }, "discarded 340"},
		"a replay of most, and a discard of the rest": {func(s *sim.Cluster, each func()) {
			replayOf(s, "orders", 300)
			s.RunFor(2*time.Minute, each)
			discardOf(s, "orders", 40)
		}, "discarded 40"},
		"a replay while Thumper is down": {func(s *sim.Cluster, _ func()) {
			s.Restart()
			replayOf(s, "orders", 340)
			s.DLQ.DepthLag, s.DLQ.CountersLag = 0, 0
		}, "replayed 340"},
		"an export, and a purge at once": {func(s *sim.Cluster, _ func()) {
			s.DLQCommand(func() { s.DLQ.Delivered += 340 })
			s.DLQ.Ready = 0
		}, "discarded 340"},
		"a replay of most, and a purge of the rest": {func(s *sim.Cluster, each func()) {
			replayOf(s, "orders", 300)
			s.RunFor(2*time.Minute, each)
			s.DLQ.Ready = 0
		}, "discarded 40"},
		"a listener":              {func(s *sim.Cluster, _ func()) { s.DLQ.Consumers = 1; s.DLQ.Work(340) }, "recovered"},
		"a script that gets them": {func(s *sim.Cluster, _ func()) { s.DLQ.Work(340) }, "recovered"},
		"a replay of one, and a listener": {func(s *sim.Cluster, each func()) {
			replayOf(s, "orders", 1)
			s.RunFor(time.Minute, each)
			s.DLQ.Work(339)
		}, "recovered"},
	} {
		for _, keys := range []string{"", "resolve_after: 1s", "resolve_after: 1s, tier: critical"} {
			t.Run(name+", "+keys, func(t *testing.T) {
				s := sim.New(t, keys).WithNodeStats()
				s.DLQ.DepthLag, s.DLQ.CountersLag = 4, 8
				each := func() {
					if strings.Contains(keys, "critical") {
						s.Probe("orders.dlq", s.DLQ.Ready)
					}
				}
				s.RunFor(time.Minute, each)
				s.Orders.Publish(340)
				s.Orders.RejectInto(s.DLQ, 340)
				s.Orders.Publish(1)
				s.Orders.Work(1)
				s.RunFor(10*time.Minute, each)
				s.ExpectFiring(model.DeadLetters)
				c.end(s, each)
				rig.Want(t, "ending", endings(s, each), "orders: "+c.want)
			})
		}
	}
}

func TestDeadLettersThatOnlyAProbeSawAreDiscardedToo(t *testing.T) {
	for purge, want := range map[bool]string{true: "orders: discarded 3", false: "orders: recovered"} {
		s := sim.New(t, "tier: critical, resolve_after: 1s").WithNodeStats()
		probe := func() { s.Probe("orders.dlq", s.DLQ.Ready) }
		s.RunFor(time.Minute+time.Second, probe)
		s.DLQ.Ready, s.DLQ.CountersLag = 3, 6
		s.RunFor(2*time.Second, probe)
		if purge {
			s.DLQ.Ready = 0
		}
		s.DLQ.Work(3)
		rig.Want(t, "ending", endings(s, probe), want)
	}
}

func TestAFindingThatEndsEarlyKeepsItsOwnEnding(t *testing.T) {
	s := sim.New(t, onlyBacklog).WithNodeStats()
	s.RunFor(time.Minute)
	s.Orders.Publish(1000)
	s.Orders.RejectInto(s.DLQ, 340)
	s.RunFor(3 * time.Minute)
	s.DLQ.Ready = 0
	s.RunFor(3 * time.Minute)
	open := s.Loop.Report().Incidents[0]
	rig.Want(t, "the open incident", describe(open.Outcome), "")
	rig.Want(t, "its ended finding", describe(open.Findings[1].Outcome), "discarded 340")
	s.Restart()
	s.Orders.Work(660)
	rig.Want(t, "ending", endings(s), "orders: discarded 340")
	rig.Want(t, "the backlog", s.Loop.Update().Incidents[0].Findings[0].Ending, model.Recovered)
}

func TestALimitThatIsLoosenedEndsAsUnwatched(t *testing.T) {
	const quiet = "max_wait: off, max_processing: off, "
	for _, c := range []struct {
		rule          model.Rule
		before, after string
	}{
		{model.Backlog, quiet + "max_ready: 100", quiet},
		{model.Backlog, quiet + "max_ready: 100", quiet + "max_ready: off"},
		{model.Backlog, quiet + "max_ready: 100", quiet + "max_ready: 5000"},
		{model.Wait, "max_processing: off, max_wait: 1m", "max_processing: off, max_wait: 5h"},
		{model.Stalled, "max_wait: off, max_processing: 1m", "max_wait: off, max_processing: 5h"},
		{model.Stalled, "max_wait: off, max_processing: 1m", quiet},
		{model.NoConsumers, quiet, quiet + "min_consumers: 0"},
		{model.NoConsumers, quiet, quiet + "on_demand: true"},
		{model.NoConsumers, quiet, quiet + "tier: best-effort"},
		{model.DeadLetters, quiet, quiet + "max_dead_letters: 1000"},
		{model.SilentPublisher, quiet + "max_silence: 1m", quiet},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(c.rule, ": ", c.after, ", restart ", restart), func(t *testing.T) {
				s := sim.New(t, c.before).WithNodeStats()
				s.Orders.Publish(500)
				switch c.rule {
				case model.NoConsumers:
					s.Orders.Consumers = 0
				case model.DeadLetters:
					s.DLQ.Ready = 5
				}
				s.RunFor(5 * time.Minute)
				s.ExpectFiring(c.rule)
				s.Reload(`contracts: [{queues: "orders*", owner: payments, ` + c.after + `}]`)
				if restart {
					s.Restart()
				}
				rig.Want(t, "ending", endings(s), "orders: unwatched")
			})
		}
	}
}

func TestAReloadThatDoesNotEndTheBreachLeavesARecovery(t *testing.T) {
	for _, after := range []string{"max_ready: 200", "max_ready: 50", "max_ready: 100, max_dead_letters: off"} {
		s := sim.New(t, "max_ready: 100").WithNodeStats()
		s.Orders.Publish(500)
		s.RunFor(3 * time.Minute)
		s.Reload(`contracts: [{queues: "orders*", owner: payments, ` + after + `}]`)
		s.RunFor(sim.SweepPeriod)
		s.Orders.Work(500)
		rig.Want(t, after, endings(s), "orders: recovered")
	}
}

func TestAQueueThatBecomesSkippedEndsAsUnwatched(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: replies, owner: payments, max_ready: 1}]`).WithNodeStats()
	q := s.Declare("replies", model.Settings{})
	q.Exclusive, q.Consumers = true, 1
	q.Publish(5)
	s.RunFor(3 * time.Minute)
	s.ExpectFiring(model.Backlog)
	s.Reload("")
	rig.Want(t, "ending", endings(s), "replies: unwatched")
	s.ExpectNoFinding(model.QueueMissing)
}

func TestEachSourceOfASharedDLQEndsAsWhatBecameOfItsOwnDeadLetters(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: orders, owner: payments}, {queues: emails, owner: checkout}]`)
	s.WithNodeStats()
	emails := s.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
	emails.Consumers = 1
	s.RunFor(time.Minute)
	for q, n := range map[*sim.Queue]int64{s.Orders: 30, emails: 4} {
		q.Publish(n + 1)
		q.RejectInto(s.DLQ, n)
		q.Work(1)
	}
	s.RunFor(2 * time.Minute)
	replayOf(s, "orders", 30)
	s.RunFor(7 * time.Minute)
	s.DLQ.Ready = 0
	rig.WantText(t, endings(s), "emails: discarded 4")
	rig.Want(t, "endings", fmt.Sprint(s.Endings), "map[discarded:true replayed:true]")
}
