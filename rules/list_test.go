package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestRareFailuresDoNotRecoverWhenARestartLosesTheirCounts(t *testing.T) {
	for rule, fail := range map[model.Rule]func(*sim.Cluster){
		model.PublishFailures: func(s *sim.Cluster) { s.Activity.Publishing[0].Returned = 1 },
		model.Unroutable:      func(s *sim.Cluster) { s.Vhost.Dropped.Value++ },
	} {
		t.Run(rule.String(), func(t *testing.T) {
			s := sim.NewWithApp(t, "max_unroutable: 0")
			everyThreeMinutes := func() {
				s.AppPublishes(model.Publishing{Published: 10})
				if s.Seconds%180 == 175 {
					fail(s)
				}
			}
			s.RunFor(10*time.Minute, everyThreeMinutes)
			s.Restart()
			s.RunFor(10*time.Minute, everyThreeMinutes)
			s.ExpectFiring(rule)
			s.ExpectNoRecovery()

			s.Restart()
			s.RunFor(7 * time.Minute)
			s.ExpectNoFinding(rule)
		})
	}
}

func TestRestoredFindingIsHeldAlthoughAnotherOfItsRuleBreaches(t *testing.T) {
	s := sim.NewWithApp(t, "")
	s.AppPublishes(model.Publishing{Published: 100, Returned: 1, Nacked: 50})
	s.RunFor(3 * time.Minute)
	s.Restart()
	s.AppPublishes(model.Publishing{Published: 100, Nacked: 50})
	s.RunFor(3 * time.Minute)
	if found := s.Findings(model.PublishFailures); len(found) != 2 {
		t.Errorf("the returns resolved before their period was watched: %+v", found)
	}
}

func TestIdleQueuesAreJudgedSoonAfterAStart(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.RunFor(20 * time.Second)
	for _, q := range s.Loop.Report().Queues {
		if !q.Judged() {
			t.Errorf("%s: unknown are %v", q.Profile.ID.Name, q.Unknown.Names())
		}
	}
}
