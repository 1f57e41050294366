package audit_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

// write sets keys in the contract itself, each to a value that asks for something.
func write(c *model.Contract, keys ...string) *model.Contract {
	one := model.Some[int64](1)
	c.OwnKeys = keys
	c.MaxReady, c.MaxUnacked, c.MinConsumers, c.MaxSilence = one, one, one, time.Hour
	c.MaxLag = one
	return c
}

// withStream adds the stream events.log, and a contract for the globs that writes the key.
func withStream(key string, globs ...model.Glob) func(*env) {
	return func(s *env) {
		s.Queue("events.log", "x-queue-type=stream")
		write(s.Contract("data", model.StandardTier, globs...), key)
	}
}

func both(first, second func(*env)) func(*env) {
	return func(s *env) {
		first(s)
		second(s)
	}
}

func TestLimitIgnoredOnAStream(t *testing.T) {
	addWorkQueue := func(s *env) { s.Queue("events.jobs") }
	turnWaitOff := func(s *env) { s.Contracts.List[1].MaxWait = 0 }
	cases := []testCase{
		{"max_ready", withStream("max_ready", "events.log"), "events.log (data, warning): max_ready in the contract at " +
			"thumper.yml:2 has no effect, because it is a stream, and a stream's length is not a backlog"},
		{"max_lag applies", withStream("max_lag", "events.log"), ok},
		{"max_processing applies", withStream("max_processing", "events.log"), ok},
		{"max_lag on a queue", both(withStream("max_lag", "events.jobs"), addWorkQueue), "because it is not a stream"},
		{"max_lag from a glob that matches a stream", both(withStream("max_lag", "events.*"), addWorkQueue), ok},
		{"max_silence applies", withStream("max_silence", "events.log"), ok},
		{"the tier and the defaults bring the limits", withStream("tier", "events.log"), ok},
		{"the limit is off", both(withStream("max_wait", "events.log"), turnWaitOff), ok},
		{"a glob that matches only streams", withStream("max_ready", "events.*"), "max_ready"},
		{"a glob that also matches a work queue", both(withStream("max_ready", "events.*"), addWorkQueue), ok},
		{"a glob that also matches a queue with another contract", withStream("max_ready", "*"), ok},
		{"named next to a work queue", both(withStream("max_ready", "events.log", "events.jobs"), addWorkQueue), "max_ready"},
		{"the other glob matches a work queue", both(withStream("max_ready", "*.log", "*.jobs"), addWorkQueue), "max_ready"},
	}
	for _, key := range []string{
		"max_wait", "max_unacked", "min_consumers", "max_dead_letters", "max_retry_ratio", "failures",
	} {
		cases = append(cases, testCase{key, withStream(key, "events.log"), key + " in the contract"})
	}
	runCases(t, model.LimitIgnored, cases)
}

func TestLimitIgnoredByRole(t *testing.T) {
	onDLQ := func(key string) func(*env) {
		return func(s *env) { write(s.Contract("ops", model.StandardTier, "work.dlq"), key) }
	}
	onRetryQueue := func(arguments string) func(*env) {
		return func(s *env) {
			s.Queue("later", "x-dead-letter-exchange=in x-dead-letter-routing-key=job", arguments)
			write(s.Contract("ops", model.StandardTier, "later"), "max_wait").Role = model.RetryRole
		}
	}
	runCases(t, model.LimitIgnored, []testCase{
		{"max_wait on a retry queue with a TTL", onRetryQueue("x-message-ttl=5000"), "because it is a retry queue"},
		{"max_wait on a retry queue without one", onRetryQueue(""), ok},
		{"a DLQ inherits the contract", func(s *env) { write(s.contract, "max_ready", "max_wait", "max_silence") }, ok},
		{"a DLQ is named with its work queue", func(s *env) {
			write(s.contract, "max_wait").Queues = model.Globs{"work", "work.dlq"}
		}, ok},
		{"max_wait on a DLQ", onDLQ("max_wait"), "because it is a dead-letter queue | Remove max_wait"},
		{"max_silence on a DLQ", onDLQ("max_silence"), "because it is a dead-letter queue"},
		{"max_ready on a DLQ that is named", onDLQ("max_ready"), ok},
		{"max_ready on a DLQ that a glob matches", func(s *env) {
			s.Queue("old.dlq")
			write(s.Contract("ops", model.StandardTier, "old.*"), "max_ready")
		}, "a dead-letter queue that only a glob matches | Name the queue exactly"},
		{"max_wait with holds_messages", func(s *env) {
			write(s.contract, "max_wait", "holds_messages").HoldsMessages = true
		}, "also says holds_messages"},
		{"max_ready with holds_messages", func(s *env) {
			write(s.contract, "max_ready", "holds_messages").HoldsMessages = true
		}, ok},
	})
}
