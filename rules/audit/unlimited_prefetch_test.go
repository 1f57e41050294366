package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestUnlimitedPrefetch(t *testing.T) {
	runCases(t, model.UnlimitedPrefetch, []testCase{
		{"no limit", func(s *env) {
			s.consume("work", true, 0, 0)
			s.consume("work", true, 0, 0)
		}, "2 consumers with no prefetch limit"},
		{"a limit on the consumer", func(s *env) { s.consume("work", true, 10, 0) }, ok},
		{"a limit on its channel", func(s *env) { s.consume("work", true, 0, 10) }, ok},
		{"auto-ack is another rule's", func(s *env) { s.consume("work", false, 0, 0) }, ok},
		{"a listener that holds the DLQ", func(s *env) { s.consume("work.dlq", true, 0, 0) }, ok},
		{"its channel is not listed", func(s *env) {
			s.consume("work", true, 0, 0)
			s.Topology.Clients.Channels = nil
		}, unknown},
	})
}
