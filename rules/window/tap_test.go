package window_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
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
		"it fails": func(s *sim.Cluster) {
			reading := &model.TapReading{Queue: s.DLQ.ID, Problem: sim.Refused}
			s.Observe(model.Observation{Source: model.TapSource, Tap: reading})
		},
		"it is turned off": func(s *sim.Cluster) {
			s.Reload(`contracts: [{queues: orders, owner: payments}, {queues: emails, owner: checkout}]`)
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
