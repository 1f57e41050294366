package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestEarlyAckBreaksOnlyAContractThatPromisesRetries(t *testing.T) {
	promised, relaxed := sim.NewWithApp(t, ""), sim.NewWithApp(t, "ack: auto")
	for _, s := range []*sim.Cluster{promised, relaxed} {
		s.AppConsumes(model.Consuming{Handled: 10, EarlyAcks: model.Some(10.0)})
		s.RunFor(time.Minute)
	}
	if f := promised.ExpectFiring(model.EarlyAck, "shop acked"); !f.Audit || f.Owner != "payments" {
		t.Errorf("got %+v", f)
	}
	relaxed.ExpectQuiet(model.EarlyAck)
}
