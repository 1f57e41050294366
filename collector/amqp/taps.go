package amqp

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
	"github.com/thumper/thumper/topology"
)

// maxTapChecks is how many requests a second all taps together make to check their queues.
const maxTapChecks = 10

// runTaps starts and stops taps as the plan changes.
func (w *Watcher) runTaps(ctx context.Context, emit func(model.Observation)) {
	// Each tap has its own back-off, so the connections' does not grow.
	backoff := retry.Backoff{Min: failureBackoff.Min, Max: failureBackoff.Min}
	connections := &connections{dialer: w.dialer, log: w.log, purpose: "taps", backoff: backoff}
	defer connections.closing.Wait()
	var running sync.WaitGroup
	defer running.Wait()
	var taps map[model.QueueID]*tap
	checks := rate.NewLimiter(maxTapChecks, maxTapChecks)
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.tapsPlanned:
		}
		old, plans := taps, map[model.QueueID]model.TapPlan{}
		for _, plan := range w.Plan().Taps {
			plans[plan.Queue] = plan
		}
		taps = map[model.QueueID]*tap{}
		for id, t := range old {
			if plan, ok := plans[id]; ok && slices.CompareFunc(t.Bindings, plan.Bindings, topology.CompareBindings) == 0 {
				taps[id] = t
			} else {
				t.stop()
			}
		}
		connections.keepFor(ctx, slices.Collect(maps.Keys(plans)))
		for id, plan := range plans {
			if taps[id] == nil {
				ctx, stop := context.WithCancel(ctx)
				t := &tap{Watcher: w, TapPlan: plan, connection: connections.byVhost[id.Vhost], checks: checks}
				t.stop, t.done, taps[id] = stop, make(chan struct{}), t
				running.Go(func() { t.run(ctx, old[id], emit) })
			}
		}
	}
}
