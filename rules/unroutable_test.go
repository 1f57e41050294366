package rules_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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

// unroutablePublisher returns a function that publishes one message, which reaches that many queues.
func unroutablePublisher(s *sim.Cluster, plugin bool) func(exchange string, queues int64) {
	celeryev := model.Exchange{ID: model.ExchangeID{Vhost: "/", Name: "celeryev"}, Type: "topic"}
	s.Topology.Exchanges = append(s.Topology.Exchanges, celeryev)
	return func(exchange string, queues int64) {
		unroutable := max(1-queues, 0)
		s.Vhost.Dropped.Value += unroutable
		if plugin {
			counts := map[string]int64{}
			maps.Copy(counts, s.Vhost.UnroutableByExchange)
			counts[exchange] += unroutable
			s.Vhost.UnroutableByExchange = counts
			return
		}
		all := slices.Clone(s.Topology.Exchanges)
		x := &all[slices.IndexFunc(all, func(x model.Exchange) bool { return x.ID.Name == exchange })]
		x.PublishedIn, x.PublishedOut = model.Some(x.PublishedIn.Value+1), x.PublishedOut+queues
		s.Topology.Exchanges = all
	}
}

func TestUnroutableNamesTheExchangeAndLeavesOutCeleryEvents(t *testing.T) {
	for _, plugin := range []bool{true, false} {
		for keys, summary := range map[string]string{
			"": "publishes to exchange shop reached no queue: at least", "max_unroutable: 5": "to exchange shop reached",
		} {
			t.Run(fmt.Sprint(keys, " plugin: ", plugin), func(t *testing.T) {
				s := sim.New(t, keys)
				publish := unroutablePublisher(s, plugin)
				healthy := func() {
					publish("celeryev", 0)
					publish("shop", 1)
				}
				s.RunFor(10*time.Minute, healthy)
				s.ExpectQuiet(model.Unroutable)
				s.RunFor(6*time.Minute, healthy, func() { publish("shop", 0) })
				s.ExpectFiring(model.Unroutable, summary)
			})
		}
	}
}

func TestAnExchangeWhoseCountersDifferOnlyInAgeIsNotNamed(t *testing.T) {
	s := sim.New(t, "")
	publish := unroutablePublisher(s, false)
	s.RunFor(time.Minute)
	s.Topology.Exchanges[1].PublishedIn = model.Some[int64](5) // five seconds ahead
	s.RunFor(10*time.Minute, func() { publish("shop", 1) }, func() { publish("", 0) })
	s.ExpectFiring(model.Unroutable, "publishes to exchange amq.default reached no queue: 596 dropped")
}

func TestUnroutablePublishesThatCeleryCannotExplainAreReportedWithoutAName(t *testing.T) {
	for _, keys := range []string{"", "max_unroutable: 5"} {
		for workers := range int64(3) {
			t.Run(fmt.Sprint(keys, " workers: ", workers), func(t *testing.T) {
				s := sim.New(t, keys)
				publish := unroutablePublisher(s, false)
				for i := range workers {
					s.Bind("celeryev", "worker.#", fmt.Sprint("celeryev.", i))
				}
				healthy := func() {
					for range 1 + s.Seconds/200%2 { // the rate of task events varies
						publish("celeryev", 0)
					}
					publish("celeryev", workers) // a heartbeat
					publish("shop", 3)
				}
				s.RunFor(20*time.Minute, healthy)
				s.ExpectQuiet(model.Unroutable)
				s.RunFor(15*time.Minute, healthy, func() { publish("shop", 0) })
				if f := s.ExpectFiring(model.Unroutable, "reached no queue"); strings.Contains(f.Summary, "exchange") {
					t.Errorf("the copies hide which exchange it is, but it says %q", f.Summary)
				}
			})
		}
	}
}
