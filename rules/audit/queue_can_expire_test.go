package audit_test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestQueueCanExpire(t *testing.T) {
	delay := func(arguments string) func(*env) {
		return func(s *env) {
			s.Queue("work.delay", "x-dead-letter-exchange=in x-dead-letter-routing-key=job", arguments)
		}
	}
	discard := func(s *env) {
		s.redeclare("work.dlq", "x-expires=60000")
		s.contract.Failures = model.FailuresDiscard
	}
	const lost = quorum + "x-message-ttl=5000 x-expires=15000"
	runCases(t, model.QueueCanExpire, []testCase{
		{"a quorum delay queue", delay(lost), "work.delay (payments, warning): the broker deletes it and its messages " +
			"once it is unused for 15s (expires) | No policy can override the argument x-expires"},
		{"one that does not expire", delay(quorum + "x-message-ttl=5000"), ok},
		{"a classic one, which is declared before each publish", delay("x-message-ttl=5000 x-expires=15000"), ok},
		{"one that expires with its last message", delay("x-message-ttl=5000 x-expires=5000"), "unused for 5s"},
		{"one whose messages have their own TTL", delay("x-expires=15000"), unknown},
		{"one that a policy expires", func(s *env) {
			delay("x-message-ttl=5000")(s)
			s.Policy("tidy", "delay", 0, "expires=60000 max-length=9")
		}, `Remove expires with a policy. | rabbitmqctl set_policy --vhost / --priority 1 --apply-to queues -- ` +
			`'queue work.delay' '^work\.delay$' '{"max-length":9}'`},
		{"a policy that is shorter than the delay", func(s *env) {
			delay("x-message-ttl=5000 x-expires=15000")(s)
			s.Policy("tidy", "delay", 0, "expires=1000")
		}, "unused for 1s"},
		{"a work queue, which its consumers keep", func(s *env) { s.Policy("tidy", "^work$", 0, "expires=1000") }, ok},
		{"a queue that holds messages", func(s *env) {
			s.Queue("archive", "x-expires=60000")
			s.Contract("data", model.StandardTier, "archive").HoldsMessages = true
		}, "archive (data, warning)"},
		{"a DLQ, which dlq-can-drop reports", func(s *env) { s.redeclare("work.dlq", "x-expires=60000") }, ok},
		{"a DLQ that it does not judge", discard, "work.dlq (payments, warning)"},
		{"one whose limit is intended", func(s *env) { discard(s); s.contract.Disable = model.Rules(model.DLQCanDrop) }, ok},
		{"a deletion is intended", func(s *env) {
			delay(lost)(s)
			s.contract.MayLose = []model.LossCause{model.LostByDeletion}
		}, ok},
		{"nothing must survive", func(s *env) { delay(lost)(s); s.contract.Survives = model.SurvivesNothing }, ok},
	})
}

// Each queue gets a message again and again. One that holds fewer messages than before has expired.
func TestOnlyAClassicQueueIsRenewedAndOnlyByARedeclaration(t *testing.T) {
	const expires = 2 * time.Second
	l := newLiveVhost(t)
	rig.Check(t, l.ch.Confirm(false))
	returned := l.ch.NotifyReturn(make(chan amqp.Return, 10_000))
	held, declared, expired := map[string]int{}, map[string]time.Time{}, map[string]bool{}
	declare := func(name, kind string) {
		began, arguments := time.Now(), amqp.Table{"x-queue-type": kind, "x-expires": expires.Milliseconds()}
		messages := rig.Must(l.ch.QueueDeclare(name, true, false, false, false, arguments))(t).Messages
		// On a slow machine, a redeclaration can come too late to show anything.
		expired[name] = expired[name] || messages < held[name] && time.Since(declared[name]) < expires
		held[name], declared[name] = messages, began
	}
	declare("published", "classic")
	rig.Eventually(t, "the quorum queue and the one that is only published to expire", func() bool {
		declare("classic", "classic")
		declare("quorum", "quorum")
		for _, name := range []string{"classic", "quorum", "published"} {
			rig.Must(l.ch.PublishWithDeferredConfirm("", name, name == "published", false, amqp.Publishing{}))(t).Wait()
		}
		return expired["quorum"] && len(returned) > 0
	})
	rig.Want(t, "the redeclared classic queue has expired", expired["classic"], false)
}
