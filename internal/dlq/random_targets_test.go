package dlq

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

const (
	randomTTL = 300 * time.Millisecond
	// randomBody is the size of every body, so that a limit in bytes is also one in messages.
	randomBody = 10
)

// randomTarget is a queue to replay into, and the application around it.
type randomTarget struct {
	arguments amqp.Table
	// consumer is "", "acks", "requeues" or "leaves", which holds messages for a while and then disconnects.
	consumer          string
	deadLetters, live int
	rate              float64
}

// newRandomTarget gives the application only traffic that loses nothing without a replay.
func newRandomTarget(random *rand.Rand) randomTarget {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	c := randomTarget{
		arguments:   amqp.Table{"x-queue-type": oneOf("classic", "quorum")},
		consumer:    oneOf("", "acks", "acks", "requeues", "leaves"),
		deadLetters: 20 + random.IntN(150),
		live:        random.IntN(100),
		rate:        []float64{0, 300}[random.IntN(2)],
	}
	limit := 10 + random.IntN(100)
	switch oneOf("", "length", "length", "bytes") {
	case "length":
		c.arguments["x-max-length"] = limit
	case "bytes":
		c.arguments["x-max-length-bytes"] = limit * randomBody
	}
	c.live = min(c.live, limit)
	c.arguments["x-overflow"] = oneOf("drop-head", "drop-head", "reject-publish")
	exchange := oneOf("", "", "dlx", "dlx", "dlx", "amq.fanout")
	if exchange != "" {
		c.arguments["x-dead-letter-exchange"] = exchange
	}
	if random.IntN(3) == 0 {
		c.arguments["x-message-ttl"] = randomTTL.Milliseconds()
	}
	if c.arguments["x-queue-type"] == "quorum" && random.IntN(2) == 0 {
		c.arguments["x-delivery-limit"] = 2
	}
	losesByItself := c.arguments["x-message-ttl"] != nil ||
		c.consumer == "requeues" && c.arguments["x-queue-type"] == "quorum"
	if exchange != "dlx" && losesByItself {
		c.live = 0
	}
	return c
}

// seenIDs records which message IDs were seen somewhere.
type seenIDs struct {
	mu   sync.Mutex
	seen map[string]bool
}

func (l *seenIDs) add(ids ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		l.seen[id] = true
	}
}

func (l *seenIDs) missing(ids []string) (missing []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		if !l.seen[id] {
			missing = append(missing, id)
		}
	}
	return missing
}

func (c randomTarget) startConsumer(w *fixture, done *seenIDs) (stop func()) {
	if c.consumer == "" {
		return func() {}
	}
	ch := w.broker.Channel(w.t, w.vhost)
	rig.Check(w.t, ch.Qos(5, 0, false))
	deliveries := rig.Must(ch.Consume("emails", "", false, false, false, false, nil))(w.t)
	go func() {
		for d := range deliveries {
			time.Sleep(2 * time.Millisecond)
			switch c.consumer {
			case "acks":
				done.add(d.MessageId)
				_ = d.Ack(false)
			case "requeues":
				_ = d.Reject(true)
			case "leaves":
				time.Sleep(randomTTL / 3)
				ch.Close()
			}
		}
	}()
	return func() { ch.Close() }
}

// publishLive returns the IDs that the broker confirmed. A refused one is still the publisher's.
func (c randomTarget) publishLive(ch *amqp.Channel) (confirmed []string) {
	for i := range c.live {
		p := live(i)
		p.Body = make([]byte, randomBody)
		confirm, err := ch.PublishWithDeferredConfirm("", "emails", false, false, p)
		if err == nil && confirm.Wait() {
			confirmed = append(confirmed, p.MessageId)
		}
		time.Sleep(3 * time.Millisecond)
	}
	return confirmed
}

func replayIntoRandomTarget(t *testing.T, w *fixture, seed uint64) {
	c := newRandomTarget(rand.New(rand.NewPCG(seed, 12)))
	w.withQueues(kinds[[]string{"classic", "quorum"}[seed%2]])
	w.declare("emails", c.arguments)
	w.publish("dlx", "", c.deadLetters, func(i int) amqp.Publishing {
		p := numbered(i)
		p.Body, p.Headers = make([]byte, randomBody), amqp.Table{"NServiceBus.FailedQ": "emails"}
		return p
	})
	queue, seen := w.dlq(), &seenIDs{seen: map[string]bool{}}
	stopConsumer := c.startConsumer(w, seen)
	publisher := w.broker.Channel(t, w.vhost)
	rig.Check(t, publisher.Confirm(false))
	confirmed := make(chan []string, 1)
	go func() { confirmed <- c.publishLive(publisher) }()

	result, err := queue.Replay(t.Context(), ReplayOptions{Move: true, Rate: c.rate})
	if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
		t.Fatal(err)
	}
	all := append(<-confirmed, upTo(c.deadLetters)...)
	time.Sleep(2 * randomTTL) // what can expire or run out of deliveries does
	stopConsumer()
	t.Logf("%+v: replayed %d", c, result.Replayed)
	if c.arguments["x-dead-letter-exchange"] == "dlx" && c.live == 0 {
		rig.Want(t, "a safe target got messages", result.Replayed > 0, true)
	}
	for _, name := range []string{"emails", "dlq"} {
		deliveries := rig.Must(w.broker.Channel(t, w.vhost).Consume(name, "", true, false, false, false, nil))(t)
		go func() {
			for d := range deliveries {
				seen.add(d.MessageId)
			}
		}()
	}
	for deadline := time.Now().Add(20 * time.Second); seen.missing(all) != nil && time.Now().Before(deadline); {
		time.Sleep(pollInterval)
	}
	wantIDs(t, seen.missing(all), nil)
}

func replayIntoRandomTargets(t *testing.T, seeds uint64) {
	t.Parallel()
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { replayIntoRandomTarget(t, newFixture(t), seed) })
	}
}

func TestEveryMessageIsAccountedForAfterAReplayIntoARandomTarget(t *testing.T) {
	replayIntoRandomTargets(t, 40)
}
