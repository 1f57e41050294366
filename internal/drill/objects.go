package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	workKey = "work"
	deadKey = "dead"
	// restartTime is how long a restart may take.
	restartTime = 10 * time.Minute
)

// A run is alive while it holds its exclusive queue. A restart takes that away,
// so a durable queue that expires stands in meanwhile.
func aliveQueue(run string) string      { return model.DrillPrefix + run + ".alive" }
func restartingQueue(run string) string { return model.DrillPrefix + run + ".restarting" }

// connect opens a connection that ends with ctx, and with it every call that waits.
func connect(ctx context.Context, site *broker.View, vhost string) (*broker.Control, error) {
	conn, err := site.Dial(ctx, vhost, "drill")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { broker.Hangup(conn, time.Second) })
	return &broker.Control{Conn: conn}, nil
}

// briefly calls f with a connection that lasts as long as f, and workTime at most.
func briefly(ctx context.Context, site *broker.View, vhost string, f func(*broker.Control) error) error {
	ctx, cancel := context.WithTimeout(ctx, workTime)
	defer cancel()
	control, err := connect(ctx, site, vhost)
	if err != nil {
		return err
	}
	defer broker.Hangup(control.Conn, time.Second)
	return f(control)
}

func (r *run) claim(ctx context.Context) (*amqp.Connection, error) {
	conn, err := r.site.Dial(ctx, r.Vhost, "drill")
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(workTime, func() { broker.Hangup(conn, 0) }).Stop()
	if err := (&broker.Control{Conn: conn}).Lock(aliveQueue(r.id)); err != nil {
		broker.Hangup(conn, time.Second)
		return nil, err
	}
	return conn, nil
}

func (r *run) explain(err error) error {
	if broker.Refused(err, amqp.AccessRefused) {
		return fmt.Errorf(`%w; user %s needs configure, write and read on ^thumper\. in vhost %s`, err, r.site.Cluster.Username, r.Vhost)
	}
	return err
}

// build declares every stage, and looks again to see what policies made of them.
func (r *run) build(ctx context.Context) error {
	// Should the drill be killed and never run again, its queues go by themselves.
	expires := (2*(r.Wait+workTime) + restartTime).Milliseconds()
	err := briefly(ctx, r.site, r.Vhost, func(control *broker.Control) error {
		for _, s := range r.stages {
			if err := control.Do(func(ch *amqp.Channel) error { return s.declare(ch, expires) }); err != nil {
				return fmt.Errorf("declaring the queues of %s: %w", s.name, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	cluster := r.site.Cluster
	cluster.Vhosts = model.Globs{model.Literal(r.Vhost)}
	site, err := broker.Read(ctx, cluster, r.Contracts)
	if err == nil {
		r.site = site
	}
	return err
}

func (s *stage) declare(ch *amqp.Channel, expires int64) (err error) {
	nowhere := s.exchange("nowhere")
	// As with queues, an argument keeps a policy's alternate exchange out.
	exchange := func(name, kind, alternate string) {
		if err == nil {
			err = ch.ExchangeDeclare(name, kind, true, true, false, false, amqp.Table{"alternate-exchange": alternate})
		}
	}
	queue := func(name string, shape queueShape, deadLetterExchange, from, key string) {
		// Thumper is slower to notice a transient queue, and only a restart tells the difference.
		durable := shape.durable || s.name != restartName
		if err == nil {
			_, err = ch.QueueDeclare(name, durable, false, false, false, shape.arguments(deadLetterExchange, expires))
		}
		if err == nil {
			err = ch.QueueBind(name, key, from, false, nil)
		}
	}
	alternate := nowhere
	if s.catches() {
		alternate = s.exchange("alternate")
		exchange(alternate, amqp.ExchangeFanout, nowhere)
		queue(s.unrouted, queueShape{kind: model.Classic, durable: true}, nowhere, alternate, "")
	}
	if s.shape.exchangeExists {
		exchange(s.exchange("dlx"), amqp.ExchangeDirect, nowhere)
	}
	if s.shape.broken == "" {
		queue(s.dead, s.shape.dead, nowhere, s.exchange("dlx"), deadKey)
	}
	exchange(s.exchange("in"), amqp.ExchangeDirect, alternate)
	queue(s.work, s.shape.work, s.exchange("dlx"), s.exchange("in"), workKey)
	return err
}

// tidy removes this run's objects, on a connection of its own: the others may be gone.
func (r *run) tidy(ctx context.Context) error {
	queues, exchanges := []string{restartingQueue(r.id)}, []string(nil)
	for _, s := range r.stages {
		queues = append(queues, s.work, s.dead, s.unrouted)
		exchanges = append(exchanges, s.exchange("in"), s.exchange("dlx"), s.exchange("alternate"))
	}
	err := briefly(ctx, r.site, r.Vhost, func(control *broker.Control) error { return remove(control, queues, exchanges) })
	if err != nil {
		return fmt.Errorf("could not remove the drill's queues: %w; thumper drill --clean removes them", err)
	}
	return nil
}

func remove(control *broker.Control, queues, exchanges []string) (err error) {
	for _, name := range queues {
		err = errors.Join(err, control.Do(func(ch *amqp.Channel) error {
			_, err := ch.QueueDelete(name, false, false, false)
			return err
		}))
		if control.Conn.IsClosed() {
			return errors.Join(err, amqp.ErrClosed)
		}
	}
	for _, name := range exchanges {
		err = errors.Join(err, control.DeleteExchange(name))
	}
	return err
}

// replayMarks finds the exchanges that a killed replay of these queues left, which no later one would clear.
func replayMarks(site *broker.View, vhost string, queues []string) (names []string) {
	for _, queue := range queues {
		prefix := topology.DLQPrefix(queue) + "."
		for _, x := range site.Topology.Exchanges {
			if x.ID.Vhost == vhost && strings.HasPrefix(x.ID.Name, prefix) {
				names = append(names, x.ID.Name)
			}
		}
	}
	return names
}

// Clean removes what drills that are no longer alive left in a vhost, and returns how many they were.
func Clean(ctx context.Context, site *broker.View, vhost string) (cleared int, err error) {
	queues, exchanges, runs := map[string][]string{}, map[string][]string{}, map[string]bool{}
	runOf := func(in, name string) (string, bool) {
		rest, ours := strings.CutPrefix(name, model.DrillPrefix)
		run, _, _ := strings.Cut(rest, ".")
		return run, ours && in == vhost
	}
	for i := range site.Snapshot.Queues {
		q := &site.Snapshot.Queues[i]
		if run, ok := runOf(q.ID.Vhost, q.ID.Name); ok && !q.Exclusive {
			queues[run], runs[run] = append(queues[run], q.ID.Name), true
		}
	}
	for _, x := range site.Topology.Exchanges {
		if run, ok := runOf(x.ID.Vhost, x.ID.Name); ok {
			exchanges[run], runs[run] = append(exchanges[run], x.ID.Name), true
		}
	}
	err = briefly(ctx, site, vhost, func(control *broker.Control) error {
		// Asking about a queue that expires would keep it alive, so one that was listed is not asked about.
		for run := range runs {
			listed := slices.Contains(queues[run], restartingQueue(run))
			if listed || !control.IsGone(aliveQueue(run)) || !control.IsGone(restartingQueue(run)) {
				continue
			}
			if err := remove(control, queues[run], append(exchanges[run], replayMarks(site, vhost, queues[run])...)); err != nil {
				return fmt.Errorf("removing what drill %s left: %w", run, err)
			}
			cleared++
		}
		return nil
	})
	return cleared, err
}
