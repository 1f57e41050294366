//go:build long

package losses

import (
	"errors"
	"maps"
	"os/exec"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const steadyPace = 200 * time.Millisecond

func TestNoFalseLoss(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		tests := f.cases(healthy, queueTypes...)
		maps.Copy(tests, f.cases(countedProtocols, queueTypes...))
		together(t, tests)
		// These come last, because they make every queue's removals uncertain while they run.
		together(t, f.cases(uncountedClients, queueTypes...))
	})
}

// The first queue has lost some before, and must not lose them again.
func TestNoFalseLossFromThumper(t *testing.T) {
	withEachSource(t, func(t *testing.T, f *fixture) {
		before := f.newVhost(t, "before", "classic")
		before.watch(amqp.Table{"x-max-length": 10})
		before.publish(work, 30)
		before.wantLost(work, 20, model.LostByOverflow, "reject-publish")

		tests := f.cases(healthy, queueTypes...)
		maps.DeleteFunc(tests, func(name string, _ func(*testing.T)) bool { return strings.HasPrefix(name, "dlq-") })
		tests["restarts"] = func(t *testing.T) {
			time.Sleep(healthyTime - 10*time.Second)
			for _, pause := range []time.Duration{0, 12 * time.Second} {
				f.thumper.Kill()
				time.Sleep(pause)
				rig.Check(t, f.thumper.Start(t.Context()))
				time.Sleep(10 * time.Second)
			}
		}
		together(t, tests)
		drill := f.newVhost(t, "drill", "classic")
		drill.declare("orders.dlq", nil)
		drill.declare("orders", deadLetterTo("orders.dlq"))
		drill.watch(nil)
		drill.run("drill", "--like", "orders", "--only", "consumer-killed,poison-message,replay", "--server", f.thumper.URL)
		drill.wantNoLoss()
		if again := f.account(before.id(work)).allLost; again != 0 && again != 20 {
			t.Errorf("the loss of 20 before the restarts has become %d", again)
		}
	})
}

func getAll(ch *amqp.Channel, autoAck bool) error {
	for {
		d, found, err := ch.Get(work, autoAck)
		if err == nil && found && !autoAck {
			err = d.Ack(false)
		}
		if err != nil || !found {
			return err
		}
	}
}

func (v *vhost) run(args ...string) {
	v.Helper()
	output, err := exec.Command(rig.Thumper(v), append(args, "--config", v.thumper.Config)...).CombinedOutput()
	if err != nil {
		v.Fatalf("thumper %v: %v\n%s", args, err, output)
	}
}

var healthy = map[string]func(*vhost){
	"bursts": func(v *vhost) {
		v.watch(nil)
		v.consume(work, 250, after(10*time.Millisecond, ack))
		v.wantNoLoss(repeat(v.T, 5*time.Second, func() error { v.publish(work, 200); return nil }))
	},
	"backlog": func(v *vhost) {
		v.watch(amqp.Table{"x-message-ttl": time.Hour.Milliseconds(), "x-max-length": 1000})
		v.consume(work, 10, after(2*steadyPace, ack))
		v.wantNoLoss(v.publishEvery(work, steadyPace))
	},
	"requeues": func(v *vhost) {
		v.watch(nil)
		v.consume(work, 10, func(n int, d amqp.Delivery) error {
			if n%3 == 0 {
				return d.Nack(false, true)
			}
			return d.Ack(false)
		})
		v.wantNoLoss(v.publishEvery(work, steadyPace))
	},
	"consumer crashes": func(v *vhost) {
		v.watch(nil)
		crash := func(ch *amqp.Channel) error {
			consume(v.T, ch, work, 50, after(3*steadyPace, ack))
			time.Sleep(3 * time.Second)
			return nil
		}
		visit := func() error { return v.broker.WithChannel(v.name, crash) }
		v.wantNoLoss(v.publishEvery(work, steadyPace), repeat(v.T, 7*time.Second, visit))
	},
	"auto-ack": func(v *vhost) {
		v.watch(nil)
		v.consume(work, 0, func(int, amqp.Delivery) error { return nil })
		v.wantNoLoss(v.publishEvery(work, steadyPace))
	},
	"gets": func(v *vhost) {
		v.watch(nil)
		visits := 0
		poll := func(ch *amqp.Channel) error { visits++; return getAll(ch, visits%2 == 0) }
		visit := func() error { return v.broker.WithChannel(v.name, poll) }
		v.wantNoLoss(v.publishEvery(work, steadyPace), repeat(v.T, 11*time.Second, visit))
	},
	"transactions": func(v *vhost) {
		v.watch(nil)
		publisher, consumer, n := v.broker.Channel(v, v.name), v.broker.Channel(v, v.name), 0
		rig.Check(v, errors.Join(publisher.Tx(), consumer.Tx()))
		consume(v.T, consumer, work, 10, func(n int, d amqp.Delivery) error {
			if n%3 == 0 {
				return errors.Join(d.Ack(false), consumer.TxRollback(), d.Nack(false, true), consumer.TxCommit())
			}
			return errors.Join(d.Ack(false), consumer.TxCommit())
		})
		v.wantNoLoss(repeat(v.T, steadyPace, func() error {
			err := publisher.Publish("", work, false, false, persistent)
			if n++; n%2 == 0 {
				return errors.Join(err, publisher.TxRollback())
			}
			return errors.Join(err, publisher.TxCommit())
		}))
	},
	"priorities": func(v *vhost) {
		arguments, n := amqp.Table{}, 0
		if v.queueType == "classic" {
			arguments["x-max-priority"] = 9
		}
		v.watch(arguments)
		v.consume(work, 5, after(2*steadyPace, func(n int, d amqp.Delivery) error {
			if n%4 == 0 {
				return d.Nack(false, true)
			}
			return d.Ack(false)
		}))
		v.wantNoLoss(repeat(v.T, steadyPace, func() error {
			n++
			return v.ch.Publish("", work, false, false, amqp.Publishing{Priority: uint8(n % 10)})
		}))
	},
	"reject-publish": func(v *vhost) {
		v.watch(amqp.Table{"x-max-length": 10, "x-overflow": "reject-publish"})
		v.consume(work, 1, after(3*steadyPace, ack))
		v.publish(work, 100)
		v.wantNoLoss(v.publishEvery(work, steadyPace))
	},
	"retry queue": func(v *vhost) {
		v.declare("work.retry", with(deadLetterTo(work), "x-message-ttl", 3000))
		v.watch(deadLetterTo("work.retry"))
		v.consume(work, 10, rejectOneIn(3))
		v.wantNoLoss(v.publishEvery(work, steadyPace))
	},
	"delay queue": func(v *vhost) {
		v.declare("work.delay", deadLetterTo(work))
		v.watch(nil)
		v.consume(work, 10, ack)
		v.wantNoLoss(repeat(v.T, 9*time.Second, func() (err error) {
			for range 40 {
				err = errors.Join(err, v.ch.Publish("", "work.delay", false, false, amqp.Publishing{Expiration: "7000"}))
			}
			return err
		}))
	},
	"dlq commands": func(v *vhost) {
		v.declare("work.dlq", nil)
		v.watch(deadLetterTo("work.dlq"))
		v.consume(work, 10, func(n int, d amqp.Delivery) error {
			if n <= 60 {
				return d.Reject(false)
			}
			return d.Ack(false)
		})
		v.publish(work, 60)
		v.awaitShown("work.dlq", 60)
		v.run("dlq", "inspect", "work.dlq", "--vhost", v.name)
		time.Sleep(restTime / 2)
		v.run("dlq", "replay", "work.dlq", "--vhost", v.name, "--yes")
		v.wantNoLoss()
	},
}
