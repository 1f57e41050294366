package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestAutoAck(t *testing.T) {
	tell(t, model.AutoAck, []story{
		{"manual acks", func(s *scene) { s.consume("work", true, 10, 0) }, ok},
		{"one consumer of two", func(s *scene) { s.consume("work", true, 10, 0); s.consume("work", false, 0, 0) }, "1 consumer uses auto-ack, so a crash loses what it holds: 10.0.0.1:5000 -> 10.0.0.2:5672 (2)"},
		{"the contract allows it", func(s *scene) { s.consume("work", false, 0, 0); s.contract.Ack = model.AckAuto }, ok},
		{"a listener that drains the DLQ", func(s *scene) { s.consume("work.dlq", false, 0, 0) }, ok},
		{"a stream's reader", func(s *scene) { s.redeclare("work", "x-queue-type=stream"); s.consume("work", false, 0, 0) }, ok},
		{"consumers cannot be seen", func(s *scene) { s.Topology.Clients = nil }, unknown},
		{"a consumer newer than the list", func(s *scene) { s.Queues[0].Stats.Consumers.Value = 1 }, unknown},
	})
}
