package apps

import (
	"fmt"
	"testing"

	"github.com/thumper/thumper/model"
)

func tasks(event, task, queue string, n int) string {
	return fmt.Sprintf("celery_task_%s_total{hostname=\"h\",name=%q,queue_name=%q} %d\n", event, task, queue, n)
}

func queueLength(queue string) string {
	return fmt.Sprintf("celery_queue_length{queue_name=%q} 0\n", queue)
}

func TestCeleryWithSentEvents(t *testing.T) {
	got := activityFromZero(t, queueLength("celery")+queueLength("mail")+
		tasks("sent", "send", "mail", 30)+tasks("succeeded", "send", "mail", 10)+
		tasks("retried", "send", "mail", 4)+tasks("rejected", "send", "mail", 1)+
		// The exporter started after these were sent, so it guesses their queue.
		tasks("succeeded", "send", "celery", 50)+tasks("rejected", "None", "celery", 50)+
		`celery_task_failed_total{exception="",hostname="h",name="send",queue_name="mail"} 0
celery_task_failed_total{exception="OSError",hostname="h",name="send",queue_name="mail"} 3
celery_task_failed_total{exception="UnknownException",hostname="h",name="send",queue_name="mail"} 2`)
	equal(t, got.Consuming, []model.Consuming{
		{Queue: queue("mail"), Handled: 20, Failed: 6, Retried: model.Some(4.0), Classes: map[string]float64{"OSError": 3}},
	})
}

func TestCeleryWithoutSentEventsNeedsExactlyOneQueue(t *testing.T) {
	series := queueLength("mail") + tasks("succeeded", "send", "celery", 10)
	equal(t, activityFromZero(t, series).Consuming, []model.Consuming{{Queue: queue("mail"), Handled: 10}})
	wantProblem(t, scraper(t, model.App{}, start(t, series+queueLength("celery"))), "which queue")

	beforeAnyTask := scraper(t, model.App{}, start(t, queueLength("mail")+queueLength("celery")))
	equal(t, scrape(t, beforeAnyTask).Consuming, nil)
}

func TestReplicasOfCelerysExporterCountEachTaskOnce(t *testing.T) {
	series := func(n int) string { return queueLength("celery") + tasks("succeeded", "add", "celery", n) }
	a, b := start(t, series(100)), start(t, series(0))
	s := scraper(t, model.App{}, a, b)
	handled := func() (sum float64) {
		for _, c := range scrape(t, s).Consuming {
			sum += c.Handled
		}
		return sum
	}
	handled()
	a.serve(series(110))
	early := handled()
	b.serve(series(10)) // It shows the same tasks one scrape later.
	equal(t, early+handled(), 10)

	a.fail()
	b.serve(series(15))
	equal(t, handled(), 5)
	a.serve(series(117))
	b.serve(series(17))
	equal(t, handled(), 2)
	a.serve(series(120))
	b.fail()
	equal(t, handled(), 3)
}
