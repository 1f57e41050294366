package e2e

import (
	"math"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// traffic says what happens to a queue in one step of a run; along goes from 0 to 1.
type traffic func(step int, along float64) (publish, consume int, purge bool)

var traffics = map[string]traffic{
	"steady":  func(_ int, along float64) (int, int, bool) { return 2, 2 * min(int(along*3), 1), false },
	"bursty":  func(step int, _ float64) (int, int, bool) { return 100 * max(1-step%25, 0), 3, false },
	"stopped": func(_ int, along float64) (int, int, bool) { return 1, 1 - min(int(along*4), 1), false },
	"purged":  func(step int, _ float64) (int, int, bool) { return 3, 1, step == waitSteps/2 },
}

const waitSteps = 100

// trueQueue remembers when each message that is still ready was published.
type trueQueue struct {
	name      string
	traffic   traffic
	published []time.Time
	// ages are the head's at each step, and errors how far Thumper was from the nearest that it could have seen.
	ages, errors, plain []float64
}

// compareWait runs each traffic on a classic and a quorum queue. A sweep may be lag old.
func compareWait(s *scene, config string, step, lag time.Duration) []*trueQueue {
	var queues []*trueQueue
	for name, traffic := range traffics {
		for _, queueType := range []string{"classic", "quorum"} {
			queues = append(queues, &trueQueue{name: name + "." + queueType, traffic: traffic})
			s.declare(name+"."+queueType, amqp.Table{"x-queue-type": queueType})
		}
	}
	s.thumper = rig.NewService(s.T, config)
	rig.Eventually(s, "every queue has a wait", func() bool { return len(s.thumper.Metrics(s).Select("thumper_queue_wait_seconds")) == len(queues) })

	ticker := time.NewTicker(step)
	defer ticker.Stop()
	for i := range waitSteps {
		<-ticker.C
		m := s.thumper.Metrics(s)
		for _, q := range queues {
			q.note(m.Sum("thumper_queue_wait_seconds", "queue", q.name), int(lag/step))
			q.move(s, i)
		}
	}
	return queues
}

func (q *trueQueue) note(told float64, lagSteps int) {
	age := 0.0
	if len(q.published) > 0 {
		age = time.Since(q.published[0]).Seconds()
	}
	q.ages = append(q.ages, age)
	recent := q.ages[max(len(q.ages)-1-lagSteps, 0):]
	q.errors = append(q.errors, max(slices.Min(recent)-told, told-slices.Max(recent), 0))
	q.plain = append(q.plain, math.Abs(told-age))
}

func (q *trueQueue) move(s *scene, step int) {
	publish, consume, purge := q.traffic(step, float64(step)/waitSteps)
	if purge {
		q.published = q.published[min(rig.Must(s.ch.QueuePurge(q.name, false))(s), len(q.published)):]
	}
	s.publish(q.name, publish)
	q.published = append(q.published, slices.Repeat([]time.Time{time.Now()}, publish)...)
	for range consume {
		if d, got, err := s.ch.Get(q.name, false); err == nil && got {
			ack(d)
			q.published = q.published[1:]
		}
	}
}

func percentile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1))]
}

func TestWaitFollowsTheTrueAgeOfTheHeadMessageOnARealBroker(t *testing.T) {
	s := newScene(t)
	for _, q := range compareWait(s, s.config("notify: false"), 300*time.Millisecond, 6*time.Second) {
		if oldest, off := slices.Max(q.ages), percentile(q.errors, 0.75); oldest < 5 || off > 2+oldest/10 {
			t.Errorf("%s: off by %.1f s a quarter of the time, with a true age of up to %.1f s", q.name, off, oldest)
		}
	}
}
