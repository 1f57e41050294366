package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestTransientMessages(t *testing.T) {
	setCounts := func(s *env, ready, persistent, persistentBytes int64) {
		stats := &s.redeclare("work").Stats
		stats.Ready, stats.ReadyBytes, stats.Counters.Value.Published = model.Some(ready), model.Some(10*ready), 100
		stats.Persistent, stats.PersistentBytes = model.Some(persistent), model.Some(persistentBytes)
	}
	runCases(t, model.TransientMessages, []testCase{
		{"all are persistent", func(s *env) { setCounts(s, 5, 5, 50) }, ok},
		{"none is", func(s *env) { setCounts(s, 5, 0, 0) }, "5 transient messages"},
		{"some are", func(s *env) { setCounts(s, 5, 3, 30) }, "2 transient messages of the 5"},
		{"counts from two moments prove nothing", func(s *env) { setCounts(s, 5, 3, 50) }, unknown},
		{"a queue that keeps up shows nothing", func(s *env) { setCounts(s, 0, 0, 0) }, unknown},
		{"but its publisher does", func(s *env) { setCounts(s, 0, 0, 0); s.app("job").Transient = 1 }, "from checkout"},
		{"and can clear it", func(s *env) { setCounts(s, 0, 0, 0); s.app("job") }, ok},
		{"transient publishes to another queue", func(s *env) { setCounts(s, 5, 5, 50); s.app("other").Transient = 1 }, ok},
		{"a quorum queue stores them anyway", func(s *env) { s.app("job").Transient = 1 }, ok},
		{"no counts", func(s *env) { s.redeclare("work").Stats = model.QueueStats{} }, unknown},
	})
}
