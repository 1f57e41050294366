package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// publishing makes the app publish to the exchange of "orders".
func (s *sim) publishing(p model.Publishing) {
	p.Exchange, p.RoutingKeys = model.Some("shop"), []string{"order"}
	s.activity.Publishing = []model.Publishing{p}
}

func confirms(quick, slow float64) model.Publishing {
	return model.Publishing{Published: quick + slow, Confirms: model.Histogram{{To: 0.01, Count: quick}, {From: 2, To: 4, Count: slow}}}
}

func TestSlowConfirmsAreHeldToTheContractOfTheQueueBehind(t *testing.T) {
	s := newAppSim(t, "tier: critical")
	s.publishing(confirms(90, 10))
	s.run(time.Minute)
	if f := s.fires(model.ConfirmLatency, "exchange shop", "limit of 1s", "it routes to orders"); f.Owner != "checkout" || f.Severity != model.Critical {
		t.Errorf("got %+v", f)
	}
}

func TestBrokerThatNeverConfirmsShows(t *testing.T) {
	s := newAppSim(t, "")
	s.publishing(model.Publishing{OldestUnconfirmed: 90})
	s.run(3 * time.Minute)
	s.fires(model.ConfirmLatency, "has waited 1m30s")
}

func TestOneSlowConfirmIsHealthy(t *testing.T) {
	s := newAppSim(t, "tier: critical")
	s.publishing(confirms(1, 1))
	s.run(5 * time.Second)
	s.publishing(confirms(1, 0))
	s.run(10 * time.Minute)
	s.quiet(model.ConfirmLatency)
}
