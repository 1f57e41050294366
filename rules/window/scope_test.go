package window_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

const ordersByName = `contracts: [{queues: orders, owner: payments, max_ready: 1}]`

func TestIncidentOfANamedQueueStaysOpenWhileItsVhostIsHidden(t *testing.T) {
	s := sim.NewWith(t, ordersByName)
	s.Orders.Publish(2)
	s.RunFor(3 * time.Minute)
	s.Vhost.Problem = sim.Refused
	s.RunFor(5 * time.Minute)
	s.ExpectFiringUnknown(model.Backlog)
}

func TestNamedQueueThatIsDeletedClosesAsDeletedAndIsThenMissing(t *testing.T) {
	s := sim.NewWith(t, ordersByName)
	s.Orders.Publish(2)
	s.RunFor(3 * time.Minute)
	delete(s.Queues, "orders")
	s.RunFor(3 * time.Minute)
	if !s.Endings[model.Deleted] {
		t.Errorf("it ended as %v", s.Endings)
	}
	s.ExpectNoRecovery()
	s.ExpectFiring(model.QueueMissing)
}

func TestDeadLettersThatAreNoLongerJudgedHaveNotRecovered(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*sim.Cluster)
		want   model.Ending
	}{
		"the DLQ is deleted": {func(s *sim.Cluster) { delete(s.Queues, "orders.dlq") }, model.Discarded},
		"the DLQ becomes shared": {
			func(s *sim.Cluster) { s.Declare("emails", sim.DeadLetterTo("dlx", "orders")) },
			model.Unwatched,
		},
		"the rule is disabled": {func(s *sim.Cluster) { s.Reload(`defaults: {disable: dead-letters}`) }, model.Unwatched},
		"it becomes an archive": {func(s *sim.Cluster) {
			s.Reload(`contracts: [{queues: orders.dlq, owner: payments, holds_messages: true}]`)
		}, model.Unwatched},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "")
			s.DLQ.Ready = 1
			s.RunFor(30 * time.Second)
			c.change(s)
			s.RunFor(3 * time.Minute)
			if len(s.Endings) != 1 || !s.Endings[c.want] {
				t.Errorf("it ended as %v, want %s", s.Endings, c.want)
			}
		})
	}
}

func TestMissingQueueThatAppearsRecoversAlthoughAnotherVhostIsHidden(t *testing.T) {
	s := sim.NewWith(t, `contracts: [{queues: invoices, owner: payments}]`)
	s.RunFor(3 * time.Minute)
	s.Declare("invoices", model.Settings{})
	s.OtherVhosts = []model.Vhost{{Name: "secret", Problem: sim.Refused}}
	s.RunFor(2 * time.Minute)
	s.ExpectNoFinding(model.QueueMissing)
}

func TestRestartWithoutTheTopologyClosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		rule  model.Rule
		setUp func(*sim.Cluster) (each func())
	}{
		"a DLQ that only its binding identifies": {model.DeadLetters, func(s *sim.Cluster) func() {
			s.Declare("failures", model.Settings{}).Ready = 1
			s.Bind("dlx", "orders", "failures")
			return func() {}
		}},
		"a shared DLQ named after one source": {model.DeadLetters, func(s *sim.Cluster) func() {
			s.Declare("emails", sim.DeadLetterTo("dlx", "orders"))
			return func() { s.DLQ.Ready = 1 }
		}},
		"a length limit from a policy": {model.QueueFull, func(s *sim.Cluster) func() {
			s.Topology.Policies = []model.Policy{{
				Vhost: "/", Name: "cap", Pattern: "^orders$", ApplyTo: "queues",
				Definition: model.Table{"max-length": []byte("10")},
			}}
			s.Orders.Publish(10)
			return func() { s.Orders.Publish(1); s.Orders.Work(1) }
		}},
		"a shovel": {model.LinkDown, func(s *sim.Cluster) func() {
			link := model.Link{Kind: "shovel", Vhost: "/", Name: "to-dr", Queue: "orders", Running: model.Some(false)}
			s.Topology.Links = []model.Link{link}
			return func() {}
		}},
		"a hung channel": {model.Stalled, func(s *sim.Cluster) func() {
			return s.FiveConsumers(func(i int) bool { return i != 3 }, false)
		}},
		"an app's unroutable key": {model.Unroutable, func(s *sim.Cluster) func() {
			s.AppPublishes(model.Publishing{Published: 10})
			s.Activity.Publishing[0].RoutingKeys = []string{"odrer"}
			return func() { s.Vhost.Dropped.Value++ }
		}},
	} {
		for how, problem := range map[string]*model.Problem{"late": nil, "failed": sim.Refused} {
			t.Run(name+", "+how, func(t *testing.T) {
				s := sim.NewWithApp(t, "tier: critical")
				each := c.setUp(s)
				s.RunFor(4*time.Minute, each)
				before := s.ExpectFiring(c.rule)
				s.Restart()
				s.TopologyLate, s.TopologyProblem = problem == nil, problem
				s.RunFor(3*time.Minute, each)
				if len(s.Endings) > 0 {
					t.Fatalf("an incident ended as %v", s.Endings)
				}
				s.TopologyLate, s.TopologyProblem = false, nil
				s.RunFor(3*time.Minute, each)
				if after := s.ExpectFiring(c.rule); !after.Since.Equal(before.Since) {
					t.Error("it began again")
				}
			})
		}
	}
}

func TestWithoutTheTopologyDeadLettersStillFireAndResolve(t *testing.T) {
	s := sim.New(t, "")
	s.TopologyProblem, s.DLQ.Ready = sim.Refused, 1
	s.RunFor(10 * time.Second)
	s.ExpectFiring(model.DeadLetters)
	s.DLQ.Ready = 0
	s.RunFor(2 * time.Minute)
	s.ExpectNoFinding(model.DeadLetters)
}

func TestFirstStartIsJudgedOnlyOnceASweepHasFollowedTheTopology(t *testing.T) {
	s := sim.New(t, "")
	s.TopologyLate, s.DLQ.Ready = true, 1
	s.RunFor(10 * time.Second)
	s.PollTopology()
	if s.Loop.Update().Swept {
		t.Error("no queue has been judged yet, so old problems would look new")
	}
	s.RunFor(sim.SweepPeriod)
	if !s.Loop.Update().Swept {
		t.Error("it never says that it has been swept")
	}
}

func TestProblemThatTurnsIntoAnotherIsOneIncident(t *testing.T) {
	t.Run("growth crosses its limit", func(t *testing.T) {
		s := sim.New(t, "max_ready: 3000")
		s.RunFor(15*time.Minute, func() { s.Orders.Publish(25); s.Orders.Work(20) })
		s.ExpectFiring(model.Backlog)
		s.ExpectNoRecovery()
	})
	t.Run("a hung consumer dies", func(t *testing.T) {
		s := sim.New(t, "")
		s.Orders.Publish(1)
		s.Orders.Deliver(1)
		s.RunFor(15 * time.Minute)
		s.Orders.Consumers, s.Orders.Ready, s.Orders.Unacked = 0, 1, 0
		s.RunFor(3 * time.Minute)
		s.ExpectFiring(model.NoConsumers)
		s.ExpectNoRecovery()
	})
}
