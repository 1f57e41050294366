package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestDLQCanDrop(t *testing.T) {
	runCases(t, model.DLQCanDrop, []testCase{
		{"a DLQ with no limits", func(*env) {}, ok},
		{"a TTL by policy", func(s *env) {
			s.Policy("ttl", "dlq", 3, "message-ttl=86400000 queue-leader-locator=balanced")
		}, `after 1d (message-ttl) | Remove message-ttl with a policy. | ` +
			`rabbitmqctl set_policy --vhost / --priority 4 --apply-to queues -- 'queue work.dlq' '^work\.dlq$' ` +
			`'{"queue-leader-locator":"balanced"}'`},
		{"a TTL that moves them on", func(s *env) {
			s.redeclare("work.dlq", "x-message-ttl=1000 x-dead-letter-exchange= x-dead-letter-routing-key=archive")
			s.Queue("archive")
		}, ok},
		{"a TTL that leads back to the DLQ", func(s *env) {
			s.Policy("all", ".*", 0, "message-ttl=1000 dead-letter-exchange=dlx")
		}, "after 1s"},
		{"a length by argument", func(s *env) {
			s.redeclare("work.dlq", "x-max-length=1000")
		}, "beyond 1,000 messages (max-length) | No policy can override the argument x-max-length"},
		{"an operator's expiry", func(s *env) {
			s.OperatorPolicy("tidy", "dlq", "expires=60000")
		}, "Operator policy tidy sets expires"},
		{"a full DLQ refuses what nobody holds", func(s *env) {
			s.redeclare("work.dlq", "x-max-length=1 x-overflow=reject-publish")
		}, "beyond 1 message"},
		{"a full DLQ refuses what its source holds", func(s *env) {
			s.redeclare("work.dlq", "x-max-length=1 x-overflow=reject-publish")
			s.Policy("keep", "work$", 0, "dead-letter-strategy=at-least-once overflow=reject-publish")
		}, ok},
		{"the default delivery limit", func(s *env) { s.redeclare("work.dlq", quorum) }, `'{"delivery-limit":-1}'`},
		{"which 3.x does not have", func(s *env) { s.redeclare("work.dlq", quorum); s.Version = v3 }, ok},
		{"and cannot be removed before the upgrade", func(s *env) {
			s.redeclare("work.dlq", quorum)
			s.liveVersion = v3
		}, "After the upgrade, not before"},
		{"-1 on 3.x", func(s *env) { s.Version = v3 }, "after 0 returns"},
	})
}
