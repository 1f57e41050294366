package monitor_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/tracker"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

const strict = "tier: critical, max_ready: 50, for: 1s"

// saved is the loop's state as the ledger returns it.
func saved(s *sim.Cluster) (memory notify.Memory) {
	text := rig.Must(json.Marshal(notify.Memory{Tracker: s.Loop.Update().Tracker, Progress: s.Loop.Progress()}))(s.T)
	rig.Check(s.T, json.Unmarshal(text, &memory))
	unusable := func(subject *tracker.SavedSubject) bool { return !subject.Usable() }
	memory.Tracker.Subjects = slices.DeleteFunc(memory.Tracker.Subjects, unusable)
	return memory
}

// crash is kill -9, and a start ten minutes later. meanwhile runs while Thumper is down.
func crash(s *sim.Cluster, meanwhile func()) {
	memory := saved(s)
	meanwhile()
	s.Now, s.Seconds = s.Now.Add(10*time.Minute), 0
	s.Loop = monitor.NewLoop(s.Now, s.Config, "prod", memory)
}

func nothing() {}

// firing lists the rules that fire. A leftover has the prefix "old:".
func firing(s *sim.Cluster) string {
	var names []string
	for _, f := range s.Loop.Report().Findings {
		if f.State == model.Firing && f.Leftover {
			names = append(names, "old:"+f.Rule.String())
		} else if f.State == model.Firing {
			names = append(names, f.Rule.String())
		}
	}
	return strings.Join(names, " ")
}

// runOnlyLeftovers lets time pass, and fails as soon as a finding that is no leftover fires.
func runOnlyLeftovers(s *sim.Cluster, d time.Duration, each ...func()) {
	s.Helper()
	check := func() {
		if got := firing(s); strings.Count(got, "old:") != len(strings.Fields(got)) {
			s.Fatalf("after %d s: %s", s.Seconds, got)
		}
	}
	s.RunFor(d, append(each, check)...)
	check()
}

// withOldMessages has a backlog without a consumer, and dead letters.
func withOldMessages(s *sim.Cluster) *sim.Cluster {
	s.Orders.Consumers, s.DLQ.Ready = 0, 20
	s.Orders.Publish(100)
	return s
}

const (
	allOld     = "old:backlog old:wait old:no-consumers old:dead-letters"
	newBacklog = "backlog wait no-consumers old:dead-letters"
	newDeaths  = "old:backlog old:wait old:no-consumers dead-letters"
)

func TestLeftoverWithAContractLastsUntilSomethingNewHappens(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		change func(*sim.Cluster)
		want   string
	}{
		{"nothing", func(*sim.Cluster) {}, allOld},
		{"one new message", func(s *sim.Cluster) { s.Orders.Publish(1) }, newBacklog},
		{"one message that is not counted", func(s *sim.Cluster) { s.Orders.Ready++ }, newBacklog},
		{"a publish that the full queue refuses", func(s *sim.Cluster) { s.Orders.Published++ }, "backlog"},
		{"one new dead letter", func(s *sim.Cluster) { s.DLQ.Ready++ }, newDeaths},
	} {
		for when, apply := range map[string]func(*sim.Cluster, func()){
			"while watching": func(s *sim.Cluster, change func()) { runOnlyLeftovers(s, 20*time.Minute); change() },
			"while down":     func(s *sim.Cluster, change func()) { runOnlyLeftovers(s, 20*time.Minute); crash(s, change) },
			"while down after one sweep": func(s *sim.Cluster, change func()) {
				runOnlyLeftovers(s, time.Second)
				crash(s, change)
			},
		} {
			t.Run(c.name+" "+when, func(t *testing.T) {
				s := withOldMessages(sim.New(t, strict))
				apply(s, func() { c.change(s) })
				s.RunFor(10 * time.Minute)
				crash(s, nothing)
				s.RunFor(time.Minute)
				if got := firing(s); !strings.HasPrefix(got, c.want) {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		}
	}
}

func TestFailureThatGoesOnIsNoLeftoverWithAContract(t *testing.T) {
	t.Parallel()
	for name, each := range map[string]func(*sim.Cluster){
		"publishers publish":  func(s *sim.Cluster) { s.Orders.Publish(1) },
		"a consumer hangs":    func(s *sim.Cluster) { s.Orders.Consumers = 1; s.Orders.Deliver(1 - s.Orders.Unacked) },
		"a consumer crashes":  func(s *sim.Cluster) { s.Orders.Requeue(1); s.Orders.Redelivered++ },
		"dead letters arrive": func(s *sim.Cluster) { s.Orders.Publish(1); s.DLQ.Ready++ },
		"the queue is down": func(s *sim.Cluster) {
			s.Orders.Override = func(stats *model.QueueStats) { *stats = model.QueueStats{State: "down"} }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "tier: critical, max_ready: 50")
			s.Orders.Consumers = 0
			s.Orders.Publish(100)
			s.RunFor(45*time.Second, func() { each(s) })
			if got := firing(s); got == "" || strings.Contains(got, "old:") {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestMissingConsumerOfAnEmptyQueueIsNoLeftover(t *testing.T) {
	t.Parallel()
	s := sim.New(t, strict+", min_consumers: 1")
	s.Orders.Consumers = 0
	s.RunFor(time.Minute)
	rig.Want(t, "findings", firing(s), "no-consumers")
}

func TestLeftoverThatIsWorkedOffEndsAsALeftover(t *testing.T) {
	t.Parallel()
	s := withOldMessages(sim.New(t, strict))
	s.RunFor(20 * time.Minute)
	s.Orders.Consumers, s.DLQ.Consumers = 1, 1
	runOnlyLeftovers(s, 4*time.Minute, func() { s.Orders.Work(1); s.DLQ.Work(1) })
	incident := s.Loop.Update().Incidents[0]
	isNew := func(f model.TrackedFinding) bool { return !f.Leftover }
	if incident.Open() || slices.ContainsFunc(incident.Findings, isNew) {
		t.Errorf("got %+v", incident)
	}
	rig.Want(t, "baselines", len(saved(s).Tracker.Baselines()), 0)
}

func TestConsumerThatComesForALeftoverAndFailsIsANewProblem(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*sim.Queue){
		"it hangs": func(q *sim.Queue) { q.Deliver(1) },
		"it exits": func(q *sim.Queue) { q.Consumers = 0 },
	} {
		t.Run(name, func(t *testing.T) {
			s := withOldMessages(sim.New(t, strict+", disable: [stalled]"))
			s.RunFor(10 * time.Minute)
			s.Orders.Consumers = 1
			runOnlyLeftovers(s, 10*time.Second, func() { s.Orders.Work(1) })
			fail(s.Orders)
			s.RunFor(5 * time.Minute)
			rig.Want(t, "a leftover", s.ExpectFiring(model.Backlog).Leftover, false)
		})
	}
}

func TestProbeOfOldDeadLettersIsALeftoverBeforeASweepCountsThem(t *testing.T) {
	t.Parallel()
	s := sim.New(t, strict)
	s.DLQ.Ready, s.DLQ.Override = 20, sim.NoCounts
	s.RunFor(time.Second)
	s.Probe("orders.dlq", 20)
	rig.Want(t, "findings", firing(s), "old:dead-letters")
	s.Probe("orders.dlq", 21)
	rig.Want(t, "after a new one", firing(s), "dead-letters")
}

func TestOldDeadLettersStayALeftoverWhileTheTopologyIsLate(t *testing.T) {
	t.Parallel()
	s := sim.New(t, strict+", tap: true")
	s.DLQ.Ready, s.TopologyLate = 20, true
	runOnlyLeftovers(s, 30*time.Second, func() { s.Probe("orders.dlq", 20) })
	s.TopologyLate = false
	runOnlyLeftovers(s, time.Minute, func() { s.Probe("orders.dlq", 20) })
	rig.Want(t, "findings", firing(s), "old:dead-letters")
	s.Tap(model.Deaths{Source: "orders", Reason: "rejected", Count: 1})
	rig.Want(t, "after the tap saw one", firing(s), "dead-letters")
}

func TestInspectingOldDeadLettersChangesNothing(t *testing.T) {
	t.Parallel()
	s := sim.New(t, strict)
	s.DLQ.Ready = 20
	s.RunFor(time.Minute)
	s.DLQCommand(func() {
		s.DLQ.Deliver(20)
		runOnlyLeftovers(s, 10*time.Second)
		s.DLQ.Ready, s.DLQ.Unacked = 20, 0
	})
	runOnlyLeftovers(s, time.Minute)
	rig.Want(t, "findings", firing(s), "old:dead-letters")
}

func TestWhatBuiltUpBeforeALaterStartIsNoLeftover(t *testing.T) {
	t.Parallel()
	for _, s := range []*sim.Cluster{sim.New(t, strict), sim.NewWith(t, "")} {
		s.RunFor(time.Second)
		crash(s, func() { withOldMessages(s) })
		s.RunFor(20 * time.Minute)
		if got := firing(s); !strings.Contains(got, "no-consumers dead-letters") || strings.Contains(got, "old:") {
			t.Errorf("got %q", got)
		}
	}
}

func TestLeftoverWithoutAContractLastsUntilItGetsWorse(t *testing.T) {
	t.Parallel()
	const old, worse = "old:wait old:no-consumers old:dead-letters", "wait no-consumers dead-letters"
	for name, c := range map[string]struct {
		change func(*sim.Cluster)
		want   string
	}{
		"more messages":          {func(s *sim.Cluster) { s.Orders.Publish(800) }, old},
		"ten times the messages": {func(s *sim.Cluster) { s.Orders.Publish(900) }, worse},
		"a new dead letter":      {func(s *sim.Cluster) { s.DLQ.Ready++ }, worse},
		"another rule": {func(s *sim.Cluster) {
			s.Orders.Arguments = new(*s.Orders.Arguments)
			s.Orders.Arguments.MaxLength = model.Some[int64](105)
		}, worse + " queue-full"},
	} {
		t.Run(name, func(t *testing.T) {
			s := withOldMessages(sim.NewWith(t, ""))
			s.RunFor(time.Second)
			crash(s, func() { s.Orders.Publish(1) })
			runOnlyLeftovers(s, 30*time.Minute)
			crash(s, func() { c.change(s) })
			s.RunFor(10 * time.Minute)
			rig.Want(t, "findings", firing(s), c.want)
		})
	}
}

func TestLeftoverStaysWhenItsQueueGetsAContract(t *testing.T) {
	t.Parallel()
	s := withOldMessages(sim.NewWith(t, ""))
	s.RunFor(time.Minute)
	s.Reload(`contracts: [{queues: "orders*", owner: payments, ` + strict + `}]`)
	runOnlyLeftovers(s, 10*time.Minute)
	rig.Want(t, "findings", firing(s), allOld)
}

func TestReplicaThatTakesOverKeepsOnlyTheLeadersLeftovers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// newMessages come after the leader's first sweep, and before the follower's.
		newMessages, watched int
		want                 string
	}{
		"it has watched the same":     {0, 60, allOld},
		"it has not swept yet":        {0, 0, allOld},
		"its first sweep was later":   {5, 60, newBacklog},
		"it comes after new messages": {5, 0, newBacklog},
	} {
		t.Run(name, func(t *testing.T) {
			s := withOldMessages(sim.New(t, strict))
			s.RunFor(time.Minute)
			leader := saved(s).Tracker
			s.Orders.Publish(int64(c.newMessages))
			s.Loop = monitor.NewLoop(s.Now, s.Config, "prod", notify.Memory{})
			s.RunFor(time.Duration(c.watched) * time.Second)
			s.Loop.Step(s.Now, monitor.Event{Saved: &leader})
			s.RunFor(10 * time.Minute)
			rig.Want(t, "findings", firing(s), c.want)
		})
	}
}
