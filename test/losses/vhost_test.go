package losses

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// work is the queue that a case is about.
const work = "work"

// vhost is where one case runs, with queues of one type.
type vhost struct {
	*testing.T
	*fixture
	name, queueType string
	ch              *amqp.Channel
	declared        int
}

// cases makes a subtest of each case for each type of queue.
func (f *fixture) cases(all map[string]func(*vhost), types ...string) map[string]func(*testing.T) {
	tests := map[string]func(*testing.T){}
	for name, run := range all {
		for _, queueType := range types {
			name := strings.ReplaceAll(name, " ", "-") + "-" + queueType
			tests[name] = func(t *testing.T) { run(f.newVhost(t, name, queueType)) }
		}
	}
	return tests
}

// newVhost stays until the broker ends, because its removal would lose its messages.
func (f *fixture) newVhost(t *testing.T, name, queueType string) *vhost {
	f.broker.Put(t, rig.Path("vhosts", name), "{}")
	f.broker.Permit(t, "guest", name, ".*", ".*", ".*")
	return &vhost{T: t, fixture: f, name: name, queueType: queueType, ch: f.broker.Channel(t, name)}
}

func (v *vhost) id(queue string) model.QueueID { return model.QueueID{Vhost: v.name, Name: queue} }

func (v *vhost) declare(name string, arguments amqp.Table) {
	all := amqp.Table{"x-queue-type": v.queueType}
	maps.Copy(all, arguments)
	rig.Must(v.ch.QueueDeclare(name, true, false, false, false, all))(v)
	v.declared++
}

// watch declares the work queue, and waits until Thumper watches all that are declared.
func (v *vhost) watch(arguments amqp.Table) {
	v.declare(work, arguments)
	v.awaitWatched(v.T, v.name, v.declared)
}

func deadLetterTo(queue string) amqp.Table {
	return amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func with(arguments amqp.Table, key string, value int64) amqp.Table {
	arguments[key] = value
	return arguments
}

var persistent = amqp.Publishing{DeliveryMode: amqp.Persistent}

func (v *vhost) publish(queue string, n int) {
	for range n {
		rig.Check(v, v.ch.Publish("", queue, false, false, persistent))
	}
}

func (v *vhost) publishEvery(queue string, interval time.Duration) (stop func()) {
	return repeat(v.T, interval, func() error { return v.ch.Publish("", queue, false, false, persistent) })
}

func (v *vhost) ready(queue string) int {
	return rig.Must(v.ch.QueueDeclarePassive(queue, true, false, false, false, nil))(v).Messages
}

// awaitShown waits until Thumper has seen that many ready messages.
func (v *vhost) awaitShown(queue string, n float64) {
	v.Helper()
	rig.Eventually(v, "Thumper shows the messages", func() bool {
		return v.thumper.Metrics(v).Is(n, "thumper_queue_messages_ready", "vhost", v.name, "queue", queue)
	})
}

// handler is what a consumer does with its nth delivery, counted from 1.
type handler func(n int, d amqp.Delivery) error

func ack(_ int, d amqp.Delivery) error { return d.Ack(false) }

func rejectOneIn(period int) handler {
	return func(n int, d amqp.Delivery) error {
		if n%period == 0 {
			return d.Reject(false)
		}
		return d.Ack(false)
	}
}

func after(pause time.Duration, then handler) handler {
	return func(n int, d amqp.Delivery) error {
		time.Sleep(pause)
		return then(n, d)
	}
}

// consume handles deliveries until the channel closes. A prefetch of 0 means auto-ack.
func consume(t *testing.T, ch *amqp.Channel, queue string, prefetch int, handle handler) {
	rig.Check(t, ch.Qos(prefetch, 0, false))
	deliveries := rig.Must(ch.Consume(queue, "", prefetch == 0, false, false, false, nil))(t)
	go func() {
		n := 0
		for d := range deliveries {
			n++
			_ = handle(n, d) // it fails only once the channel is closed
		}
	}()
}

func (v *vhost) consume(queue string, prefetch int, handle handler) {
	consume(v.T, v.broker.Channel(v, v.name), queue, prefetch, handle)
}

// wantLost waits until the counter and the owner's alert both have exactly that loss. The queue must rest now.
func (v *vhost) wantLost(queue string, count int64, cause model.LossCause, fix string) {
	v.Helper()
	rested, want := time.Now(), map[model.LossCause]int64{cause: count}
	rig.EventuallyNoError(v, func() error {
		if got := v.account(v.id(queue)); got.allLost < count {
			return fmt.Errorf("lost %v, want %v", got.lost, want)
		}
		return nil
	})
	v.Logf("the count was complete %s after the queue rested", time.Since(rested).Round(time.Second))
	if got := v.account(v.id(queue)).lost; !maps.Equal(got, want) {
		v.Fatalf("lost %v, want %v", got, want)
	}
	v.finding(v.T, v.name, model.MessagesLost, func(f *model.TrackedFinding) bool {
		return f.Queue == queue && f.Part == string(cause) && f.Value == float64(count) && strings.Contains(f.Fix, fix)
	})
}

// healthyTime is long enough for the account of a busy queue, and restTime for that of one at rest.
const healthyTime, restTime = 35 * time.Second, 30 * time.Second

// wantNoLoss lets the clients run, stops them, lets the queues rest, and checks that no scrape had a loss in the vhost.
func (v *vhost) wantNoLoss(clients ...func()) {
	v.Helper()
	if len(clients) > 0 {
		time.Sleep(healthyTime)
	}
	for _, stop := range clients {
		stop()
	}
	time.Sleep(restTime)
	for _, s := range v.history() {
		for id, a := range s.queues {
			if id.Vhost == v.name && a.allLost > 0 {
				v.Fatalf("%s has the false loss %v", id.Name, a.lost)
			}
		}
	}
}
