package e2e

import (
	"math"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// traffic says what happens to a queue in one step of a run; progress goes from 0 to 1.
type traffic func(step int, progress float64) (publish, consume int, purge bool)

var trafficPatterns = map[string]traffic{
	"steady":  func(_ int, progress float64) (int, int, bool) { return 2, 2 * min(int(progress*3), 1), false },
	"bursty":  func(step int, _ float64) (int, int, bool) { return 100 * max(1-step%25, 0), 3, false },
	"stopped": func(_ int, progress float64) (int, int, bool) { return 1, 1 - min(int(progress*4), 1), false },
	"purged":  func(step int, _ float64) (int, int, bool) { return 3, 1, step == waitSteps/2 },
}

const waitSteps = 100

// trackedQueue remembers when each message that is still ready was published.
type trackedQueue struct {
	name      string
	traffic   traffic
	published []time.Time
	// These have one value for each step. ages is the true age of the oldest message, and rawErrors is
	// Thumper's distance from it. errors is its distance from the nearest age that a sweep could have seen.
	ages, errors, rawErrors []float64
}

// compareWait runs each traffic pattern on a classic and a quorum queue. lag is the maximum age of a sweep.
func compareWait(f *fixture, config string, step, lag time.Duration) []*trackedQueue {
	var queues []*trackedQueue
	for name, traffic := range trafficPatterns {
		for _, queueType := range []string{"classic", "quorum"} {
			queues = append(queues, &trackedQueue{name: name + "." + queueType, traffic: traffic})
			f.declare(name+"."+queueType, amqp.Table{"x-queue-type": queueType})
		}
	}
	f.thumper = rig.NewService(f.T, config)
	rig.Eventually(f, "every queue has a wait", func() bool {
		return len(f.thumper.Metrics(f).Select("thumper_queue_wait_seconds")) == len(queues)
	})

	ticker := time.NewTicker(step)
	defer ticker.Stop()
	for i := range waitSteps {
		<-ticker.C
		m := f.thumper.Metrics(f)
		for _, q := range queues {
			q.record(m.Sum("thumper_queue_wait_seconds", "queue", q.name), int(lag/step))
			q.applyTraffic(f, i)
		}
	}
	return queues
}

func (q *trackedQueue) record(reported float64, lagSteps int) {
	age := 0.0
	if len(q.published) > 0 {
		age = time.Since(q.published[0]).Seconds()
	}
	q.ages = append(q.ages, age)
	recent := q.ages[max(len(q.ages)-1-lagSteps, 0):]
	q.errors = append(q.errors, max(slices.Min(recent)-reported, reported-slices.Max(recent), 0))
	q.rawErrors = append(q.rawErrors, math.Abs(reported-age))
}

func (q *trackedQueue) applyTraffic(f *fixture, step int) {
	publish, consume, purge := q.traffic(step, float64(step)/waitSteps)
	if purge {
		q.published = q.published[min(rig.Must(f.ch.QueuePurge(q.name, false))(f), len(q.published)):]
	}
	f.publish(q.name, publish)
	q.published = append(q.published, slices.Repeat([]time.Time{time.Now()}, publish)...)
	for range consume {
		if d, got, err := f.ch.Get(q.name, false); err == nil && got {
			ack(d)
			q.published = q.published[1:]
		}
	}
}

func percentile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1))]
}

func TestWaitFollowsTheTrueAgeOfTheHeadMessageOnARealBroker(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		for _, q := range compareWait(f, f.config("notify: false"), 300*time.Millisecond, 6*time.Second) {
			if oldest, off := slices.Max(q.ages), percentile(q.errors, 0.75); oldest < 5 || off > 2+oldest/10 {
				t.Errorf("%s: off by %.1f s a quarter of the time, with a true age of up to %.1f s", q.name, off, oldest)
			}
		}
	})
}
