package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestRetriesFireOnlyOverTheirShare(t *testing.T) {
	s := newAppSim(t, "max_retry_ratio: 0.2")
	s.consuming(model.Consuming{Handled: 100, Retried: model.Some(15.0)})
	s.run(10 * time.Minute)
	s.quiet(model.Retries)
	s.consuming(model.Consuming{Handled: 100, Retried: model.Some(60.0)})
	s.run(4 * time.Minute)
	s.fires(model.Retries, "60%", "limit 20%")
}
