package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestRetriesFireOnlyOverTheirShare(t *testing.T) {
	s := sim.NewWithApp(t, "max_retry_ratio: 0.2")
	s.AppConsumes(model.Consuming{Handled: 100, Retried: model.Some(15.0)})
	s.RunFor(10 * time.Minute)
	s.ExpectQuiet(model.Retries)
	s.AppConsumes(model.Consuming{Handled: 100, Retried: model.Some(60.0)})
	s.RunFor(4 * time.Minute)
	s.ExpectFiring(model.Retries, "60%", "limit 20%")
}
