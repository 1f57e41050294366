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
	throughFanouts := func(s *env, key, onward string) {
		s.delete("work.dlq")
		s.Exchange("delays", "fanout")
		s.redeclare("work", "x-dead-letter-exchange=delays x-dead-letter-routing-key="+key)
		s.BoundQueue("delays", "", "pause", "x-message-ttl=1000 x-dead-letter-exchange="+onward)
	}
	expireInto := func(s *env, names ...string) {
		for i, next := range names[1:] {
			s.Queue(names[i], "x-message-ttl=1000 x-dead-letter-exchange= x-dead-letter-routing-key="+next)
		}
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
		{"the key survives a fanout", func(s *env) { throughFanouts(s, "work", "") }, "through pause forever"},
		{"the key survives two fanouts", func(s *env) {
			throughFanouts(s, "work", "again")
			s.Exchange("again", "fanout")
			s.BoundQueue("again", "", "second", "x-message-ttl=1000 x-dead-letter-exchange=")
		}, "through pause, then second forever"},
		{"the key leads on to another queue", func(s *env) {
			throughFanouts(s, "parked", "")
			s.Queue("parked")
		}, ok},
		{"a shared retry queue returns only other keys", func(s *env) { throughFanouts(s, "dead", "in") }, ok},
		{"a shared retry queue returns this key", func(s *env) { throughFanouts(s, "job", "in") }, "through pause forever"},
		{"two queues that expire into each other", func(s *env) { expireInto(s, "a", "b", "a") }, "drops it as a cycle"},
		{"three that do", func(s *env) { expireInto(s, "a", "b", "c", "a") }, "drops it as a cycle"},
		{"two retry queues that do", func(s *env) { expireInto(s, "a.retry", "b.retry", "a.retry") }, "drops it as a cycle"},
		{"two dead-letter queues that do", func(s *env) { expireInto(s, "a.dlq", "b.dlq", "a.dlq") }, "drops it as a cycle"},
		{"a chain that expires into a DLQ", func(s *env) { expireInto(s, "a", "b", "work.dlq") }, ok},
		{"a retry queue that leads to itself", func(s *env) {
			s.BoundQueue("dlx", "r", "work.retry", "x-message-ttl=1 x-dead-letter-exchange=dlx")
		}, "only back to itself"},
	})
}
