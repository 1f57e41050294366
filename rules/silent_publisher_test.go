package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestSilenceLongerThanPromisedFiresAlsoAcrossARestart(t *testing.T) {
	s := sim.New(t, "max_silence: 1h")
	s.RunFor(50 * time.Minute)
	s.Restart()
	s.RunFor(15 * time.Minute)
	s.ExpectFiring(model.SilentPublisher, "nothing published for 1h5m")
}

func TestRarePublishesAreHealthy(t *testing.T) {
	s := sim.New(t, "max_silence: 1h")
	for range 3 {
		s.Orders.Publish(1)
		s.Orders.Work(1)
		s.RunFor(50 * time.Minute)
	}
	s.ExpectQuiet(model.SilentPublisher)
}

func TestPublishersThatTheBrokerDoesNotCountAreSeenByWhatArrives(t *testing.T) {
	s := sim.New(t, "max_silence: 1m")
	s.RunFor(10*time.Minute, func() { s.Orders.Ready++; s.Orders.Work(1) })
	s.ExpectQuiet(model.SilentPublisher)
	s.RunFor(4 * time.Minute)
	s.ExpectFiring(model.SilentPublisher)
}

func TestSilenceIsUnknownIfNeitherPublishersNorConsumersAreCounted(t *testing.T) {
	s := sim.New(t, "max_silence: 1m")
	s.Clients.Consumers = []model.Consumer{{Queue: sim.ID("orders")}}
	s.RunFor(10 * time.Minute)
	s.ExpectUnknown(model.SilentPublisher)
}
