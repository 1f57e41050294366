package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestDLQCanDrop(t *testing.T) {
	tell(t, model.DLQCanDrop, []story{
		{"a DLQ with no limits", func(*scene) {}, ok},
		{"a TTL by policy", func(s *scene) { s.Policy("ttl", "dlq", 3, "message-ttl=86400000 queue-leader-locator=balanced") }, `after 1d (message-ttl) | Lift message-ttl for this queue by policy. | rabbitmqctl set_policy --vhost / --priority 4 --apply-to queues -- 'queue work.dlq' '^work\.dlq$' '{"queue-leader-locator":"balanced"}'`},
		{"a TTL that moves them on", func(s *scene) {
			s.redeclare("work.dlq", "x-message-ttl=1000 x-dead-letter-exchange= x-dead-letter-routing-key=archive")
			s.Queue("archive")
		}, ok},
		{"a TTL that leads back to the DLQ", func(s *scene) { s.Policy("all", ".*", 0, "message-ttl=1000 dead-letter-exchange=dlx") }, "after 1s"},
		{"a length by argument", func(s *scene) { s.redeclare("work.dlq", "x-max-length=1000") }, "beyond 1,000 messages (max-length) | No policy can lift the argument x-max-length"},
		{"an operator's expiry", func(s *scene) { s.OperatorPolicy("tidy", "dlq", "expires=60000") }, "Operator policy tidy sets expires"},
		{"a full DLQ refuses what nobody holds", func(s *scene) { s.redeclare("work.dlq", "x-max-length=1 x-overflow=reject-publish") }, "beyond 1 message"},
		{"a full DLQ refuses what its source holds", func(s *scene) {
			s.redeclare("work.dlq", "x-max-length=1 x-overflow=reject-publish")
			s.Policy("keep", "work$", 0, "dead-letter-strategy=at-least-once overflow=reject-publish")
		}, ok},
		{"the default delivery limit", func(s *scene) { s.redeclare("work.dlq", quorum) }, `'{"delivery-limit":-1}'`},
		{"which 3.x does not have", func(s *scene) { s.redeclare("work.dlq", quorum); s.Version = v3 }, ok},
		{"and cannot be lifted before the upgrade", func(s *scene) { s.redeclare("work.dlq", quorum); s.live = v3 }, "After the upgrade, not before"},
		{"-1 on 3.x", func(s *scene) { s.Version = v3 }, "after 0 returns"},
	})
}
