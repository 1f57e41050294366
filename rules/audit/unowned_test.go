package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestUnowned(t *testing.T) {
	runCases(t, model.Unowned, []testCase{
		{"a DLQ has its work queue's owner", func(*env) {}, ok},
		{"an uncovered queue is reported without its DLQ", func(s *env) { s.Contracts.List = nil },
			"work (platform, info): no contract covers it"},
		{"a DLQ of two owners", func(s *env) {
			s.Queue("mail", "x-dead-letter-exchange=dlx x-dead-letter-routing-key=dead")
			s.Contract("mail", model.StandardTier, "mail")
		}, "work.dlq (platform, info): it serves 2 queues"},
		{"a reply queue", func(s *env) { s.Queue("amq.gen-1") }, ok},
	})
}
