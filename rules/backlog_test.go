package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestBacklogFiresAfterForAndResolvesAfterResolveAfter(t *testing.T) {
	s := sim.New(t, "max_ready: 100")
	s.Orders.Publish(101)
	busy := func() { s.Orders.Publish(5); s.Orders.Work(5) }
	s.RunFor(110*time.Second, busy)
	if found := s.Findings(model.Backlog); len(found) != 1 || found[0].State != model.Pending {
		t.Fatalf("want pending, got %+v", found)
	}
	s.RunFor(20*time.Second, busy)
	f := s.ExpectFiring(model.Backlog, "101 messages ready", "100")
	if f.Owner != "payments" || !strings.Contains(f.Cause, "5/s") {
		t.Errorf("got %+v", f)
	}
	s.Orders.Work(101)
	s.RunFor(50 * time.Second)
	if len(s.Findings(model.Backlog)) != 1 {
		t.Error("it resolved before resolve_after")
	}
	s.RunFor(20 * time.Second)
	s.ExpectNoFinding(model.Backlog)
}

func TestDepthAtTheLimitOrInTheDLQIsNotABacklog(t *testing.T) {
	s := sim.New(t, "max_ready: 100, max_dead_letters: 1000")
	s.Orders.Publish(100)
	s.DLQ.Ready = 500
	s.RunFor(5 * time.Minute)
	s.ExpectQuiet(model.Backlog)
}

func TestBacklogWithoutCountsIsUnknown(t *testing.T) {
	s := sim.New(t, "max_ready: 100")
	s.Orders.Override = sim.NoCounts
	s.RunFor(time.Minute)
	s.ExpectUnknown(model.Backlog)
}

func TestProbeOverridesTheSweepUntilItIsStale(t *testing.T) {
	s := sim.New(t, "tier: critical, max_ready: 100")
	s.RunFor(10 * time.Second)
	s.RunFor(10*time.Second, func() { s.Probe("orders", 500) })
	if found := s.Findings(model.Backlog); len(found) != 1 || found[0].Value != 500 {
		t.Fatalf("a sweep's older count replaced the probe: %+v", found)
	}
	s.RunFor(10 * time.Second)
	s.ExpectNoFinding(model.Backlog)
}
