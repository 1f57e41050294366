package losses

import (
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// redeclarations delete a queue and declare it again, as users do to change its arguments. The pauses
// put a sweep before the deletion, or before the new declaration, in some of the cases.
func redeclarations() map[string]func(*vhost) {
	all := map[string]func(*vhost){}
	for _, pause := range []time.Duration{0, 3 * time.Second, 7 * time.Second} {
		all[fmt.Sprint("full queue is declared again after ", pause)] = func(v *vhost) {
			v.fill(60)
			v.redeclare(pause)
			v.wantLost(work, 60, model.LostByDeletion, "if-empty")
		}
		all[fmt.Sprint("drained queue is declared again after ", pause)] = func(v *vhost) {
			v.fill(80)
			time.Sleep(pause / 2)
			var acked sync.WaitGroup
			acked.Add(80)
			ch := v.broker.Channel(v, v.name)
			consume(v.T, ch, work, 80, func(_ int, d amqp.Delivery) error { defer acked.Done(); return d.Ack(false) })
			acked.Wait()
			rig.Check(v, ch.Close())
			time.Sleep(time.Second)
			v.redeclare(pause)
			v.wantNoLoss()
		}
	}
	return all
}

// fill gives the work queue n messages, and waits until Thumper has seen them.
func (v *vhost) fill(n int) {
	v.watch(nil)
	v.publish(work, n)
	v.awaitShown(work, float64(n))
}

func (v *vhost) redeclare(pause time.Duration) {
	rig.Must(v.ch.QueueDelete(work, false, false, false))(v)
	time.Sleep(pause)
	v.declare(work, nil)
}
