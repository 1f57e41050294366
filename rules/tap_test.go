package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
)

// sharedAndTapped has three dead letters of "emails" in a DLQ that "orders" feeds too.
func sharedAndTapped(t *testing.T) *sim {
	s := newSimWith(t, `contracts: [{queues: orders, owner: payments, tap: true}, {queues: emails, owner: checkout}]`)
	s.declare("emails", deadLetterTo("dlx", "orders"))
	s.run(10 * time.Second)
	s.tapped(model.Deaths{Source: "emails", Reason: "rejected", Count: 3})
	s.dlq.ready = 3
	s.run(20 * time.Second)
	return s
}

func TestWhatASharedDLQGetsWithoutItsTapGoesToTheDefaultOwner(t *testing.T) {
	for name, lose := range map[string]func(*sim){
		"it fails": func(s *sim) {
			s.observe(model.Observation{Source: model.TapSource, Tap: &model.TapReading{Queue: id("orders.dlq"), Problem: refused}})
		},
		"it is turned off": func(s *sim) {
			s.reload(`contracts: [{queues: orders, owner: payments}, {queues: emails, owner: checkout}]`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sharedAndTapped(t)
			lose(s)
			s.dlq.ready += 500
			s.run(3 * time.Minute)
			if !slices.ContainsFunc(s.findings(model.DeadLetters), func(f model.TrackedFinding) bool { return f.Owner == "platform" && f.Value >= 500 }) {
				t.Errorf("nobody hears of them: %+v", s.findings(model.DeadLetters))
			}
			s.neverRecovered()
		})
	}
}

func TestTapLeavesWhatWasSavedAsItIs(t *testing.T) {
	s := sharedAndTapped(t)
	saved := s.loop.Progress()
	s.loop = monitor.NewLoop(s.now, s.cfg, "prod", notify.Memory{Progress: saved})
	s.run(time.Minute)
	s.tapped(model.Deaths{Source: "emails", Reason: "rejected", Count: 1})
	if i := slices.IndexFunc(saved, func(p model.Progress) bool { return len(p.Deaths) > 0 }); saved[i].Deaths[0].Count != 3 {
		t.Error("it wrote to what the ledger may be reading")
	}
}

func TestTapPlacedWhileTheDepthIsUnknownHidesNoOlderDeadLetters(t *testing.T) {
	s := newSimWith(t, `contracts: [{queues: orders, owner: payments, tap: true}, {queues: emails, owner: checkout}]`)
	s.declare("emails", deadLetterTo("dlx", "orders"))
	s.dlq.ready = 7
	s.run(10 * time.Second)
	s.dlq.spoil = noCounts
	s.run(10 * time.Second)
	s.dlq.ready++
	s.tapped(model.Deaths{Source: "emails", Reason: "rejected", Count: 1})
	s.run(2 * time.Minute)
	s.dlq.spoil = nil
	s.run(2 * time.Minute)
	s.neverRecovered()
}
