package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestNacksAndReturnsReachThePublishersOwner(t *testing.T) {
	for word, p := range map[string]model.Publishing{
		"nacked": {Published: 10, Nacked: 5}, "returned": {Published: 10000, Returned: 1}, "lost": {Published: 10, Lost: 10},
	} {
		s := newAppSim(t, "")
		s.publishing(p)
		s.run(3 * time.Minute)
		if f := s.fires(model.PublishFailures, word, "it routes to orders"); f.Owner != "checkout" {
			t.Errorf("it goes to %s", f.Owner)
		}
	}
}

func TestAFewConfirmsLostInAReconnectAreHealthy(t *testing.T) {
	s := newAppSim(t, "tier: critical")
	s.publishing(model.Publishing{Published: 500})
	s.run(2 * time.Minute)
	s.publishing(model.Publishing{Published: 500, Lost: 40, Nacked: 2})
	s.run(5 * time.Second)
	s.publishing(model.Publishing{Published: 500})
	s.run(10 * time.Minute)
	s.quiet(model.PublishFailures)
}

func TestFreshReturnsAreNotBlamedOnOldNacksNorToldToASecondOwner(t *testing.T) {
	s := newAppSim(t, "")
	s.publishing(model.Publishing{Published: 100, Nacked: 100})
	s.run(20 * time.Second)
	s.publishing(model.Publishing{Published: 100, Returned: 1})
	s.run(3*time.Minute, func() { s.vhost.Returned.Value++ })
	if f := s.fires(model.PublishFailures, "returned"); !strings.Contains(f.Cause, "no binding") {
		t.Errorf("the cause is %q", f.Cause)
	}
	s.clear(model.Unroutable)
}
