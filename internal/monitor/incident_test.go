package monitor_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

// withPendingBacklog has a backlog that fires after a minute, and has been in breach for that long.
func withPendingBacklog(t *testing.T, d time.Duration) *sim.Cluster {
	s := sim.New(t, "tier: standard, max_ready: 50, for: 1m")
	s.RunFor(time.Minute)
	s.Orders.Publish(1000)
	s.RunFor(d+time.Second, func() { s.Orders.Work(1) })
	rig.Want(t, "state", s.Findings(model.Backlog)[0].State, model.Pending)
	return s
}

func TestBreachThatEndsBeforeItFiresIsNoIncidentAfterACrash(t *testing.T) {
	t.Parallel()
	s := withPendingBacklog(t, 55*time.Second)
	crash(s, func() { s.Orders.Work(1000) })
	s.RunFor(time.Minute)
	rig.Want(t, "incidents", len(s.Loop.Update().Incidents), 0)
}

func TestBreachThatWasAboutToFireAtACrashFiresOnceItIsSeenAgain(t *testing.T) {
	t.Parallel()
	s := withPendingBacklog(t, 55*time.Second)
	crash(s, nothing)
	s.RunFor(sim.SweepPeriod + time.Second)
	s.ExpectFiring(model.Backlog)
}

func TestReplicaThatSawABreachEndInTimeDoesNotReportIt(t *testing.T) {
	t.Parallel()
	s := withPendingBacklog(t, 55*time.Second)
	leader := saved(s).Tracker
	s.Orders.Work(1000)
	s.RunFor(10 * time.Second)
	s.Loop.Step(s.Now, monitor.Event{Saved: &leader})
	s.RunFor(time.Minute)
	rig.Want(t, "incidents", len(s.Loop.Update().Incidents), 0)
}

// expectLasted checks the evidence of the only incident. It may be off by a sweep and the statistics interval.
func expectLasted(s *sim.Cluster, from, to time.Time) model.Incident {
	s.Helper()
	const allowed = sim.SweepPeriod + 5*time.Second
	incidents := s.Loop.Update().Incidents
	if len(incidents) != 1 || incidents[0].Open() {
		s.Fatalf("got %+v", incidents)
	}
	in := incidents[0]
	if early, late := in.FirstEvidence().Sub(from), in.LastEvidence().Sub(to); max(early.Abs(), late.Abs()) > allowed {
		s.Errorf("the first evidence is off by %s, and the last by %s", early, late)
	}
	return in
}

func TestIncidentLastsFromTheFirstEvidenceToTheLast(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*sim.Queue){
		"a hang":       func(q *sim.Queue) { q.Deliver(1 - q.Unacked) },
		"no consumer":  func(q *sim.Queue) { q.Consumers = 0 },
		"a crash loop": func(q *sim.Queue) { q.Requeue(1); q.Redelivered++ },
	} {
		for _, lag := range []int{0, 4} {
			t.Run(name, func(t *testing.T) {
				s := sim.New(t, "tier: critical")
				s.Orders.DepthLag, s.Orders.CountersLag = lag, lag
				work := func() {
					s.Orders.Consumers = 1
					s.Orders.Publish(1)
					s.Orders.Ack(s.Orders.Unacked)
					s.Orders.Work(1000)
				}
				s.RunFor(62*time.Second, work)
				from := s.Now
				s.RunFor(5*time.Minute+12*time.Second, func() { s.Orders.Publish(1); fault(s.Orders) })
				to := s.Now
				s.RunFor(4*time.Minute, work)
				expectLasted(s, from, to)
			})
		}
	}
}

func TestEndedFindingHasItsPeakAndLastEvidenceAfterARestart(t *testing.T) {
	t.Parallel()
	s := sim.New(t, "tier: critical")
	s.RunFor(time.Minute)
	from := s.Now
	for _, depth := range []int64{38, 311} {
		s.DLQ.Ready = depth
		s.RunFor(10 * time.Second)
	}
	crash(s, func() { s.DLQ.Ready = 38 })
	s.RunFor(10*time.Minute + 40*time.Second)
	to := s.Now
	s.Loop.Stop()
	crash(s, func() { s.DLQ.Ready = 0 })
	s.RunFor(3 * time.Minute)
	f := expectLasted(s, from, to).Findings[0]
	if f.Peak != 311 || !strings.HasPrefix(f.Summary, "311 dead letters") {
		t.Errorf("the peak is %v, and the summary %q", f.Peak, f.Summary)
	}
}

func TestQueueThatIsDownFoldsOnlyIntoOneOfItsOwnNodes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stats model.QueueStats
		folds bool
	}{
		"on the lost node":  {model.QueueStats{Node: "rabbit@b"}, true},
		"on a healthy node": {model.QueueStats{Node: "rabbit@a"}, false},
		"with a member on the lost node": {
			model.QueueStats{Node: "rabbit@a", Members: 2, Online: 1, MemberNodes: "rabbit@a rabbit@b"}, true,
		},
		"with members only on healthy nodes": {
			model.QueueStats{Node: "rabbit@a", Members: 2, Online: 1, MemberNodes: "rabbit@a rabbit@c"}, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "tier: critical")
			s.RunFor(time.Minute)
			s.StopNode(1)
			s.Orders.Override = func(stats *model.QueueStats) { *stats, stats.State = c.stats, "down" }
			s.RunFor(time.Minute)
			crash(s, nothing)
			s.ExpectFiringUnknown(model.QueueDown)
			for _, in := range s.Loop.Update().Incidents {
				if in.Subject.Name == "orders" {
					rig.Want(t, "folded", in.FoldedInto != nil, c.folds)
				}
			}
		})
	}
}

func TestSteadyBreachThatEndsAfterACrashLastsUntilTheFirstSweep(t *testing.T) {
	t.Parallel()
	s := sim.New(t, "tier: critical")
	s.RunFor(time.Minute)
	from := s.Now
	s.DLQ.Ready = 5
	s.RunFor(time.Hour)
	s.Loop.Stop()
	crash(s, nothing)
	s.RunFor(time.Hour)
	crash(s, func() { s.DLQ.Ready = 0 })
	to := s.Now
	s.RunFor(3 * time.Minute)
	expectLasted(s, from, to)
}
