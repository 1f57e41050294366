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
		})
	}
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
