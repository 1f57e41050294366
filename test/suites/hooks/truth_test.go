package hooks_test

import (
	"errors"
	"strconv"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/hooks"
	"github.com/thumper/thumper/test/rig"
)

const (
	messages = 100_000
	window   = 1000
)

func TestCountsEqualTheTruthThroughACut(t *testing.T) {
	a := newApp(t)

	published := counts{}
	publishMixed(a, 0, messages/2, true, published)
	publishMixed(a, messages/2, messages, false, published)
	t.Log("published:", published)
	if published["work lost"]+published["work failed"] == 0 {
		t.Error("the cut hit no publish")
	}
	a.await(published, "publishes_total", "routing_key", "outcome")
	a.await(counts{}, "confirms_outstanding")

	stored := a.depth("work")
	if least := published["work acked"]; stored < least || stored > least+published["work lost"] {
		t.Errorf("the broker holds %d, which the acked and lost do not explain", stored)
	}

	consumed := &ledger{outcomes: counts{}, seen: map[string]bool{}}
	consumeMixed(a, consumed, stored/2, func(*amqp.Connection) { a.proxy.Cut() })
	consumeMixed(a, consumed, stored, func(conn *amqp.Connection) { conn.Close() })
	t.Log("consumed:", consumed.outcomes)
	if len(consumed.outcomes) != 6 {
		t.Error("some outcome did not occur")
	}
	a.await(consumed.outcomes, "consumed_total", "outcome")
	a.await(counts{a.vhost + " work": consumed.deliveries}, "handler_seconds", "vhost", "queue")
	a.await(counts{"": consumed.redelivered}, "redelivered_total")
	a.await(counts{"error": consumed.outcomes["error"], "panic": consumed.outcomes["panic"]}, "errors_total", "class")
	a.await(counts{}, "in_flight")
}

// publishMixed sends messages from..to to "work", with others between them that are nacked or returned.
func publishMixed(a *app, from, to int, cut bool, truth counts) {
	conn := a.dial(amqp.Config{})
	ch := a.confirming(conn)
	returns := ch.NotifyReturn(make(chan amqp.Return, messages/50))

	type sent struct {
		key, id string
		confirm *amqp.DeferredConfirmation
	}
	var pending []sent
	send := func(key string, id int) {
		confirm, err := ch.PublishWithDeferredConfirm("events", key, true, false, amqp.Publishing{MessageId: strconv.Itoa(id)})
		if err != nil {
			truth[key+" failed"]++
			return
		}
		pending = append(pending, sent{key, strconv.Itoa(id), confirm})
		if len(pending) > window {
			pending[len(pending)-window].confirm.Wait()
		}
	}
	for id := from; id < to; id++ {
		if cut && id == to-100 {
			a.proxy.Cut()
		}
		send("work", id)
		if id%50 == 0 {
			send("nowhere", id)
		}
		// An application cannot tell a nack from a lost confirm, so none is due near the cut.
		if id%40 == 0 && id < to-2*window {
			send("full", id)
		}
	}

	for _, p := range pending {
		p.confirm.Wait()
	}
	conn.Close()
	returned := map[string]bool{}
	for ret := range returns {
		returned[ret.MessageId] = true
	}
	for _, p := range pending {
		switch {
		case p.key == "full" && !p.confirm.Acked():
			truth["full nacked"]++
		case p.key == "nowhere" && returned[p.id]:
			truth["nowhere returned"]++
		case p.confirm.Acked():
			truth[p.key+" acked"]++
		default:
			truth[p.key+" lost"]++
		}
	}
}

// ledger is the application's own account of its deliveries.
type ledger struct {
	sync.Mutex
	outcomes                counts
	seen                    map[string]bool
	deliveries, redelivered int
}

func (l *ledger) received(d amqp.Delivery) {
	l.Lock()
	defer l.Unlock()
	l.seen[d.MessageId] = true
	l.deliveries++
	if d.Redelivered {
		l.redelivered++
	}
}

// settled records n deliveries, which stay unsettled if the call failed.
func (l *ledger) settled(n int, outcome string, err error) {
	l.Lock()
	defer l.Unlock()
	if err != nil {
		outcome = "unsettled"
	}
	if n > 0 {
		l.outcomes[outcome] += n
	}
}

// consumeMixed runs four workers on one channel and a batching consumer on
// another, and ends the connection once so many different messages have been seen.
func consumeMixed(a *app, truth *ledger, until int, end func(*amqp.Connection)) {
	conn := a.dial(amqp.Config{})
	subscribe := func() (*hooks.Channel, <-chan amqp.Delivery) {
		ch := a.channel(conn)
		rig.Check(a.t, ch.Qos(window, 0, false))
		return ch, rig.Must(ch.Consume("work", "", false, false, false, false, nil))(a.t)
	}
	var running sync.WaitGroup
	shared, deliveries := subscribe()
	for range 4 {
		running.Go(func() {
			for d := range deliveries {
				truth.received(d)
				handleOne(shared, d, truth)
			}
		})
	}
	batching, batches := subscribe()
	running.Go(func() { handleInBatches(batching, batches, truth) })

	rig.Eventually(a.t, "the messages are consumed", func() bool {
		truth.Lock()
		defer truth.Unlock()
		return len(truth.seen) >= until
	})
	end(conn)
	running.Wait()
}

var errWork = errors.New("work failed")

func handleOne(ch *hooks.Channel, d amqp.Delivery, truth *ledger) {
	defer func() {
		if recover() != nil {
			truth.settled(1, "panic", nil)
			_ = d.Nack(false, false)
		}
	}()
	err := ch.Handle(&d, func(d amqp.Delivery) error {
		switch n := d.DeliveryTag; {
		case n%997 == 0:
			truth.settled(1, "unsettled", nil)
		case n%101 == 0:
			panic("boom")
		case n%31 == 0:
			return errWork
		case n%23 == 0:
			truth.settled(1, "reject", d.Reject(false))
		case n%19 == 0:
			truth.settled(1, "requeue", d.Nack(false, true))
		case n%2 == 0:
			truth.settled(1, "ack", ch.Ack(n, false))
		default:
			truth.settled(1, "ack", d.Ack(false))
		}
		return nil
	})
	if err != nil {
		truth.settled(1, "error", nil)
		_ = d.Nack(false, false)
	}
}

func handleInBatches(ch *hooks.Channel, deliveries <-chan amqp.Delivery, truth *ledger) {
	held := 0
	for d := range deliveries {
		truth.received(d)
		_ = ch.Handle(&d, func(amqp.Delivery) error { return nil })
		held++
		if held < 25 {
			continue
		}
		if d.DeliveryTag%500 == 0 {
			truth.settled(held, "reject", d.Nack(true, false))
		} else {
			truth.settled(held, "ack", d.Ack(true))
		}
		held = 0
	}
	truth.settled(held, "unsettled", nil)
}
