package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestNamedQueueIsMissingUntilItIsDeclared(t *testing.T) {
	s := newSimWith(t, `contracts: [{queues: invoices, owner: payments}]`)
	s.run(3 * time.Minute)
	if f := s.fires(model.QueueMissing); f.Queue != "invoices" || f.Owner != "payments" {
		t.Errorf("got %+v", f)
	}
	s.declare("invoices", model.Settings{})
	s.run(70 * time.Second)
	s.clear(model.QueueMissing)
	if s.ending() != model.Recovered {
		t.Errorf("it ended as %q", s.ending())
	}
}

func TestCriticalQueueThatGoesIsMissingForADayEvenAcrossARestart(t *testing.T) {
	s := newSim(t, "tier: critical")
	s.run(time.Minute)
	s.restart()
	delete(s.queues, "orders")
	s.run(time.Minute)
	s.fires(model.QueueMissing)
	s.wait(24 * time.Hour)
	s.run(2 * time.Minute)
	s.clear(model.QueueMissing)
	if s.ending() != model.Deleted {
		t.Errorf("it ended as %q", s.ending())
	}
}

func TestStandardQueueUnderAGlobMayGo(t *testing.T) {
	s := newSim(t, "")
	s.run(time.Minute)
	delete(s.queues, "orders")
	s.run(10 * time.Minute)
	s.quiet(model.QueueMissing)
}

func TestQueueInAHiddenVhostIsNotMissing(t *testing.T) {
	s := newSimWith(t, `contracts: [{queues: orders, owner: payments, tier: critical}]`)
	s.run(time.Minute)
	s.vhost.Problem = refused
	s.run(10 * time.Minute)
	s.unknown(model.QueueMissing)
}
