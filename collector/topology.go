package collector

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
)

const (
	// topologyTick is how often the topology source checks whether anything is due.
	topologyTick = 250 * time.Millisecond
	// overviewCost is the cost of the first overview in single requests: it asks every node, and opens the connection.
	overviewCost = 4
	// singleCostDecay lowers the estimate by an eighth each time that it rules out single requests,
	// so that one slow reply does not rule them out for ever.
	singleCostDecay = 8
)

// revisions are counted across collectors, because a reload can replace a cluster's collector.
var revisions atomic.Uint64

// topologyReader is the topology source. It reads everything in a pass, and
// between passes it updates the parts that are new or critical.
type topologyReader struct {
	api     *management.Client
	cluster model.Cluster
	log     *slog.Logger
	sweeper *sweeper

	last     *model.Topology
	overview management.Overview
	failing  bool
	changes  changeFinder

	clients, links optionalPart
	// pluginFailed means that the last attempt to read the clients from the plugin failed.
	pluginFailed bool
	// lastLinks are from the last listing that worked.
	lastLinks []model.Link

	// pacer sets the period of passes, and limiter bounds the time that updates take.
	pacer   pacer
	limiter *rate.Limiter
	// nextPaths is when an update of the critical paths is due.
	nextPaths time.Time
	// routingCost is how long it last took to read all routing, and singleCost one request for a part of it.
	routingCost, singleCost time.Duration
}

// share is the part of the time that passes may fill. Updates may fill as much again.
func (r *topologyReader) share() float64 { return r.sweeper.unusedShare() / 2 }

// readIfDue makes a pass or an update, and reports whether there is anything to emit.
func (r *topologyReader) readIfDue(ctx context.Context, plan *model.ProbePlan) (model.Observation, bool) {
	if time.Now().Before(r.pacer.next) {
		return r.update(ctx, plan)
	}
	return r.readAll(ctx), true
}

// readAll makes a pass.
func (r *topologyReader) readAll(ctx context.Context) model.Observation {
	start := time.Now()
	ctx, usage := management.WithUsage(ctx, r.pacer.retryPolicy())
	next, err := r.read(ctx, usage)
	totals := usage.Totals()
	seen := newObservation(model.TopologySource, start, totals, err)
	done := attempt{start: start, end: seen.At, cost: totals.Work}
	r.failing = err != nil
	if r.failing {
		done.cost += totals.TimedOut
		interval := min(r.cluster.Interval, r.cluster.TopologyInterval)
		seen.Period = r.pacer.failed(done, interval, maxBackoff, management.IsOverloaded(err))
	} else {
		done.cost = totals.Cost(r.overview.Objects + len(next.Seen) + len(next.Bindings))
		r.setRevision(next)
		r.last, seen.Topology = next, next
		seen.Period = r.pacer.succeeded(done, r.cluster.TopologyInterval, r.share())
	}
	r.nextPaths = seen.At.Add(r.cluster.Interval)
	seen.Period += topologyTick
	return seen
}

func (r *topologyReader) read(ctx context.Context, usage *management.Usage) (*model.Topology, error) {
	overview, err := r.api.Overview(ctx)
	if err != nil {
		return nil, err
	}
	r.overview, r.singleCost = overview, cmp.Or(r.singleCost, usage.Totals().Work/overviewCost)
	last := cmp.Or(r.last, new(model.Topology))
	next := &model.Topology{Seen: last.Seen} // ReadRouting makes a new map of this size.
	if err := r.readRouting(ctx, usage, next); err != nil {
		return nil, err
	}
	// The routing is valid even if the clients or the links are unknown.
	r.readClients(ctx, usage, next)
	next.LinksProblem = r.links.read(ctx, usage, r.period(), func(ctx context.Context) (err error) {
		next.Links, err = r.api.Links(ctx, r.lastLinks)
		return err
	})
	next.LinksKnown = next.LinksProblem == nil
	if next.LinksKnown {
		r.lastLinks = next.Links
	}
	return next, ctx.Err()
}

func (r *topologyReader) period() time.Duration {
	return cmp.Or(r.pacer.period, r.cluster.TopologyInterval)
}

// readClients leaves the clients unknown if the broker has no statistics, and its plugin is not in use.
func (r *topologyReader) readClients(ctx context.Context, usage *management.Usage, next *model.Topology) {
	next.ClientsProblem = r.clients.read(ctx, usage, r.period(), func(ctx context.Context) (err error) {
		snapshot, start := r.sweeper.last.Load(), time.Now()
		switch {
		case !r.overview.StatsOff:
			next.Clients, err = r.api.Clients(ctx, r.overview)
		case snapshot.Plugin.InUse && snapshot.Plugin.Problem == nil && !r.overview.RatesOff:
			next.Clients, err = r.sweeper.numbers.plugin.Clients(ctx, snapshot)
			management.AddWork(ctx, time.Since(start))
			// A node can have stopped since the last sweep, so only a second failure in a row is a problem.
			failedBefore := r.pluginFailed
			r.pluginFailed = err != nil
			if !failedBefore {
				return nil
			}
		}
		return err
	})
}

func (r *topologyReader) readRouting(ctx context.Context, usage *management.Usage, next *model.Topology) error {
	before := usage.Totals().Work
	err := r.api.ReadRouting(ctx, next, r.overview)
	if err == nil {
		r.routingCost = usage.Totals().Work - before
	}
	return err
}

// setRevision completes next, and reports whether it routes differently from the last topology.
// If it does not, the two share their bindings, so that those are in memory only once.
func (r *topologyReader) setRevision(next *model.Topology) (changed bool) {
	coverDownQueues(next, r.sweeper.last.Load())
	if r.last == nil || !management.SameRouting(r.last, next) {
		next.Revision = revisions.Add(1)
		return true
	}
	next.Revision, next.Bindings, next.Seen = r.last.Revision, r.last.Bindings, r.last.Seen
	return false
}

// coverDownQueues marks the queues that are down as covered. For a queue whose node
// was stopped, the broker leaves out the default binding, but lists all the others.
func coverDownQueues(next *model.Topology, snapshot *model.Snapshot) {
	for i := range snapshot.Queues {
		if q := &snapshot.Queues[i]; q.Stats.Down() && !next.Covers(q.ID) {
			next.Seen[q.ID] = struct{}{}
		}
	}
}

// update reads, as far as the budget allows, what is new in the last sweep and what is critical in
// the plan. It reports whether that changed anything. Clients and Links stay those of the last pass.
func (r *topologyReader) update(ctx context.Context, plan *model.ProbePlan) (model.Observation, bool) {
	start, share := time.Now(), r.share()
	r.limiter.SetLimitAt(start, rate.Limit(share*tokensPerSecond))
	tokens := r.limiter.TokensAt(start)
	if r.last == nil || r.failing || tokens < 0 {
		return model.Observation{}, false
	}
	parts, added := r.changes.find(r.sweeper.last.Load(), r.last)
	// Critical paths wait for a full limiter, which leaves the burst to new queues.
	if start.After(r.nextPaths) && tokens >= float64(updateBurst) {
		parts.Queues = append(parts.Queues, plan.CriticalQueues...)
		parts.Exchanges = append(parts.Exchanges, plan.DeadLetterExchanges...)
		r.nextPaths = start.Add(r.cluster.Interval)
	}
	if len(parts.Queues)+len(parts.Exchanges) == 0 {
		return model.Observation{}, false
	}
	ctx, usage := management.WithUsage(ctx, management.RetryCheap)
	next, err := r.readParts(ctx, usage, parts)
	totals := usage.Totals()
	seen := newObservation(model.TopologySource, start, totals, nil)
	// One slow reply must not delay the next update by more than the period of passes.
	charge(r.limiter, start, min(totals.Work+totals.TimedOut, time.Duration(float64(r.pacer.period)*share)))
	if err != nil {
		// The next pass reports the error if it lasts. Until then, the last topology stays in use.
		r.log.Debug("part of the topology cannot be read", "error", err)
		return seen, false
	}
	r.changes.recheckUnbound(added, next)
	if !r.setRevision(next) {
		return seen, false
	}
	r.last, seen.Topology, seen.Period = next, next, r.pacer.period+topologyTick
	return seen, true
}

// readParts returns a copy of the topology in which the parts are current.
// It reads them one by one, or reads all routing, whichever is cheaper.
func (r *topologyReader) readParts(
	ctx context.Context, usage *management.Usage, parts management.Parts,
) (*model.Topology, error) {
	next := new(*r.last)
	affordable := int(r.routingCost / max(r.singleCost, time.Microsecond))
	if parts.MinRequests() > affordable {
		r.singleCost -= r.singleCost / singleCostDecay
		return next, r.readRouting(ctx, usage, next)
	}
	// The parts can lead to more exchanges, so the patch may use twice the requests before it gives up.
	requests, complete, err := r.api.Patch(ctx, next, r.overview, parts, 2*affordable)
	if err != nil {
		return nil, err
	}
	r.singleCost = usage.Totals().Work / time.Duration(requests)
	if !complete {
		err = r.readRouting(ctx, usage, next)
	}
	return next, err
}
