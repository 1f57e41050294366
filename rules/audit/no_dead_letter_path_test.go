package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestNoDeadLetterPath(t *testing.T) {
	runCases(t, model.NoDeadLetterPath, []testCase{
		{"a whole path", func(*env) {}, ok},
		{"the DLX is missing", func(s *env) {
			s.unbindDLQ()
			s.Topology.Exchanges = s.Topology.Exchanges[:1]
		}, "work (payments, critical): its dead letters are lost at exchange dlx: the exchange does not exist"},
		{"the DLX has no matching binding", func(s *env) { s.Topology.Bindings[1].RoutingKey = "deed" },
			`lost at exchange dlx: no binding matches key "dead"`},
		{"its DLQ was deleted", func(s *env) { s.delete("work.dlq") }, "lost at queue work.dlq: the queue does not exist"},
		{"its DLQ was deleted, and so was its binding", func(s *env) { s.delete("work.dlq"); s.unbindDLQ() },
			"lost at exchange dlx: nothing is bound to it"},
		{"an at-least-once queue holds them", func(s *env) {
			s.unbindDLQ()
			s.Policy("keep", "work$", 0, "dead-letter-strategy=at-least-once overflow=reject-publish")
		}, "held back at exchange dlx"},
		{"retry in place, into a DLX that nobody declared", func(s *env) { s.RetryInPlace() },
			"stock (platform, warning): its dead letters are lost at exchange stock.dlx"},
		{"no DLX", func(s *env) { s.redeclare("work") }, "it has no dead-letter exchange"},
		{"failures may be discarded", func(s *env) { s.redeclare("work"); s.contract.Failures = model.FailuresDiscard }, ok},
		{"the application moves failures", func(s *env) {
			s.redeclare("work")
			s.contract.DeadLetterQueues = []string{"{queue}.dlq"}
		}, ok},
		{"to a queue that is gone", func(s *env) {
			s.redeclare("work")
			s.contract.DeadLetterQueues = []string{"failed"}
		}, "failed, does not exist"},
		{"to one that MassTransit has not needed yet", func(s *env) {
			s.redeclare("work")
			s.contract.DeadLetterQueues = []string{"{queue}_error"}
		}, ok},
		{"one key of two is lost", func(s *env) {
			s.redeclare("work", "x-dead-letter-exchange=dlx")
			s.Bind("in", "dead", "work")
		}, `for some keys, its dead letters are lost at exchange dlx: no binding matches key "job"`},
		{"any key may arrive, and one is bound", func(s *env) {
			s.unbindDLQ()
			s.Bind("dlx", "job", "work.dlq")
			s.redeclare("work", "x-dead-letter-exchange=dlx")
			s.Bind("amq.fanout", "", "work")
		}, "only for some keys"},
		{"a retry queue's route back is broken", func(s *env) {
			s.Queue("work.retry", "x-message-ttl=1 x-dead-letter-exchange=in x-dead-letter-routing-key=jbo")
		}, "work.retry (payments, critical): its dead letters are lost at exchange in"},
		{"a plugin routes them", func(s *env) { s.Topology.Exchanges[1].Type = "x-random" }, unknown},
		{"the policy is unknown", func(s *env) {
			s.redeclare("work")
			s.Policy("odd", `\K`, 0, "dead-letter-exchange=dlx")
		}, unknown},
	})
}
