// Package collector looks at a RabbitMQ cluster and reports what it saw as
// model.Observations: sweeps, topology and alarms from the management API, and
// live probes and taps over AMQP. It owns the pace of each lane, and so the
// load that Thumper puts on a broker. It judges nothing.
package collector

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	camqp "github.com/thumper/thumper/collector/amqp"
	prob "github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

// The paces of a cluster that states none.
const (
	defaultInterval         = 5 * time.Second
	defaultTopologyInterval = time.Minute
	defaultTimeout          = time.Minute
)

// headStart is the longest that the first sweep waits for the first topology.
const headStart = 5 * time.Second

// Collector watches one cluster.
type Collector struct {
	cluster model.Cluster
	log     *slog.Logger
	api     *api
	dialer  *camqp.Dialer
	sweeper *sweeper
	mapper  *mapper

	plan atomic.Pointer[model.ProbePlan]
	// probesPlanned and tapsPlanned wake their lanes when there is a new plan.
	probesPlanned, tapsPlanned signal
}

// New prepares to watch a cluster. It makes no request.
func New(cluster model.Cluster, log *slog.Logger) (*Collector, error) {
	if len(cluster.URLs) == 0 {
		return nil, fmt.Errorf("cluster %q has no management URL", cluster.Name)
	}
	cluster.Interval = cmp.Or(cluster.Interval, defaultInterval)
	cluster.TopologyInterval = cmp.Or(cluster.TopologyInterval, defaultTopologyInterval)
	cluster.Timeout = cmp.Or(cluster.Timeout, defaultTimeout)
	api, apiErr := newAPI(cluster)
	dialer, dialerErr := camqp.NewDialer(cluster)
	if err := cmp.Or(apiErr, dialerErr); err != nil {
		return nil, fmt.Errorf("cluster %q: %w", cluster.Name, err)
	}
	log = cmp.Or(log, slog.Default()).With("cluster", cluster.Name)
	budget := new(budget)
	c := &Collector{
		cluster: cluster, log: log, api: api, dialer: dialer,
		sweeper:       newSweeper(api, budget),
		mapper:        newMapper(api, budget, log),
		probesPlanned: newSignal(), tapsPlanned: newSignal(),
	}
	c.plan.Store(new(model.ProbePlan))
	return c, nil
}

// SetPlan says what deserves more than a sweep. It never blocks.
func (c *Collector) SetPlan(plan model.ProbePlan) {
	c.plan.Store(&plan)
	c.probesPlanned.raise()
	c.tapsPlanned.raise()
}

// Run works every lane until ctx ends. emit is called from several goroutines,
// and never once Run has returned. A lane waits for emit, so nothing piles up.
func (c *Collector) Run(ctx context.Context, emit func(model.Observation)) {
	defer c.api.client.CloseIdleConnections()
	// A request that was cut short by our own shutdown says nothing about the broker.
	report := func(seen model.Observation) {
		if ctx.Err() == nil {
			emit(seen)
		}
	}
	lanes, err := newSchedule(ctx, c.log)
	if err != nil {
		report(model.Observation{Source: model.SweepSource, At: time.Now(), Period: c.cluster.Interval, Problem: prob.From(err)})
		return
	}
	defer lanes.stop()

	startSweeps := sync.OnceFunc(func() {
		lanes.repeat(0, func() time.Duration {
			seen := c.sweeper.sweep(ctx)
			report(seen)
			c.mapper.notice(seen.Snapshot)
			return rest(seen)
		})
	})
	defer time.AfterFunc(headStart, startSweeps).Stop()
	lanes.repeat(0, func() time.Duration {
		if seen, news := c.mapper.step(ctx, c.plan.Load()); news {
			report(seen)
		}
		startSweeps()
		return topologyTick
	})
	lanes.repeat(0, func() time.Duration {
		seen := c.api.alarms(ctx)
		report(seen)
		return rest(seen)
	})

	var pushed sync.WaitGroup
	if len(c.cluster.AMQP) > 0 {
		pushed.Go(func() { c.runLive(ctx, report) })
	}
	pushed.Go(func() { c.runTaps(ctx, report) })
	pushed.Wait()
}

// Once reads the topology, sweeps and reads the alarms, and returns them in that order.
func (c *Collector) Once(ctx context.Context) []model.Observation {
	defer c.api.client.CloseIdleConnections()
	var topology, sweep, alarms model.Observation
	// Side by side, a hung broker costs one timeout and not three.
	var lanes sync.WaitGroup
	lanes.Go(func() { topology = c.mapper.pass(ctx) })
	lanes.Go(func() { sweep = c.sweeper.sweep(ctx) })
	lanes.Go(func() { alarms = c.api.alarms(ctx) })
	lanes.Wait()
	c.mapper.notice(sweep.Snapshot)
	if topology.Problem == nil {
		if update, changed := c.mapper.catchUp(ctx, new(model.ProbePlan)); changed {
			topology.Topology = update.Topology
		}
	}
	return []model.Observation{topology, sweep, alarms}
}

// observe starts the report of a look that began at start and ended with err.
func observe(lane model.Source, start time.Time, err error) model.Observation {
	now := time.Now()
	return model.Observation{Source: lane, At: now, Took: now.Sub(start), Problem: prob.From(err)}
}

// signal wakes one goroutine. Raising it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
