package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestBacklogFiresOnceItHasLastedAndResolvesOnceItHasStayedAway(t *testing.T) {
	s := newSim(t, "max_ready: 100")
	s.orders.publish(101)
	busy := func() { s.orders.publish(5); s.orders.work(5) }
	s.run(110*time.Second, busy)
	if found := s.findings(model.Backlog); len(found) != 1 || found[0].State != model.Pending {
		t.Fatalf("want pending, got %+v", found)
	}
	s.run(20*time.Second, busy)
	if f := s.fires(model.Backlog, "101 messages ready", "100"); f.Owner != "payments" || !strings.Contains(f.Cause, "5/s") {
		t.Errorf("got %+v", f)
	}
	s.orders.work(101)
	s.run(50 * time.Second)
	if len(s.findings(model.Backlog)) != 1 {
		t.Error("it resolved before resolve_after")
	}
	s.run(20 * time.Second)
	s.clear(model.Backlog)
}

func TestBacklogAtTheLimitOrInTheDLQIsNone(t *testing.T) {
	s := newSim(t, "max_ready: 100, max_dead_letters: 1000")
	s.orders.publish(100)
	s.dlq.ready = 500
	s.run(5 * time.Minute)
	s.quiet(model.Backlog)
}

func TestBacklogWithoutCountsIsUnknown(t *testing.T) {
	s := newSim(t, "max_ready: 100")
	s.orders.spoil = noCounts
	s.run(time.Minute)
	s.unknown(model.Backlog)
}

func TestLiveLaneOwnsReadyUntilItGoesStale(t *testing.T) {
	s := newSim(t, "max_ready: 100")
	s.run(10 * time.Second)
	s.run(10*time.Second, func() {
		s.observe(model.Observation{Source: model.ProbeSource, Period: time.Second, Probes: []model.Probe{{Queue: id("orders"), Ready: 500}}})
	})
	if found := s.findings(model.Backlog); len(found) != 1 || found[0].Value != 500 {
		t.Fatalf("a sweep's older count overruled the probe: %+v", found)
	}
	s.run(10 * time.Second)
	s.clear(model.Backlog)
}
