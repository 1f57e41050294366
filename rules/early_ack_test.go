package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestEarlyAckBreaksOnlyAContractThatPromisesRetries(t *testing.T) {
	promised, relaxed := newAppSim(t, ""), newAppSim(t, "ack: auto")
	for _, s := range []*sim{promised, relaxed} {
		s.consuming(model.Consuming{Handled: 10, EarlyAcks: model.Some(10.0)})
		s.run(time.Minute)
	}
	if f := promised.fires(model.EarlyAck, "shop acked"); !f.Audit || f.Owner != "payments" {
		t.Errorf("got %+v", f)
	}
	relaxed.quiet(model.EarlyAck)
}
