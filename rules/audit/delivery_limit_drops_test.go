package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestDeliveryLimitDrops(t *testing.T) {
	runCases(t, model.DeliveryLimitDrops, []testCase{
		{"a 4.x quorum queue with no DLX", func(s *env) { s.redeclare("work", quorum) }, "more than the default of 20 times"},
		{"the same on 3.x", func(s *env) { s.redeclare("work", quorum); s.Version = v3 }, ok},
		{"a limit of its own", func(s *env) {
			s.redeclare("work", quorum+"x-delivery-limit=3")
			s.Version = v3
		}, "more than 3 times"},
		{"no limit", func(s *env) { s.redeclare("work", quorum+"x-delivery-limit=-1") }, ok},
		{"a limit with a DLQ behind it", func(*env) {}, ok},
		{"a broken path", func(s *env) { s.unbindDLQ() }, "its dead-letter path is broken"},
		{"an application cannot move what crashes it", func(s *env) {
			s.redeclare("work", quorum)
			s.Queue("work_error")
			s.contract.DeadLetterQueues = []string{"{queue}_error"}
		}, `"dead-letter-routing-key":"work_error"`},
		{"failures may be discarded", func(s *env) {
			s.redeclare("work", quorum)
			s.contract.Failures = model.FailuresDiscard
		}, ok},
	})
}
