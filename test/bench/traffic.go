package main

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// inFlight bounds the messages between publisher and consumers, so that queues stay short.
const inFlight = 2000

// traffic is messages of 256 bytes that go to some queues in turn, and are acknowledged there.
type traffic struct {
	completed atomic.Int64
	stop      func()
}

// startTraffic sends perSecond messages in all, or with 0 as many as the broker accepts.
func (b *bench) startTraffic(r broker, queues []string, perSecond int) *traffic {
	ctx, cancel := context.WithCancel(b.ctx)
	out, in := must(r.Connect("/")), must(r.Connect("/"))
	t, slots := &traffic{}, make(chan struct{}, inFlight)
	var running sync.WaitGroup
	t.stop = func() {
		cancel()
		for deadline := time.Now().Add(statsLag); len(slots) > 0 && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		out.Close()
		in.Close()
		running.Wait()
	}
	consuming := must(in.Channel())
	check(consuming.Qos(200, 0, false))
	for _, queue := range queues {
		deliveries := must(consuming.Consume(queue, "", false, false, false, false, nil))
		running.Go(func() {
			for d := range deliveries {
				if d.Ack(false) == nil {
					t.completed.Add(1)
				}
				select {
				case <-slots:
				default: // left over from an earlier step
				}
			}
		})
	}
	publishing, message := must(out.Channel()), amqp.Publishing{Body: make([]byte, 256)}
	running.Go(func() {
		for i, began := 0, time.Now(); ctx.Err() == nil; i++ {
			if perSecond > 0 {
				time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
			}
			select {
			case <-ctx.Done():
			case slots <- struct{}{}:
				if publishing.Publish("", queues[i%len(queues)], false, false, message) != nil {
					return
				}
			}
		}
	})
	return t
}

// startChurn creates a queue every second, and deletes the one that it created ten seconds before.
func (b *bench) startChurn(r broker) (stop func()) {
	const lifetime = 10
	conn := must(r.Connect("/"))
	ch, failed := must(conn.Channel()), make(chan error, 1)
	ctx, cancel := context.WithCancel(b.ctx)
	go func() {
		var err error
		var live []string
		for i := 0; err == nil && (ctx.Err() == nil || len(live) > 0); i++ {
			if ctx.Err() == nil {
				live = append(live, "short-lived."+strconv.Itoa(i))
				_, err = ch.QueueDeclare(live[len(live)-1], true, false, false, false, nil)
				time.Sleep(time.Second)
			}
			if err == nil && len(live) > 0 && (len(live) > lifetime || ctx.Err() != nil) {
				_, err = ch.QueueDelete(live[0], false, false, false)
				live = live[1:]
			}
		}
		failed <- err
	}()
	return func() {
		cancel()
		defer conn.Close()
		check(<-failed)
	}
}

// rate is the messages completed in a second, measured over the next span.
func (b *bench) rate(t *traffic, span time.Duration) float64 {
	before := t.completed.Load()
	took := timed(func() { b.sleep(span) })
	return float64(t.completed.Load()-before) / took
}

// throughput saturates the broker, and alternates between periods with and without Thumper.
func (b *bench) throughput() {
	const queues, window = 1000, 10 * time.Second
	r := b.broker(queues)
	load := b.startTraffic(r, workQueues(100), 0)
	defer load.stop()
	config := r.cluster(r.URL) + "owners: [{name: platform}]\ncontracts:\n"
	for _, name := range workQueues(teams) {
		config += "  - {owner: platform, tier: critical, queues: " + name + "}\n"
	}
	whileWatched := func() float64 {
		service := b.serve(config)
		defer service.Close()
		return b.rate(load, window)
	}
	b.sleep(window / 2)
	var watched, shares sample
	unwatched := sample{b.rate(load, window)}
	for i := range b.samples(4, 1) {
		watched, unwatched = append(watched, whileWatched()), append(unwatched, b.rate(load, window))
		shares = append(shares, watched[i]/unwatched[i:].median())
	}
	t := bounds("Throughput of a saturated broker with 1,000 queues")
	t.bound("Messages a second, unwatched", unwatched, number, target{})
	t.bound("Messages a second, watched, with 20 critical queues", watched, number, target{})
	t.bound("Watched, as a share of the unwatched periods before and after", shares, percent, atLeast(0.95))
	t.print()
}
