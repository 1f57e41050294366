package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestRetryCycle(t *testing.T) {
	loop := func(s *env, arguments string) {
		s.delete("work.dlq")
		s.redeclare("work", arguments+" x-dead-letter-exchange= x-dead-letter-routing-key=pause")
		s.Queue("pause", "x-message-ttl=1000 x-dead-letter-exchange=in x-dead-letter-routing-key=job")
	}
	withExit := func(s *env) {
		s.Queue("parked")
		s.contract.DeadLetterQueues = []string{"parked"}
	}
	runCases(t, model.RetryCycle, []testCase{
		{"straight back", func(s *env) { s.redeclare("work", "x-dead-letter-exchange=in") }, "straight back"},
		{"through a retry queue with no exit", func(s *env) { loop(s, "") }, "through pause forever"},
		{"the consumer parks what keeps failing", func(s *env) { loop(s, ""); withExit(s) }, ok},
		{"expiry at every step", func(s *env) { loop(s, "x-message-ttl=60000"); withExit(s) }, "drops it as a cycle"},
		{"a delivery limit, then expiry", func(s *env) {
			loop(s, quorum+"x-delivery-limit=3")
			withExit(s)
		}, "passes its delivery limit"},
		{"the application fills the retry queue", func(s *env) { s.TimedRetry("a", "b", "c") }, ok},
		{"a retry queue that leads to itself", func(s *env) {
			s.BoundQueue("dlx", "r", "work.retry", "x-message-ttl=1 x-dead-letter-exchange=dlx")
		}, "only back to itself"},
	})
}
