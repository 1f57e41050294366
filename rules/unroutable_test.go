package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestDroppedPublishesAreAnIncidentOnlyWithALimit(t *testing.T) {
	for keys, audit := range map[string]bool{"": true, "max_unroutable: 5": false} {
		s := newSim(t, keys)
		s.run(time.Minute)
		s.quiet(model.Unroutable)
		s.run(3*time.Minute, func() { s.vhost.Dropped.Value++ })
		if f := s.fires(model.Unroutable, "reached no queue"); f.Audit != audit {
			t.Errorf("with %q, audit is %v", keys, f.Audit)
		}
	}
}

// catchStrays gives the exchange "shop" an alternate exchange, and returns its queue.
func (s *sim) catchStrays() *simQueue {
	s.topology.Exchanges[1].Arguments = model.Table{"alternate-exchange": []byte(`"strays"`)}
	s.topology.Exchanges = append(s.topology.Exchanges, model.Exchange{ID: model.ExchangeID{Vhost: "/", Name: "strays"}, Type: "fanout"})
	s.bind("strays", "", "caught")
	return s.declare("caught", model.Settings{})
}

func TestAlternateExchangesQueueIsUnroutableNotUnconsumed(t *testing.T) {
	s := newSim(t, "")
	s.catchStrays().publish(2)
	s.run(20 * time.Minute)
	s.fires(model.Unroutable, "holds 2 messages")
	s.quiet(model.NoConsumers)
}

func TestKnownPublishersStrayKeyIsAnIncidentOfItsOwner(t *testing.T) {
	s := newAppSim(t, "")
	s.publishing(model.Publishing{Published: 10})
	s.run(5 * time.Minute)
	s.quiet(model.Unroutable)

	s.activity.Publishing[0].RoutingKeys = []string{"order", "odrer"}
	s.run(3*time.Minute, func() { s.vhost.Dropped.Value++ })
	if f := s.fires(model.Unroutable, "with key odrer;"); f.Audit || f.Owner != "checkout" {
		t.Errorf("got %+v", f)
	}
}
