package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestSilenceLongerThanPromisedFiresAlsoAcrossARestart(t *testing.T) {
	s := newSim(t, "max_silence: 1h")
	s.run(50 * time.Minute)
	s.restart()
	s.run(15 * time.Minute)
	s.fires(model.SilentPublisher, "nothing published for 1h5m")
}

func TestRarePublishesAreNoSilence(t *testing.T) {
	s := newSim(t, "max_silence: 1h")
	for range 3 {
		s.orders.publish(1)
		s.orders.work(1)
		s.run(50 * time.Minute)
	}
	s.quiet(model.SilentPublisher)
}
