package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestNamedQueueIsMissingUntilItIsDeclared(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: invoices, owner: payments}]`)
	s.RunFor(3 * time.Minute)
	if f := s.ExpectFiring(model.QueueMissing); f.Queue != "invoices" || f.Owner != "payments" {
		t.Errorf("got %+v", f)
	}
	s.Declare("invoices", model.Settings{})
	s.RunFor(70 * time.Second)
	s.ExpectNoFinding(model.QueueMissing)
	if s.LastEnding() != model.Recovered {
		t.Errorf("it ended as %q", s.LastEnding())
	}
}

func TestDeletedCriticalQueueIsMissingForADayEvenAcrossARestart(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.RunFor(time.Minute)
	s.Restart()
	delete(s.Queues, "orders")
	s.RunFor(time.Minute)
	s.ExpectFiring(model.QueueMissing)
	s.Idle(24 * time.Hour)
	s.RunFor(2 * time.Minute)
	s.ExpectNoFinding(model.QueueMissing)
	if s.LastEnding() != model.Deleted {
		t.Errorf("it ended as %q", s.LastEnding())
	}
}

func TestStandardQueueUnderAGlobMayBeDeleted(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(time.Minute)
	delete(s.Queues, "orders")
	s.RunFor(10 * time.Minute)
	s.ExpectQuiet(model.QueueMissing)
}

func TestQueueInAHiddenVhostIsNotMissing(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: orders, owner: payments, tier: critical}]`)
	s.RunFor(time.Minute)
	s.Vhost.Problem = sim.Refused
	s.RunFor(10 * time.Minute)
	s.ExpectUnknown(model.QueueMissing)
}
