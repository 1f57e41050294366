//go:build long

package losses

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const (
	randomQueues = 200
	seed         = 1
	trafficTime  = 25 * time.Second
)

// randomQueue is one queue of random traffic. A message's ID is its index in published.
type randomQueue struct {
	name, description string
	random            *rand.Rand
	ch                *amqp.Channel
	arguments         amqp.Table
	hasDLQ            bool

	mu        sync.Mutex
	published []time.Time
	// kept are the messages that were completed, or were found in the queue or its DLQ at the end.
	kept map[string]bool
	// lastEvent is when a message last arrived, was handled or was purged.
	lastEvent time.Time
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newRandomQueue(v *vhost, conn *amqp.Connection, index int) *randomQueue {
	r := rand.New(rand.NewPCG(seed, uint64(index)))
	q := &randomQueue{name: "q" + strconv.Itoa(index), random: r, ch: rig.Must(conn.Channel())(v), kept: map[string]bool{}}
	q.arguments = amqp.Table{"x-queue-type": pick(r, "classic", "classic", "quorum")}
	switch r.IntN(5) {
	case 0:
		q.arguments["x-message-ttl"] = pick(r, 1000, 5000)
	case 1:
		q.arguments["x-max-length"] = pick(r, 5, 20)
	}
	switch r.IntN(6) {
	case 0:
		q.hasDLQ, q.arguments["x-dead-letter-exchange"], q.arguments["x-dead-letter-routing-key"] = true, "", q.name+".dlq"
		v.declare(q.name+".dlq", nil)
	case 1:
		q.arguments["x-dead-letter-exchange"] = "amq.direct"
	}
	v.declare(q.name, q.arguments)
	return q
}

func (q *randomQueue) record(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.lastEvent = time.Now()
}

func (q *randomQueue) startConsumer(t *testing.T) {
	kind, prefetch := pick(q.random, "none", "acks", "auto-ack", "rejects", "requeues", "slow"), pick(q.random, 1, 10, 250)
	period := pick(q.random, 2, 7, 30)
	q.description = fmt.Sprintf("%v, consumer: %s, prefetch %d", q.arguments, kind, prefetch)
	switch kind {
	case "none":
		return
	case "auto-ack":
		prefetch = 0
	case "slow":
		prefetch = 1
	}
	consume(t, q.ch, q.name, prefetch, func(n int, d amqp.Delivery) (err error) {
		if kind == "slow" {
			time.Sleep(200 * time.Millisecond)
		}
		q.record(func() {
			switch {
			case kind == "rejects" && n%period == 0, kind == "requeues" && n%period == 0 && !d.Redelivered:
				err = d.Reject(kind == "requeues")
			case kind == "auto-ack":
				q.kept[d.MessageId] = true
			default:
				q.kept[d.MessageId], err = true, d.Ack(false)
			}
		})
		return err
	})
}

// run publishes in bursts of random sizes, and may purge the queue once.
func (q *randomQueue) run(t *testing.T) {
	r, began := q.random, time.Now()
	burst, purgeAt := pick(r, 1, 4, 30), trafficTime
	// Next to a TTL or a length limit, a purge and dead letters can give the same numbers.
	if r.IntN(4) == 0 && (!q.hasDLQ || len(q.arguments) == 3) {
		purgeAt = time.Duration(r.Int64N(int64(trafficTime)))
	}
	for time.Since(began) < trafficTime {
		for range 1 + r.IntN(burst) {
			message := persistent
			q.record(func() {
				message.MessageId, q.published = strconv.Itoa(len(q.published)), append(q.published, time.Now())
			})
			if err := q.ch.Publish("", q.name, false, false, message); err != nil {
				t.Error(err)
			}
		}
		time.Sleep(time.Duration(r.Int64N(int64(burst+1) * int64(300*time.Millisecond))))
		if time.Since(began) > purgeAt && purgeAt < trafficTime {
			purgeAt = trafficTime
			q.record(func() {
				if _, err := q.ch.QueuePurge(q.name, false); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

// restedAt is when the queue last changed, which can be when its last message expired.
func (q *randomQueue) restedAt() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	if ttl, ok := q.arguments["x-message-ttl"].(int); ok {
		return q.lastEvent.Add(time.Duration(ttl) * time.Millisecond)
	}
	return q.lastEvent
}

// lostByDepths is the truth before the queue is read, which would change its numbers.
func (q *randomQueue) lostByDepths(v *vhost) int64 {
	waiting := v.ready(q.name)
	if q.hasDLQ {
		waiting += v.ready(q.name + ".dlq")
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return int64(len(q.published) - len(q.kept) - waiting)
}

// lostByID reads what is left, and returns when each message was published that is nowhere.
func (q *randomQueue) lostByID(t *testing.T) (lost []time.Time) {
	names := []string{q.name}
	if q.hasDLQ {
		names = append(names, q.name+".dlq")
	}
	for _, name := range names {
		for {
			d, found, err := q.ch.Get(name, true)
			rig.Check(t, err)
			if !found {
				break
			}
			q.record(func() { q.kept[d.MessageId] = true })
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for i, at := range q.published {
		if !q.kept[strconv.Itoa(i)] {
			lost = append(lost, at)
		}
	}
	return lost
}

func TestRandomTraffic(t *testing.T) { withEachSource(t, testRandomTraffic) }

func TestOnePercent(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		cases := map[string]func(*vhost){"prefetch 10": rejectOnePercent(10)}
		if f.plugin { // without it, fewer rejects than the prefetch can be messages in flight
			cases["prefetch 250"] = rejectOnePercent(250)
		}
		together(t, f.cases(cases, queueTypes...))
	})
}

func testRandomTraffic(t *testing.T, f *fixture) {
	v := f.newVhost(t, "random", "classic")
	conn := rig.Must(f.broker.Connect(v.name))(t)
	t.Cleanup(func() { conn.Close() })
	queues := make([]*randomQueue, randomQueues)
	for i := range queues {
		queues[i] = newRandomQueue(v, conn, i)
		queues[i].startConsumer(t)
	}
	f.awaitWatched(t, v.name, v.declared)
	var running sync.WaitGroup
	for _, q := range queues {
		running.Go(func() { q.run(t) })
	}
	running.Wait()
	rig.Eventually(t, "all queues rest", func() bool {
		return !slices.ContainsFunc(queues, func(q *randomQueue) bool { return time.Since(q.restedAt()) < 2*time.Second })
	})

	truth := map[*randomQueue]int64{}
	for _, q := range queues {
		truth[q] = q.lostByDepths(v)
	}
	defer func() { compareWithIDs(v, queues) }()
	rig.Eventually(t, "all losses are counted", func() bool {
		return !slices.ContainsFunc(queues, func(q *randomQueue) bool { return f.account(v.id(q.name)).allLost < truth[q] })
	})
}

// compareWithIDs checks that no scrape had more than the truth, and that the last has all of it.
func compareWithIDs(v *vhost, queues []*randomQueue) {
	scrapes := v.history()
	var delays []time.Duration
	var published, lostInAll int
	for _, q := range queues {
		rested, id := q.restedAt(), v.id(q.name)
		lost := q.lostByID(v.T)
		published, lostInAll = published+len(q.published), lostInAll+len(lost)
		for _, s := range scrapes {
			possible, _ := slices.BinarySearchFunc(lost, s.at, time.Time.Compare)
			if counted := s.account(id); counted.allLost > int64(possible) {
				v.Errorf("%s (%s): counted %v, but at most %d were lost", q.name, q.description, counted.lost, possible)
				break
			}
		}
		exact := slices.IndexFunc(scrapes, func(s scrape) bool { return s.account(id).allLost >= int64(len(lost)) })
		if exact < 0 {
			v.Errorf("%s (%s): counted %v, but %d were lost", q.name, q.description, v.account(id).lost, len(lost))
		} else if len(lost) > 0 {
			delays = append(delays, scrapes[exact].at.Sub(rested).Round(time.Second))
		}
	}
	if len(delays) < randomQueues/10 {
		v.Fatalf("only %d queues lost messages", len(delays))
	}
	slices.Sort(delays)
	v.Logf("%d queues lost %d of %d messages; the count was exact after a rest of %s (median), at most %s",
		len(delays), lostInAll, published, delays[len(delays)/2], delays[len(delays)-1])
}

// rejectOnePercent keeps the queue busy until the loss is reported. rig.Timeout is the two minutes that this may take.
func rejectOnePercent(prefetch int) func(*vhost) {
	return func(v *vhost) {
		v.watch(nil)
		var rejected atomic.Int64
		v.consume(work, prefetch, func(n int, d amqp.Delivery) error {
			rejected.Store(int64(n / 100))
			return rejectOneIn(100)(n, d)
		})
		began := time.Now()
		stop := v.publishEvery(work, 20*time.Millisecond)
		rig.Eventually(v, "a loss is reported", func() bool { return v.account(v.id(work)).allLost > 0 })
		v.Logf("the loss was reported after %s", time.Since(began).Round(time.Second))
		stop()
		time.Sleep(time.Second) // for the last delivery
		v.wantLost(work, rejected.Load(), model.LostByReject, "Give it a dead-letter queue")
	}
}
