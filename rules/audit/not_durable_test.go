package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestNotDurable(t *testing.T) {
	runCases(t, model.NotDurable, []testCase{
		{"all is durable", func(*env) {}, ok},
		{"a transient queue", func(s *env) { s.Queues[0].Durable = false },
			"work (payments, warning): the queue is not durable"},
		{"one that promises nothing", func(s *env) {
			s.Queues[0].Durable, s.contract.Survives = false, model.SurvivesNothing
		}, ok},
		{"an auto-delete DLQ", func(s *env) { s.Queues[1].AutoDelete = true },
			"work.dlq (payments, warning): the queue is auto-delete"},
		{"a transient exchange, bound twice", func(s *env) {
			s.Topology.Exchanges[0].Durable = false
			s.Bind("in", "other", "work")
		}, "exchange in is not durable"},
		{"a transient DLX is reported once", func(s *env) { s.Topology.Exchanges[1].Durable = false },
			"exchange dlx on its dead-letter path"},
		{"only someone's temporary queue gets the dead letters", func(s *env) {
			s.unbindDLQ()
			s.BoundQueue("dlx", "dead", "amq.gen-1").Exclusive = true
		}, "only temporary queues, such as amq.gen-1"},
		{"a temporary queue beside the DLQ", func(s *env) { s.BoundQueue("dlx", "dead", "amq.gen-1").Exclusive = true }, ok},
	})
}
