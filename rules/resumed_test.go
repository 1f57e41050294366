package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestRareFailuresDoNotRecoverBecauseARestartForgotThem(t *testing.T) {
	for rule, fail := range map[model.Rule]func(*sim){
		model.PublishFailures: func(s *sim) { s.activity.Publishing[0].Returned = 1 },
		model.Unroutable:      func(s *sim) { s.vhost.Dropped.Value++ },
	} {
		t.Run(rule.String(), func(t *testing.T) {
			s := newAppSim(t, "max_unroutable: 0")
			everyThreeMinutes := func() {
				s.publishing(model.Publishing{Published: 10})
				if s.seconds%180 == 175 {
					fail(s)
				}
			}
			s.run(10*time.Minute, everyThreeMinutes)
			s.restart()
			s.run(10*time.Minute, everyThreeMinutes)
			s.fires(rule)
			s.neverRecovered()

			s.restart()
			s.run(7 * time.Minute)
			s.clear(rule)
		})
	}
}
