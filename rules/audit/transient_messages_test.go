package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestTransientMessages(t *testing.T) {
	holding := func(s *scene, ready, persistent, persistentBytes int64) {
		stats := &s.redeclare("work").Stats
		stats.Ready, stats.ReadyBytes, stats.Counters.Value.Published = model.Some(ready), model.Some(10*ready), 100
		stats.Persistent, stats.PersistentBytes = model.Some(persistent), model.Some(persistentBytes)
	}
	tell(t, model.TransientMessages, []story{
		{"all are persistent", func(s *scene) { holding(s, 5, 5, 50) }, ok},
		{"none is", func(s *scene) { holding(s, 5, 0, 0) }, "5 transient messages"},
		{"some are", func(s *scene) { holding(s, 5, 3, 30) }, "2 transient messages of the 5"},
		{"counts from two moments prove nothing", func(s *scene) { holding(s, 5, 3, 50) }, unknown},
		{"a queue that keeps up shows nothing", func(s *scene) { holding(s, 0, 0, 0) }, unknown},
		{"but its publisher does", func(s *scene) { holding(s, 0, 0, 0); s.app("job").Transient = 1 }, "from checkout"},
		{"and can clear it", func(s *scene) { holding(s, 0, 0, 0); s.app("job") }, ok},
		{"transient publishes to another queue", func(s *scene) { holding(s, 5, 5, 50); s.app("other").Transient = 1 }, ok},
		{"a quorum queue stores them anyway", func(s *scene) { s.app("job").Transient = 1 }, ok},
		{"no counts", func(s *scene) { s.redeclare("work").Stats = model.QueueStats{} }, unknown},
	})
}
