package clients

import (
	"slices"
	"testing"
)

// startWorker runs a worker with task events, and waits until it consumes the default queue.
func (f *fixture) startWorker(env []string, args ...string) {
	f.Helper()
	worker := []string{"-m", "celery", "--app=tasks", "worker", "--task-events", "--concurrency=1"}
	f.start(env, "python", slices.Concat(worker, args)...)
	f.awaitQueue("celery", 0, 0)
}

func TestHealthyCeleryOpensNothing(t *testing.T) {
	t.Parallel()
	for name, withExporter := range map[string]bool{"with the exporter": true, "nobody reads the events": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.startWorker(nil)
			if withExporter {
				f.startReplica("python", "exporter.py")
			}
			f.watch("celery", "")
			f.start(nil, "python", "tasks.py", "repeat", "succeed")
			f.awaitQueue("celery", 20, 0)
			f.expectQuiet()
			if found := f.thumper.Metrics(t).Select("thumper_finding", "rule", "unroutable"); len(found) > 0 {
				t.Errorf("Celery's events cause an audit finding: %v", found)
			}
		})
	}
}

// The worker holds such a task without an ack until it is due.
func TestCeleryTaskWithALongCountdownOpensNothing(t *testing.T) {
	f := newFixture(t)
	f.start(nil, "python", "tasks.py", "countdown")
	f.startWorker(nil)
	f.awaitQueue("celery", 0, 1)
	f.watch("celery", "max_wait: 2s")
	f.expectQuiet()
}

// Celery acks a task that fails, so the broker shows nothing.
func TestFailingCeleryTaskNotifiesTheOwner(t *testing.T) {
	f := newFixture(t)
	f.startWorker(nil)
	f.startReplica("python", "exporter.py")
	f.watch("celery", "")
	f.start(nil, "python", "tasks.py", "repeat", "fail")
	f.awaitAlert("consumer-errors", "celery", "ConnectionRefusedError")
}

func TestCeleryRetriesNotifyTheOwnerOfTheirQueue(t *testing.T) {
	f, env := newFixture(t), []string{"ROUTED=1"}
	f.startWorker(env, "--queues=celery,mail")
	f.startReplica("python", "exporter.py")
	f.watch("mail", "")
	f.start(env, "python", "tasks.py", "repeat", "retry_once")
	f.awaitAlert("retries", "mail", "worker was retrying")
}
