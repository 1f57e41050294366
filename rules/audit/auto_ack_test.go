package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestAutoAck(t *testing.T) {
	runCases(t, model.AutoAck, []testCase{
		{"manual acks", func(s *env) { s.consume("work", true, 10, 0) }, ok},
		{"one consumer of two", func(s *env) {
			s.consume("work", true, 10, 0)
			s.consume("work", false, 0, 0)
		}, "1 consumer with auto-ack, so a crash loses messages: connection 10.0.0.1:5000"},
		{"the contract allows it", func(s *env) { s.consume("work", false, 0, 0); s.contract.Ack = model.AckAuto }, ok},
		{"a listener that drains the DLQ", func(s *env) { s.consume("work.dlq", false, 0, 0) }, ok},
		{"a stream's reader", func(s *env) {
			s.redeclare("work", "x-queue-type=stream")
			s.consume("work", false, 0, 0)
		}, ok},
		{"consumers cannot be seen", func(s *env) { s.Topology.Clients = nil }, unknown},
		{"a consumer newer than the list", func(s *env) { s.Queues[0].Stats.Consumers.Value = 1 }, unknown},
	})
}
