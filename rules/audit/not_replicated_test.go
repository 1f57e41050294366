package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestNotReplicated(t *testing.T) {
	mirrored := func(s *env, members, synchronised uint8) {
		stats := &s.redeclare("work").Stats
		s.Version, stats.Members, stats.Online = v3, members, synchronised
	}
	runCases(t, model.NotReplicated, []testCase{
		{"three members", func(*env) {}, ok},
		{"two cannot lose one", func(s *env) { s.Queues[0].Stats.Members = 2 }, "2 replicas"},
		{"a classic DLQ", func(s *env) { s.redeclare("work.dlq") }, "work.dlq (payments, warning): it is a classic queue"},
		{"which need only survive a restart", func(s *env) {
			s.redeclare("work.dlq")
			s.contract.Survives = model.SurvivesRestart
		}, ok},
		{"a synchronised mirror", func(s *env) { mirrored(s, 2, 2) }, ok},
		{"an unsynchronised one", func(s *env) { mirrored(s, 2, 1) }, "rabbitmqctl sync_queue --vhost / -- work"},
		{"mirrors before an upgrade", func(s *env) { mirrored(s, 2, 2); s.Version.Major = 4 }, "RabbitMQ 4 does not have"},
		{"mirrors that cannot be counted", func(s *env) {
			mirrored(s, 0, 0)
			s.Policy("ha", "work", 0, "ha-mode=all")
		}, unknown},
		{"mirrors by operator policy", func(s *env) {
			mirrored(s, 0, 0)
			s.Policy("default_operator_policy_AWS_managed", ".*", 0, "ha-mode=all")
			s.Topology.OperatorPolicies, s.Topology.Policies = s.Topology.Policies, nil
		}, unknown},
		{"members that the broker does not list", func(s *env) { s.Queues[0].Stats.Members = 0 }, unknown},
		{"a quorum queue in a definitions file", func(s *env) { s.Queues[0].Stats = model.QueueStats{} }, ok},
		{"one that asks for a single member", func(s *env) {
			s.redeclare("work", quorum+"x-quorum-initial-group-size=1").Stats = model.QueueStats{}
		}, "1 replica,"},
	})
}
