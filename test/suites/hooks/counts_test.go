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

func TestCountsMatchTheApplicationsOwnAfterAConnectionLoss(t *testing.T) {
	a := newApp(t)

	published := counts{}
	publishMixed(a, 0, messages/2, true, published)
	publishMixed(a, messages/2, messages, false, published)
	t.Log("published:", published)
	if published["work lost"]+published["work failed"] == 0 {
		t.Error("the connection loss affected no publish")
	}
	a.await(published, "publishes_total", "routing_key", "outcome")
	a.await(counts{}, "confirms_outstanding")

	stored := a.depth("work")
	if acked := published["work acked"]; stored < acked || stored > acked+published["work lost"] {
		t.Errorf("the broker holds %d, which the acked and lost do not explain", stored)
	}

	consumed := &deliveryLog{outcomes: counts{}, seen: map[string]bool{}}
	consumeMixed(a, consumed, stored/2, func(*amqp.Connection) { a.proxy.Cut() })
	consumeMixed(a, consumed, stored, func(conn *amqp.Connection) { conn.Close() })
	t.Log("consumed:", consumed.outcomes)
	if len(consumed.outcomes) != 6 {
		t.Error("some outcome did not occur")
	}
	a.await(consumed.outcomes, "consumed_total", "outcome")
	a.await(counts{a.vhost + " work": consumed.deliveries}, "handler_seconds", "vhost", "queue")
	a.await(counts{"": consumed.redelivered}, "redelivered_total")
	errorCounts := counts{"error": consumed.outcomes["error"], "panic": consumed.outcomes["panic"]}
	a.await(errorCounts, "errors_total", "class")
	a.await(counts{}, "in_flight")
}

// publishMixed sends messages from..to to "work", with others between them that are nacked or returned.
func publishMixed(a *app, from, to int, cut bool, actual counts) {
	conn := a.dial(amqp.Config{})
	ch := a.confirming(conn)
	returns := ch.NotifyReturn(make(chan amqp.Return, messages/50))

	type sent struct {
		key, id string
		confirm *amqp.DeferredConfirmation
	}
	var pending []sent
	send := func(key string, id int) {
		msg := amqp.Publishing{MessageId: strconv.Itoa(id)}
		confirm, err := ch.PublishWithDeferredConfirm("events", key, true, false, msg)
		if err != nil {
			actual[key+" failed"]++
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
		// An application cannot tell a nack from a lost confirm, so cause no nack near the connection loss.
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
			actual["full nacked"]++
		case p.key == "nowhere" && returned[p.id]:
			actual["nowhere returned"]++
		case p.confirm.Acked():
			actual[p.key+" acked"]++
		default:
			actual[p.key+" lost"]++
		}
	}
}

// deliveryLog is the application's own record of its deliveries.
type deliveryLog struct {
	sync.Mutex
	outcomes                counts
	seen                    map[string]bool
	deliveries, redelivered int
}

func (log *deliveryLog) received(d amqp.Delivery) {
	log.Lock()
	defer log.Unlock()
	log.seen[d.MessageId] = true
	log.deliveries++
	if d.Redelivered {
		log.redelivered++
	}
}

// settled records n deliveries, which stay unsettled if the call failed.
func (log *deliveryLog) settled(n int, outcome string, err error) {
	log.Lock()
	defer log.Unlock()
	if err != nil {
		outcome = "unsettled"
	}
	if n > 0 {
		log.outcomes[outcome] += n
	}
}

// consumeMixed runs four workers on one channel and a batching consumer on
// another, and ends the connection once until different messages have been seen.
func consumeMixed(a *app, actual *deliveryLog, until int, end func(*amqp.Connection)) {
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
				actual.received(d)
				handleOne(shared, d, actual)
			}
		})
	}
	batching, batches := subscribe()
	running.Go(func() { handleInBatches(batching, batches, actual) })

	rig.Eventually(a.t, "the messages are consumed", func() bool {
		actual.Lock()
		defer actual.Unlock()
		return len(actual.seen) >= until
	})
	end(conn)
	running.Wait()
}

var errWork = errors.New("work failed")

func handleOne(ch *hooks.Channel, d amqp.Delivery, actual *deliveryLog) {
	defer func() {
		if recover() != nil {
			actual.settled(1, "panic", nil)
			_ = d.Nack(false, false)
		}
	}()
	err := ch.Handle(&d, func(d amqp.Delivery) error {
		n := d.DeliveryTag
		switch {
		case n%997 == 0:
			actual.settled(1, "unsettled", nil)
		case n%101 == 0:
			panic("boom")
		case n%31 == 0:
			return errWork
		case n%23 == 0:
			actual.settled(1, "reject", d.Reject(false))
		case n%19 == 0:
			actual.settled(1, "requeue", d.Nack(false, true))
		case n%2 == 0:
			actual.settled(1, "ack", ch.Ack(n, false))
		default:
			actual.settled(1, "ack", d.Ack(false))
		}
		return nil
	})
	if err != nil {
		actual.settled(1, "error", nil)
		_ = d.Nack(false, false)
	}
}

func handleInBatches(ch *hooks.Channel, deliveries <-chan amqp.Delivery, actual *deliveryLog) {
	held := 0
	for d := range deliveries {
		actual.received(d)
		_ = ch.Handle(&d, func(amqp.Delivery) error { return nil })
		held++
		if held < 25 {
			continue
		}
		if d.DeliveryTag%500 == 0 {
			actual.settled(held, "reject", d.Nack(true, false))
		} else {
			actual.settled(held, "ack", d.Ack(true))
		}
		held = 0
	}
	actual.settled(held, "unsettled", nil)
}
