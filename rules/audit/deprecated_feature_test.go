package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestDeprecatedFeature(t *testing.T) {
	v42, v43 := model.Version{Major: 4, Minor: 2}, model.Version{Major: 4, Minor: 3}
	between := func(live, target model.Version, change func(*env)) func(*env) {
		return func(s *env) {
			s.liveVersion, s.Version = live, target
			change(s)
		}
	}
	transient := func(s *env) { s.redeclare("work").Durable = false }
	runCases(t, model.DeprecatedFeature, []testCase{
		{"a transient queue", between(v42, v43, transient), "permit.transient_nonexcl_queues"},
		{"without an upgrade", between(v42, v42, transient), ok},
		{"on a broker that permits it", between(v43, v43, transient), ok},
		{"an exclusive queue", between(v42, v43, func(s *env) {
			q := s.redeclare("work")
			q.Durable, q.Exclusive = false, true
		}), ok},
		{"a master locator", between(v42, v43, func(s *env) {
			s.redeclare("work", "x-queue-master-locator=min-masters")
		}), "x-queue-leader-locator"},
		{"a global prefetch", between(v42, v43, func(s *env) { s.consume("work", true, 0, 10) }), "permit.global_qos"},
		{"a consumer's prefetch", between(v42, v43, func(s *env) { s.consume("work", true, 10, 0) }), ok},
	})
}
