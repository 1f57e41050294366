package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// objects are the names of one run's queues and exchanges.
type objects struct{ queues, exchanges []string }

func (o *objects) remove(control *broker.Control) (err error) {
	for _, name := range o.queues {
		err = errors.Join(err, control.DeleteQueue(name))
		if control.Conn.IsClosed() {
			return errors.Join(err, amqp.ErrClosed)
		}
	}
	for _, name := range o.exchanges {
		err = errors.Join(err, control.DeleteExchange(name))
	}
	return err
}

// cleanUp removes this run's objects. It uses a new connection, because the others may be closed.
func (r *run) cleanUp(ctx context.Context) error {
	own := objects{queues: []string{restartingQueue(r.id)}}
	for _, s := range r.scenarios {
		own.queues = append(own.queues, s.work, s.dlq, s.unrouted)
		own.exchanges = append(own.exchanges, s.exchange("in"), s.exchange("dlx"), s.exchange("alternate"))
	}
	if err := withConnection(ctx, r.view, r.Vhost, own.remove); err != nil {
		return fmt.Errorf("could not remove the drill's queues: %w; thumper drill --clean removes them", err)
	}
	return nil
}

// Clean removes the objects of drills that are no longer running in a vhost, and returns the number of those drills.
func Clean(ctx context.Context, view *broker.View, vhost string) (cleared int, err error) {
	err = withConnection(ctx, view, vhost, func(control *broker.Control) error {
		for run, left := range objectsByRun(view, vhost) {
			// A passive declare would keep an expiring queue alive, so it is not used on one that was listed.
			restarting := slices.Contains(left.queues, restartingQueue(run))
			if restarting || !control.IsGone(aliveQueue(run)) || !control.IsGone(restartingQueue(run)) {
				continue
			}
			if err := left.remove(control); err != nil {
				return fmt.Errorf("removing what drill %s left: %w", run, err)
			}
			cleared++
		}
		return nil
	})
	return cleared, err
}

// objectsByRun finds the drills' objects in a vhost. They include the exchanges that a killed replay of a drill's
// queue left, because no later replay would remove those.
func objectsByRun(view *broker.View, vhost string) map[string]objects {
	runs, runOfReplay := map[string]objects{}, map[string]string{}
	for _, q := range view.Snapshot.Queues {
		run, isDrill := wordAfter(q.ID.Name, model.DrillPrefix)
		if isDrill && q.ID.Vhost == vhost && !q.Exclusive {
			runs[run] = objects{queues: append(runs[run].queues, q.ID.Name)}
			runOfReplay[topology.DLQPrefix(q.ID.Name)] = run
		}
	}
	for _, x := range view.Topology.Exchanges {
		run, isDrill := wordAfter(x.ID.Name, model.DrillPrefix)
		if hash, isReplay := wordAfter(x.ID.Name, topology.DLQToolPrefix); isReplay {
			run, isDrill = runOfReplay[topology.DLQToolPrefix+hash]
		}
		if isDrill && x.ID.Vhost == vhost {
			runs[run] = objects{runs[run].queues, append(runs[run].exchanges, x.ID.Name)}
		}
	}
	return runs
}

// wordAfter returns the part of name between prefix and the next dot.
func wordAfter(name, prefix string) (word string, hasPrefix bool) {
	rest, hasPrefix := strings.CutPrefix(name, prefix)
	word, _, _ = strings.Cut(rest, ".")
	return word, hasPrefix
}
