// Package collector polls a RabbitMQ cluster and reports what it reads as
// model.Observations. It schedules the sources, keeps their load on the broker
// within a budget, and combines their results. It evaluates no rule.
//
// The packages below it do the reading: management for sweeps, the topology and
// alarms, plugin for the numbers of a sweep, amqp for probes and taps,
// apps for applications, and definitions for files.
package collector

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/collector/internal/schedule"
	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/collector/plugin"
	"github.com/thumper/thumper/model"
)

// The defaults for a cluster's settings.
const (
	defaultInterval         = 5 * time.Second
	defaultTopologyInterval = time.Minute
	defaultTimeout          = time.Minute
)

const (
	// maxFirstSweepDelay is how long the first sweep waits for the first topology.
	maxFirstSweepDelay = 5 * time.Second
	// alarmsPeriod is short because the check costs a broker of any size about a millisecond.
	alarmsPeriod = 500 * time.Millisecond
	// sweepTick is how often the sweep source checks whether an early sweep has been requested.
	sweepTick = 250 * time.Millisecond
)

// Collector watches one cluster. Only one call of Run or Once may be in progress at a time.
type Collector struct {
	cluster  model.Cluster
	api      *management.Client
	amqp     *amqp.Watcher
	sweeper  *sweeper
	topology *topologyReader
	// alarmsFailing and probesFailing are the last results of the fast sources.
	alarmsFailing, probesFailing atomic.Bool
}

// New prepares to watch a cluster. It makes no request.
func New(cluster model.Cluster, log *slog.Logger) (*Collector, error) {
	if len(cluster.URLs) == 0 {
		return nil, fmt.Errorf("cluster %q has no management URL", cluster.Name)
	}
	cluster.Interval = cmp.Or(cluster.Interval, defaultInterval)
	cluster.TopologyInterval = cmp.Or(cluster.TopologyInterval, defaultTopologyInterval)
	cluster.Timeout = cmp.Or(cluster.Timeout, defaultTimeout)
	log = cmp.Or(log, slog.Default()).With("cluster", cluster.Name)
	api, apiErr := management.NewClient(cluster)
	watcher, amqpErr := amqp.NewWatcher(cluster, log, api.QueueBindings)
	metrics, pluginErr := plugin.NewClient(cluster)
	if err := cmp.Or(apiErr, amqpErr, pluginErr); err != nil {
		return nil, fmt.Errorf("cluster %q: %w", cluster.Name, err)
	}
	numbers := &numberSource{api: api, plugin: metrics, cluster: cluster}
	numbers.needsSizes = func() bool { return watcher.Plan().ByteLimits }
	sweeper := &sweeper{api: api, amqp: watcher, numbers: numbers, interval: cluster.Interval}
	sweeper.last.Store(new(model.Snapshot))
	topology := &topologyReader{api: api, cluster: cluster, log: log, sweeper: sweeper, limiter: newUpdateLimiter()}
	return &Collector{cluster: cluster, api: api, amqp: watcher, sweeper: sweeper, topology: topology}, nil
}

// SetPlan sets the queues to probe and to tap, and the critical paths to read more often. It never blocks.
func (c *Collector) SetPlan(plan model.ProbePlan) { c.amqp.SetPlan(plan) }

// Run runs every source until ctx ends. emit is called from several goroutines,
// and never after Run has returned. A source waits for emit, so observations do not queue up.
func (c *Collector) Run(ctx context.Context, emit func(model.Observation)) {
	defer c.closeConnections()
	// A request that our own shutdown cancelled says nothing about the broker.
	report := func(seen model.Observation) {
		if ctx.Err() == nil {
			emit(seen)
		}
	}
	reportFast := func(seen model.Observation) {
		report(seen)
		c.sweepOnChange(seen)
	}
	firstTopology, firstTopologyDone := context.WithTimeout(ctx, maxFirstSweepDelay)
	defer firstTopologyDone()
	topology := func() time.Duration {
		defer firstTopologyDone()
		if seen, ok := c.topology.readIfDue(ctx, c.amqp.Plan()); ok {
			report(seen)
		}
		return topologyTick
	}
	sweep := func() time.Duration {
		<-firstTopology.Done()
		if c.sweeper.due(time.Now()) {
			report(c.sweeper.sweep(ctx))
		}
		return min(sweepTick, time.Until(c.sweeper.pacer.next))
	}
	alarms := func() time.Duration {
		seen := c.readAlarms(ctx)
		reportFast(seen)
		return max(schedule.Remaining(seen), min(seen.Took, alarmsPeriod))
	}

	var running sync.WaitGroup
	running.Go(func() { schedule.Run(ctx, topology, sweep, alarms) })
	running.Go(func() { c.amqp.Run(ctx, reportFast) })
	running.Wait()
}

func (c *Collector) closeConnections() {
	c.api.HTTP.CloseIdleConnections()
	c.sweeper.numbers.plugin.HTTP.CloseIdleConnections()
}

// sweepOnChange requests a sweep if a fast source has failed or recovered, because the whole broker may have.
func (c *Collector) sweepOnChange(seen model.Observation) {
	failing := seen.Problem != nil
	if seen.Source == model.AlarmsSource && c.alarmsFailing.Swap(failing) != failing ||
		seen.Source == model.ProbeSource && c.probesFailing.Swap(failing) != failing {
		c.sweeper.requested.Store(true)
	}
}

// Once reads the topology, sweeps and reads the alarms, and returns the results in that order.
func (c *Collector) Once(ctx context.Context) []model.Observation {
	defer c.closeConnections()
	var topology, sweep, alarms model.Observation
	// They run in parallel, so that a broker that hangs costs one timeout and not three.
	var running sync.WaitGroup
	running.Go(func() { topology = c.topology.readAll(ctx) })
	running.Go(func() { sweep = c.sweeper.sweep(ctx) })
	running.Go(func() { alarms = c.readAlarms(ctx) })
	running.Wait()
	if update, changed := c.topology.update(ctx, new(model.ProbePlan)); changed {
		topology.Topology = update.Topology
	}
	if t := topology.Topology; t != nil && c.topology.overview.StatsOff && t.Clients == nil { // they need the sweep
		c.topology.readClients(ctx, new(management.Usage), t)
	}
	return []model.Observation{topology, sweep, alarms}
}

func (c *Collector) readAlarms(ctx context.Context) model.Observation {
	start, policy := time.Now(), management.RetryAll
	if c.alarmsFailing.Load() {
		policy = management.RetryNone // The next check comes soon enough.
	}
	ctx, usage := management.WithUsage(ctx, policy)
	alarms, err := c.api.Alarms(ctx)
	seen := newObservation(model.AlarmsSource, start, usage.Totals(), err)
	seen.Alarms, seen.Period = alarms, alarmsPeriod
	if management.IsRefused(err) {
		// Each refusal is a line in the broker's log, and may count toward a lock-out.
		seen.Period = max(seen.Period, min(c.cluster.Interval, maxRetryDelay))
	}
	return seen
}

// newObservation describes a read that began at start and has just ended with err.
func newObservation(source model.Source, start time.Time, totals management.Totals, err error) model.Observation {
	now := time.Now()
	seen := model.Observation{Source: source, At: now, Took: now.Sub(start), Problem: problem.From(err)}
	seen.Requests, seen.Failed = totals.Requests, totals.Failed
	if err != nil {
		seen.Failed = max(seen.Failed, 1) // A refusal of the user counts only if it fails the whole read.
	}
	return seen
}
