package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestNacksAndReturnsReachThePublishersOwner(t *testing.T) {
	for word, p := range map[string]model.Publishing{
		"nacked": {Published: 10, Nacked: 5}, "returned": {Published: 10000, Returned: 1}, "lost": {Published: 10, Lost: 10},
	} {
		s := sim.NewWithApp(t, "")
		s.AppPublishes(p)
		s.RunFor(3 * time.Minute)
		if f := s.ExpectFiring(model.PublishFailures, word, "it routes to orders"); f.Owner != "checkout" {
			t.Errorf("it goes to %s", f.Owner)
		}
	}
}

func TestAFewConfirmsLostInAReconnectAreHealthy(t *testing.T) {
	s := sim.NewWithApp(t, "tier: critical")
	s.AppPublishes(model.Publishing{Published: 500})
	s.RunFor(2 * time.Minute)
	s.AppPublishes(model.Publishing{Published: 500, Lost: 40, Nacked: 2})
	s.RunFor(5 * time.Second)
	s.AppPublishes(model.Publishing{Published: 500})
	s.RunFor(10 * time.Minute)
	s.ExpectQuiet(model.PublishFailures)
}

func TestNewReturnsHaveTheirOwnCauseAndNotifyOnlyOneOwner(t *testing.T) {
	s := sim.NewWithApp(t, "")
	s.AppPublishes(model.Publishing{Published: 100, Nacked: 100})
	s.RunFor(20 * time.Second)
	s.AppPublishes(model.Publishing{Published: 100, Returned: 1})
	s.RunFor(3*time.Minute, func() { s.Vhost.Returned.Value++ })
	if f := s.ExpectFiring(model.PublishFailures, "returned"); !strings.Contains(f.Cause, "no binding") {
		t.Errorf("the cause is %q", f.Cause)
	}
	s.ExpectNoFinding(model.Unroutable)
}
