package window_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
	"github.com/thumper/thumper/topology"
)

// sharedAndTapped has three dead letters of "emails" in a DLQ that "orders" feeds too.
func sharedAndTapped(t *testing.T) *sim.Cluster {
	s := sim.NewWith(t, `contracts: [{queues: orders, owner: payments, tap: true}, {queues: emails, owner: checkout}]`)
	s.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
	s.RunFor(10 * time.Second)
	s.Tap(model.Deaths{Source: "emails", Reason: "rejected", Count: 3})
	s.DLQ.Ready = 3
	s.RunFor(20 * time.Second)
	return s
}

func TestWhatASharedDLQGetsWithoutItsTapGoesToTheDefaultOwner(t *testing.T) {
	for name, lose := range map[string]func(*sim.Cluster){
		"it fails": failTap,
		"it has become unsafe": func(s *sim.Cluster) {
			s.Orders.Type = model.Quorum
			changed := *s.Orders.Arguments
			changed.DeadLetterStrategy, changed.Overflow = "at-least-once", "reject-publish"
			s.Orders.Arguments = &changed
		},
		"it is turned off": func(s *sim.Cluster) {
			s.Reload(`contracts: [{queues: orders, owner: payments}, {queues: emails, owner: checkout}]`)
			s.Tap() // it was on its way during the reload
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sharedAndTapped(t)
			lose(s)
			s.DLQ.Ready += 500
			s.RunFor(3 * time.Minute)
			toDefaultOwner := func(f model.TrackedFinding) bool { return f.Owner == "platform" && f.Value >= 500 }
			if !slices.ContainsFunc(s.Findings(model.DeadLetters), toDefaultOwner) {
				t.Errorf("nobody is notified: %+v", s.Findings(model.DeadLetters))
			}
			s.ExpectNoRecovery()
		})
	}
}

func failTap(s *sim.Cluster) {
	reading := &model.TapReading{Queue: s.DLQ.ID, Problem: sim.Refused}
	s.Observe(model.Observation{Source: model.TapSource, Tap: reading})
}

// expectCounts checks the count of each owner's finding.
func expectCounts(s *sim.Cluster, want map[string]float64) {
	s.Helper()
	got := map[string]float64{}
	for _, f := range s.Findings(model.DeadLetters) {
		got[f.Owner] += f.Value
	}
	if !maps.Equal(got, want) {
		s.Errorf("got %v, want %v", got, want)
	}
}

func TestDeadLettersThatHaveLeftHideNoneThatArriveWithoutTheTap(t *testing.T) {
	s := sharedAndTapped(t)
	s.DLQ.Ready = 1 // another tool took two
	s.RunFor(10 * time.Minute)
	failTap(s)
	s.DLQ.Ready += 2
	s.RunFor(time.Minute)
	if !slices.ContainsFunc(s.Findings(model.DeadLetters), func(f model.TrackedFinding) bool {
		return f.Owner == "platform" && f.Value == 2
	}) {
		t.Errorf("nobody is notified: %+v", s.Findings(model.DeadLetters))
	}
}

func TestWhatAConsumerTakesWithoutTheTapGoesToTheDefaultOwner(t *testing.T) {
	s := sharedAndTapped(t)
	failTap(s)
	s.DLQ.Consumers, s.DLQ.Ready = 1, s.DLQ.Ready+40
	s.DLQ.Work(43)
	s.RunFor(time.Minute)
	expectCounts(s, map[string]float64{"checkout": 3, "platform": 40})
}

// replay moves count messages of the source, and leaves the markers that a command would.
func replay(s *sim.Cluster, source string, count int) {
	earlier := s.DLQ.Read.Markers
	s.DLQCommand(func() { s.DLQ.Work(int64(count)) })
	marker := topology.ReplayMarker(s.DLQ.ID.Name, fmt.Sprint(s.Seconds), source, count)
	s.DLQ.Read.Markers = slices.Concat(earlier, s.DLQ.Read.Markers, []string{marker})
	s.RunFor(90 * time.Second)
}

func TestATeamsReplayLowersOnlyItsOwnCountInASharedDLQ(t *testing.T) {
	s := sharedAndTapped(t)
	s.Tap(model.Deaths{Source: "orders", Reason: "rejected", Count: 9})
	s.DLQ.Ready += 9
	s.RunFor(20 * time.Second)

	replay(s, "orders", 3) // as many as the other team has
	expectCounts(s, map[string]float64{"checkout": 3, "payments": 6})
	s.Restart()
	s.RunFor(time.Minute)
	s.Tap()
	expectCounts(s, map[string]float64{"checkout": 3, "payments": 6})
	replay(s, "orders", 6)
	expectCounts(s, map[string]float64{"checkout": 3})
	replay(s, "emails", 3)
	expectCounts(s, map[string]float64{})
}

func TestAReplayOfMessagesFromBeforeTheTapLowersTheDefaultOwnersCount(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: orders, owner: payments, tap: true}, {queues: emails, owner: checkout}]`)
	s.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
	s.DLQ.Ready = 7
	s.RunFor(10 * time.Second)
	s.Tap(model.Deaths{Source: "emails", Reason: "rejected", Count: 3})
	s.DLQ.Ready += 3
	s.RunFor(20 * time.Second)
	expectCounts(s, map[string]float64{"checkout": 3, "platform": 7})
	replay(s, "orders", 7)
	expectCounts(s, map[string]float64{"checkout": 3})
}

func TestTapDoesNotChangeTheSavedProgress(t *testing.T) {
	s := sharedAndTapped(t)
	saved := s.Loop.Progress()
	s.Loop = monitor.NewLoop(s.Now, s.Config, "prod", notify.Memory{Progress: saved})
	s.RunFor(time.Minute)
	s.Tap(model.Deaths{Source: "emails", Reason: "rejected", Count: 1})
	i := slices.IndexFunc(saved, func(p model.Progress) bool { return len(p.Deaths) > 0 })
	if saved[i].Deaths[0].Count != 3 {
		t.Error("it wrote to what the ledger may be reading")
	}
}

func TestTapPlacedWhileTheDepthIsUnknownHidesNoOlderDeadLetters(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: orders, owner: payments, tap: true}, {queues: emails, owner: checkout}]`)
	s.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
	s.DLQ.Ready = 7
	s.RunFor(10 * time.Second)
	s.DLQ.Override = sim.NoCounts
	s.RunFor(10 * time.Second)
	s.DLQ.Ready++
	s.Tap(model.Deaths{Source: "emails", Reason: "rejected", Count: 1})
	s.RunFor(2 * time.Minute)
	s.DLQ.Override = nil
	s.RunFor(2 * time.Minute)
	s.ExpectNoRecovery()
}
