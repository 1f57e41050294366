package apps

import (
	"cmp"
	"maps"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

const (
	celerySent        = "celery_task_sent_total"
	celeryQueueLength = "celery_queue_length"
)

var errNoCeleryQueue = problem.New("Set task_send_sent_event = True in every Celery app that sends tasks.",
	"celery-exporter does not know which queue a task came from")

// setCeleryQueues finds the queue of each task series of one exporter. Only the event task-sent names a task's
// queue, and Celery does not send it by default. The exporter then uses the default queue's name for every task.
func setCeleryQueues(samples []sample) *model.Problem {
	type route struct{ task, queue string }
	sent, queues := map[route]bool{}, map[string]bool{}
	var onlyQueue string
	for _, s := range samples {
		switch s.name {
		case celerySent:
			sent[route{s.label("name"), s.label("queue_name")}] = true
		case celeryQueueLength: // The exporter has one for each queue that a worker consumes.
			onlyQueue = s.label("queue_name")
			queues[onlyQueue] = true
		}
	}
	if len(queues) > 1 {
		onlyQueue = ""
	}
	for i, s := range samples {
		switch m := mappings[s.name]; {
		case m.library != celery || m.consume == nil:
		case len(sent) == 0 && onlyQueue == "":
			return errNoCeleryQueue
		case sent[route{s.label("name"), s.label("queue_name")}]:
			samples[i].queue = s.label("queue_name")
		default:
			samples[i].queue = onlyQueue
		}
	}
	return nil
}

func celeryQueue(s sample) string { return s.queue }

func celeryException(s sample) string { return cmp.Or(s.label("exception"), unknownClass) }

func celerySucceeded(c *model.Consuming, s sample) { c.Handled += s.rise }

func celeryRejected(c *model.Consuming, s sample) {
	c.Handled, c.Failed = c.Handled+s.rise, c.Failed+s.rise
}

// celeryRetried counts no failure, because a task can also ask for a retry in order to wait.
func celeryRetried(c *model.Consuming, s sample) {
	c.Handled, c.Retried = c.Handled+s.rise, model.Some(c.Retried.Value+s.rise)
}

// keepOneExporter keeps one replica's counts for each queue, because every replica receives all of Celery's events.
// It prefers the replica that was used last: replicas are scraped at different times, so a change can count a task
// twice. It returns the replicas that it kept.
func (t *totals) keepOneExporter(last map[model.QueueID]string) map[model.QueueID]string {
	kept := map[model.QueueID]string{}
	for id := range t.consuming {
		if id.exporter != "" && (kept[id.queue] == "" || id.exporter == last[id.queue]) {
			kept[id.queue] = id.exporter
		}
	}
	maps.DeleteFunc(t.consuming, func(id consumingID, _ *model.Consuming) bool {
		return id.exporter != "" && id.exporter != kept[id.queue]
	})
	return kept
}
