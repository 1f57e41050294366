package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestDroppedPublishesAreAnIncidentOnlyWithALimit(t *testing.T) {
	for keys, audit := range map[string]bool{"": true, "max_unroutable: 5": false} {
		s := sim.New(t, keys)
		s.RunFor(time.Minute)
		s.ExpectQuiet(model.Unroutable)
		s.RunFor(3*time.Minute, func() { s.Vhost.Dropped.Value++ })
		if f := s.ExpectFiring(model.Unroutable, "reached no queue"); f.Audit != audit {
			t.Errorf("with %q, audit is %v", keys, f.Audit)
		}
	}
}

// addAlternateExchange gives the exchange "shop" an alternate exchange, and returns its queue.
func addAlternateExchange(s *sim.Cluster) *sim.Queue {
	s.Topology.Exchanges[1].Arguments = model.Table{"alternate-exchange": []byte(`"unrouted"`)}
	alternate := model.Exchange{ID: model.ExchangeID{Vhost: "/", Name: "unrouted"}, Type: "fanout"}
	s.Topology.Exchanges = append(s.Topology.Exchanges, alternate)
	s.Bind("unrouted", "", "caught")
	return s.Declare("caught", model.Settings{})
}

func TestAlternateExchangesQueueIsUnroutableNotUnconsumed(t *testing.T) {
	s := sim.New(t, "")
	addAlternateExchange(s).Publish(2)
	s.RunFor(20 * time.Minute)
	s.ExpectFiring(model.Unroutable, "holds 2 messages")
	s.ExpectQuiet(model.NoConsumers)
}

func TestUnroutableKeyOfAnAppIsAnIncidentOfItsOwner(t *testing.T) {
	s := sim.NewWithApp(t, "")
	s.AppPublishes(model.Publishing{Published: 10})
	s.RunFor(5 * time.Minute)
	s.ExpectQuiet(model.Unroutable)

	s.Activity.Publishing[0].RoutingKeys = []string{"order", "odrer"}
	s.RunFor(3*time.Minute, func() { s.Vhost.Dropped.Value++ })
	if f := s.ExpectFiring(model.Unroutable, "with key odrer;"); f.Audit || f.Owner != "checkout" {
		t.Errorf("got %+v", f)
	}
}
