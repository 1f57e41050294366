package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestUnowned(t *testing.T) {
	tell(t, model.Unowned, []story{
		{"a DLQ has its work queue's owner", func(*scene) {}, ok},
		{"an uncovered queue is told without its DLQ", func(s *scene) { s.Contracts.List = nil }, "work (platform, info): no contract covers it"},
		{"a DLQ of two owners", func(s *scene) {
			s.Queue("mail", "x-dead-letter-exchange=dlx x-dead-letter-routing-key=dead")
			s.Contract("mail", model.StandardTier, "mail")
		}, "work.dlq (platform, info): it serves 2 queues"},
		{"a reply queue", func(s *scene) { s.Queue("amq.gen-1") }, ok},
	})
}
