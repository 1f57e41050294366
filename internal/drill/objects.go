package drill

import (
	"cmp"
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	brokeramqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
)

const workKey, dlqKey, badKey = "work", "dead", "mistyped"

// A run is alive while it holds its exclusive queue. A restart deletes that queue, so a durable queue that expires
// replaces it during the restart.
func aliveQueue(run string) string      { return model.DrillPrefix + run + ".alive" }
func restartingQueue(run string) string { return model.DrillPrefix + run + ".restarting" }

// connect opens a connection that closes when ctx ends, which also ends every call that waits on it.
func connect(ctx context.Context, view *broker.View, vhost string) (*broker.Control, error) {
	conn, err := view.Dial(ctx, vhost, "drill")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { brokeramqp.Close(conn, closeTimeout) })
	return &broker.Control{Conn: conn}, nil
}

// withConnection calls f with a connection that closes when f returns, or after workTimeout.
func withConnection(ctx context.Context, view *broker.View, vhost string, f func(*broker.Control) error) error {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	control, err := connect(ctx, view, vhost)
	if err != nil {
		return err
	}
	defer brokeramqp.Close(control.Conn, closeTimeout)
	return f(control)
}

// lock declares the run's alive queue, and returns the connection that holds it.
func (r *run) lock(ctx context.Context) (*amqp.Connection, error) {
	conn, err := r.view.Dial(ctx, r.Vhost, "drill")
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(workTimeout, func() { brokeramqp.Close(conn, 0) }).Stop()
	if err := (&broker.Control{Conn: conn}).Lock(aliveQueue(r.id)); err != nil {
		brokeramqp.Close(conn, closeTimeout)
		return nil, err
	}
	return conn, nil
}

func (r *run) addPermissionHint(err error) error {
	if brokeramqp.Refused(err, amqp.AccessRefused) && r.view.Cluster.UsesToken() {
		return fmt.Errorf("%w. %s", err, broker.ScopesHint(r.Vhost))
	}
	if brokeramqp.Refused(err, amqp.AccessRefused) {
		return fmt.Errorf(`%w; user %s needs configure, write and read on ^thumper\. in vhost %s`,
			err, r.view.Cluster.Username, r.Vhost)
	}
	return err
}

// declareAll declares every scenario's objects, and reads the vhost again to see which policies apply to them.
func (r *run) declareAll(ctx context.Context) error {
	// If the drill is killed and never runs again, its queues expire.
	expires := (2*(r.Wait+workTimeout) + restartTimeout).Milliseconds()
	err := withConnection(ctx, r.view, r.Vhost, func(control *broker.Control) error {
		for _, s := range r.scenarios {
			if err := control.Do(func(ch *amqp.Channel) error { return s.declare(ch, expires) }); err != nil {
				return fmt.Errorf("declaring the queues of %s: %w", s.name, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	view, err := r.view.ReadVhost(ctx, r.Vhost)
	r.view = cmp.Or(view, r.view)
	return err
}

// deniesTransientQueues reports whether the broker, by default, refuses a transient queue that is not exclusive.
func (s *scenarioRun) deniesTransientQueues() bool { return s.view.Inventory.Version.AtLeast(4, 3) }

// deliveryMode is persistent, except where a durable queue stands in for a transient one in a restart.
// Transient messages are then lost as they would be with that queue.
func (s *scenarioRun) deliveryMode() uint8 {
	if s.name == restartName && !s.setup.work.durable && s.deniesTransientQueues() {
		return amqp.Transient
	}
	return amqp.Persistent
}

func (s *scenarioRun) declare(ch *amqp.Channel, expires int64) (err error) {
	missing := s.exchange("nowhere")
	// As with queues, the argument overrides any policy's alternate exchange.
	exchange := func(name, kind, alternate string) {
		if err == nil {
			err = ch.ExchangeDeclare(name, kind, true, true, false, false, amqp.Table{"alternate-exchange": alternate})
		}
	}
	queue := func(name string, setup queueSetup, deadLetterExchange, from, key string) {
		// Thumper is slower to notice a transient queue, and durability matters only in a restart.
		durable := setup.durable || s.name != restartName || s.deniesTransientQueues()
		if err == nil {
			_, err = ch.QueueDeclare(name, durable, false, false, false, setup.arguments(deadLetterExchange, expires))
		}
		if err == nil {
			err = ch.QueueBind(name, key, from, false, nil)
		}
	}
	alternate := missing
	if s.name == badKeyName {
		alternate = s.exchange("alternate")
		exchange(alternate, amqp.ExchangeFanout, missing)
		queue(s.unrouted, queueSetup{kind: model.Classic, durable: true}, missing, alternate, "")
	}
	if !s.setup.noExchange {
		exchange(s.exchange("dlx"), amqp.ExchangeDirect, missing)
	}
	if s.setup.brokenReason == "" {
		queue(s.dlq, s.setup.dlq, missing, s.exchange("dlx"), dlqKey)
	}
	exchange(s.exchange("in"), amqp.ExchangeDirect, alternate)
	queue(s.work, s.setup.work, s.exchange("dlx"), s.exchange("in"), workKey)
	return err
}
