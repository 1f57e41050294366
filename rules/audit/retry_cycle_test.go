package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestRetryCycle(t *testing.T) {
	loop := func(s *scene, arguments string) {
		s.delete("work.dlq")
		s.redeclare("work", arguments+" x-dead-letter-exchange= x-dead-letter-routing-key=pause")
		s.Queue("pause", "x-message-ttl=1000 x-dead-letter-exchange=in x-dead-letter-routing-key=job")
	}
	withExit := func(s *scene) {
		s.Queue("parked")
		s.contract.DeadLetterQueues = []string{"parked"}
	}
	tell(t, model.RetryCycle, []story{
		{"straight back", func(s *scene) { s.redeclare("work", "x-dead-letter-exchange=in") }, "straight back"},
		{"round a retry queue with no way out", func(s *scene) { loop(s, "") }, "through pause for ever"},
		{"the consumer parks what keeps failing", func(s *scene) { loop(s, ""); withExit(s) }, ok},
		{"expiry all the way round", func(s *scene) { loop(s, "x-message-ttl=60000"); withExit(s) }, "drops it as a cycle"},
		{"a delivery limit, then expiry", func(s *scene) { loop(s, quorum+"x-delivery-limit=3"); withExit(s) }, "passes its delivery limit"},
		{"the application fills the retry queue", func(s *scene) { s.TimedRetry("a", "b", "c") }, ok},
		{"a retry queue that leads to itself", func(s *scene) { s.Bound("dlx", "r", "work.retry", "x-message-ttl=1 x-dead-letter-exchange=dlx") }, "only back to itself"},
	})
}
