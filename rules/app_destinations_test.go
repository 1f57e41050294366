package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

// withDestinations adds queues and exchanges whose names make OpenTelemetry's destinations hard to read.
func withDestinations(t *testing.T) *sim.Cluster {
	s := sim.NewWithApp(t, "")
	for _, name := range []string{"events", "Shop:Paid", "mail"} {
		exchange := model.Exchange{ID: model.ExchangeID{Vhost: "/", Name: name}, Type: "fanout", Durable: true}
		s.Topology.Exchanges = append(s.Topology.Exchanges, exchange)
	}
	for _, name := range []string{"mail", "order", "eu:mail", "events:mail"} {
		s.Declare(name, model.Settings{}).Consumers = 1
	}
	s.Bind("shop", "mail", "mail")
	s.Bind("shop", "eu:mail", "eu:mail")
	s.Bind("events", "", "orders")
	s.Bind("events", "", "mail")
	s.Bind("Shop:Paid", "", "orders")
	return s
}

func TestConsumerDestinationCountsTowardTheOneQueueThatFits(t *testing.T) {
	for destination, want := range map[string]string{
		"orders":             "orders", // the default exchange
		"events:orders":      "orders", // an empty key
		"shop:mail":          "mail",   // the key equals the queue
		"shop:order:orders":  "orders",
		"Shop:Paid:k:orders": "orders",
		"shop:eu:mail":       "eu:mail",
		"eu:mail":            "eu:mail",
		"shop:order":         "", // that key does not lead to the queue of the same name
		"events:mail":        "", // two queues fit
		"events":             "",
	} {
		t.Run(destination, func(t *testing.T) {
			s := withDestinations(t)
			s.Activity.Consuming = []model.Consuming{
				{Queue: model.QueueID{Name: destination}, Destination: true, Handled: 10, Failed: 5},
			}
			s.RunFor(3 * time.Minute)
			if want == "" {
				s.ExpectNoFinding(model.ConsumerErrors)
			} else if f := s.ExpectFiring(model.ConsumerErrors); f.Queue != want {
				t.Errorf("it counts toward %q, want %q", f.Queue, want)
			}
		})
	}
}

func TestPublisherDestinationWithOnePartIsAnExchangeOrAQueue(t *testing.T) {
	for destination, want := range map[string]string{
		"orders": "the default exchange", "events": "exchange events", "mail": "the broker", "neither": "the broker",
	} {
		t.Run(destination, func(t *testing.T) {
			s := withDestinations(t)
			s.Activity.Publishing = []model.Publishing{{Destination: destination, Published: 10, Failed: 5}}
			s.RunFor(3 * time.Minute)
			s.ExpectFiring(model.PublishFailures, want)
		})
	}
}

func TestRareErrorClassIsNotNamedAsTheCause(t *testing.T) {
	s := sim.NewWithApp(t, "")
	s.AppConsumes(model.Consuming{Handled: 10, Failed: 5, Classes: map[string]float64{"IOException": 1}})
	s.RunFor(3 * time.Minute)
	if f := s.ExpectFiring(model.ConsumerErrors); strings.Contains(f.Cause, "IOException") {
		t.Errorf("the cause is %q", f.Cause)
	}
}
