package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

const ordersByName = `contracts: [{queues: orders, owner: payments, max_ready: 1}]`

func TestIncidentOfANamedQueueStaysOpenWhileItsVhostIsHidden(t *testing.T) {
	s := newSimWith(t, ordersByName)
	s.orders.publish(2)
	s.run(3 * time.Minute)
	s.vhost.Problem = refused
	s.run(5 * time.Minute)
	s.held(model.Backlog)
}

func TestNamedQueueThatIsDeletedClosesAsDeletedAndIsThenMissing(t *testing.T) {
	s := newSimWith(t, ordersByName)
	s.orders.publish(2)
	s.run(3 * time.Minute)
	delete(s.queues, "orders")
	s.run(3 * time.Minute)
	if !s.endings[model.Deleted] {
		t.Errorf("it ended as %v", s.endings)
	}
	s.neverRecovered()
	s.fires(model.QueueMissing)
}

func TestDeadLettersThatAreNoLongerJudgedHaveNotRecovered(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*sim)
		want   model.Ending
	}{
		"the DLQ is deleted":     {func(s *sim) { delete(s.queues, "orders.dlq") }, model.Deleted},
		"the DLQ becomes shared": {func(s *sim) { s.declare("emails", deadLetterTo("dlx", "orders")) }, model.Unwatched},
		"the rule is disabled":   {func(s *sim) { s.reload(`defaults: {disable: dead-letters}`) }, model.Unwatched},
		"it becomes an archive":  {func(s *sim) { s.reload(`contracts: [{queues: orders.dlq, owner: payments, holds_messages: true}]`) }, model.Unwatched},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, "")
			s.dlq.ready = 1
			s.run(30 * time.Second)
			c.change(s)
			s.run(3 * time.Minute)
			if len(s.endings) != 1 || !s.endings[c.want] {
				t.Errorf("it ended as %v, want %s", s.endings, c.want)
			}
		})
	}
}

func TestMissingQueueThatAppearsRecoversThoughAnotherVhostIsHidden(t *testing.T) {
	s := newSimWith(t, `contracts: [{queues: invoices, owner: payments}]`)
	s.run(3 * time.Minute)
	s.declare("invoices", model.Settings{})
	s.others = []model.Vhost{{Name: "secret", Problem: refused}}
	s.run(2 * time.Minute)
	s.clear(model.QueueMissing)
}

func TestRestartWithoutTheTopologyClosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		rule  model.Rule
		setUp func(*sim) (each func())
	}{
		"a DLQ that only its binding reveals": {model.DeadLetters, func(s *sim) func() {
			s.declare("graveyard", model.Settings{}).ready = 1
			s.bind("dlx", "orders", "graveyard")
			return func() {}
		}},
		"a shared DLQ named after one source": {model.DeadLetters, func(s *sim) func() {
			s.declare("emails", deadLetterTo("dlx", "orders"))
			return func() { s.dlq.ready = 1 }
		}},
		"a length limit from a policy": {model.QueueFull, func(s *sim) func() {
			s.topology.Policies = []model.Policy{{Vhost: "/", Name: "cap", Pattern: "^orders$", ApplyTo: "queues", Definition: model.Table{"max-length": []byte("10")}}}
			s.orders.publish(10)
			return func() { s.orders.publish(1); s.orders.work(1) }
		}},
		"a shovel": {model.LinkDown, func(s *sim) func() {
			s.topology.Links = []model.Link{{Kind: "shovel", Vhost: "/", Name: "to-dr", Queue: "orders", Running: model.Some(false)}}
			return func() {}
		}},
		"a hung channel": {model.Stalled, func(s *sim) func() { return fiveConsumers(s, func(i int) bool { return i != 3 }, false) }},
		"an app's stray key": {model.Unroutable, func(s *sim) func() {
			s.publishing(model.Publishing{Published: 10})
			s.activity.Publishing[0].RoutingKeys = []string{"odrer"}
			return func() { s.vhost.Dropped.Value++ }
		}},
	} {
		for how, problem := range map[string]*model.Problem{"late": nil, "failed": refused} {
			t.Run(name+", "+how, func(t *testing.T) {
				s := newAppSim(t, "tier: critical")
				each := c.setUp(s)
				s.run(4*time.Minute, each)
				before := s.fires(c.rule)
				s.restart()
				s.topologyLate, s.topologyProblem = problem == nil, problem
				s.run(3*time.Minute, each)
				if len(s.endings) > 0 {
					t.Fatalf("an incident ended as %v", s.endings)
				}
				s.topologyLate, s.topologyProblem = false, nil
				s.run(3*time.Minute, each)
				if after := s.fires(c.rule); !after.Since.Equal(before.Since) {
					t.Error("it began again")
				}
			})
		}
	}
}

func TestWithoutTheTopologyDeadLettersStillFireAndResolve(t *testing.T) {
	s := newSim(t, "")
	s.topologyProblem, s.dlq.ready = refused, 1
	s.run(10 * time.Second)
	s.fires(model.DeadLetters)
	s.dlq.ready = 0
	s.run(2 * time.Minute)
	s.clear(model.DeadLetters)
}

func TestFirstStartIsJudgedOnlyOnceASweepHasFollowedTheTopology(t *testing.T) {
	s := newSim(t, "")
	s.topologyLate, s.dlq.ready = true, 1
	s.run(10 * time.Second)
	s.lookAtTopology()
	if s.loop.Update().Swept {
		t.Error("no queue has been judged yet, so old problems would be news")
	}
	s.run(sweepPeriod)
	if !s.loop.Update().Swept {
		t.Error("it never says that it has been swept")
	}
}

func TestProblemThatTurnsIntoAnotherIsOneIncident(t *testing.T) {
	t.Run("growth crosses its limit", func(t *testing.T) {
		s := newSim(t, "max_ready: 3000")
		s.run(15*time.Minute, func() { s.orders.publish(25); s.orders.work(20) })
		s.fires(model.Backlog)
		s.neverRecovered()
	})
	t.Run("a hung consumer dies", func(t *testing.T) {
		s := newSim(t, "")
		s.orders.publish(1)
		s.orders.deliver(1)
		s.run(15 * time.Minute)
		s.orders.consumers, s.orders.ready, s.orders.unacked = 0, 1, 0
		s.run(3 * time.Minute)
		s.fires(model.NoConsumers)
		s.neverRecovered()
	})
}
