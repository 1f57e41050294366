package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestPolicyTie(t *testing.T) {
	both := func(s *env, priority int, definition string) *model.Policy {
		s.Policy("all", ".*", 1, "max-length=5")
		return s.Policy("own", "^work$", priority, definition)
	}
	const tie = `policies "all" and "own" both match with priority `
	runCases(t, model.PolicyTied, []testCase{
		{"the same priority", func(s *env) { both(s, 1, "max-length=9") }, tie + "1"},
		{"a live broker has picked one", func(s *env) {
			both(s, 1, "max-length=9")
			for i := range s.Queues {
				s.Queues[i].Policy, s.Queues[i].OperatorPolicy = model.Some("own"), model.Some("")
			}
		}, tie},
		{"operator policies", func(s *env) {
			s.OperatorPolicy("all", ".*", "max-length=5")
			s.OperatorPolicy("own", "^work$", "max-length=9")
		}, "operator " + tie},
		{"different priorities", func(s *env) { both(s, 2, "max-length=9") }, ok},
		{"equal definitions", func(s *env) { both(s, 1, "max-length=5") }, ok},
		{"one is for another type", func(s *env) { both(s, 1, "max-length=9").ApplyTo = "classic_queues" }, ok},
		{"a third one wins", func(s *env) { both(s, 1, "max-length=9"); s.Policy("top", "work", 2, "expires=9") }, ok},
	})
}
