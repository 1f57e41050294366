// Package amqp holds what Thumper does over AMQP to watch a cluster: probes and
// taps. It also opens the connections of the commands that use AMQP.
package amqp

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/model"
)

// BindingsReader returns the bindings that lead to a queue, or none if the queue does not exist.
type BindingsReader func(context.Context, model.QueueID) ([]model.Binding, error)

// Watcher runs the probes and taps of one cluster.
type Watcher struct {
	cluster  model.Cluster
	log      *slog.Logger
	dialer   *dialer
	bindings BindingsReader

	unanswered unanswered

	plan atomic.Pointer[model.ProbePlan]
	// probesPlanned and tapsPlanned are raised when there is a new plan.
	probesPlanned, tapsPlanned signal
}

// NewWatcher opens no connection. Taps use bindings to check their dead-letter queues.
func NewWatcher(cluster model.Cluster, log *slog.Logger, bindings BindingsReader) (*Watcher, error) {
	dialer, err := newDialer(cluster)
	if err != nil {
		return nil, err
	}
	w := &Watcher{cluster: cluster, log: log, dialer: dialer, bindings: bindings}
	w.probesPlanned, w.tapsPlanned = newSignal(), newSignal()
	w.unanswered.since = map[model.QueueID]time.Time{}
	w.SetPlan(model.ProbePlan{})
	return w, nil
}

// SetPlan sets the queues to probe and to tap. It never blocks.
func (w *Watcher) SetPlan(plan model.ProbePlan) {
	w.plan.Store(&plan)
	w.probesPlanned.raise()
	w.tapsPlanned.raise()
}

// Plan returns the latest plan.
func (w *Watcher) Plan() *model.ProbePlan { return w.plan.Load() }

// Run follows the plan until ctx ends. emit is called from several goroutines, and never after Run has returned.
func (w *Watcher) Run(ctx context.Context, emit func(model.Observation)) {
	var running sync.WaitGroup
	if len(w.cluster.AMQP) > 0 {
		running.Go(func() { w.runProbes(ctx, emit) })
	}
	w.runTaps(ctx, emit)
	running.Wait()
}

// signal wakes one goroutine. Raising it twice is the same as raising it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
