package collector

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
)

// sweeper is the sweep source: the overview, vhosts, nodes and queues.
type sweeper struct {
	api      *management.Client
	amqp     *amqp.Watcher
	numbers  *numberSource
	interval time.Duration
	pacer    pacer

	// requested is set when a fast source fails or recovers. The next sweep then starts early,
	// but not before nextEarly, so that a source that keeps changing cannot overload the broker.
	requested atomic.Bool
	nextEarly time.Time

	// The topology source reads these two. last is the latest snapshot, and is empty before the first.
	last atomic.Pointer[model.Snapshot]
	// share is the part of the time that sweeps fill, as the bits of a float64.
	share atomic.Uint64
}

// due reports whether a sweep should start now.
func (s *sweeper) due(now time.Time) bool {
	return !now.Before(s.pacer.next) || s.requested.Load() && !now.Before(s.nextEarly)
}

func (s *sweeper) sweep(ctx context.Context) model.Observation {
	start, last := time.Now(), s.last.Load()
	early := start.Before(s.pacer.next)
	s.requested.Store(false)
	ctx, usage := management.WithUsage(ctx, s.pacer.retryPolicy())
	snapshot, timing, err := s.api.Sweep(ctx, last, s.amqp.Unanswered(), s.numbers.read)
	totals := usage.Totals()
	seen := newObservation(model.SweepSource, start, totals, err)
	done := attempt{start: start, end: seen.At, cost: timing.Cost, waited: timing.Waited}
	if err != nil {
		done.cost = totals.Work + totals.TimedOut
		seen.Period = s.pacer.failed(done, s.interval, s.api.ListingGap(), management.IsOverloaded(err))
	} else {
		snapshot.Plugin = s.numbers.status
		extractReads(snapshot, last)
		s.last.Store(snapshot)
		seen.Snapshot, seen.Period = snapshot, s.pacer.succeeded(done, s.interval, sweepShare)
		if snapshot.Plugin.InUse {
			s.pacer.next = s.pacer.next.Add(randomShift(s.interval))
		}
	}
	s.numbers.review(cmp.Or(snapshot, last), err, seen.At)
	switch {
	case early && management.IsOverloaded(err):
		s.nextEarly = s.pacer.next
	case early && err == nil:
		s.nextEarly = start.Add(max(minEarlyGap, periodFor(done.cost, earlyShare)))
	case early:
		s.nextEarly = start.Add(minEarlyGap)
	}
	s.share.Store(math.Float64bits(min(done.cost.Seconds()/s.pacer.next.Sub(start).Seconds(), sweepShare)))
	return seen
}

// randomShift keeps sweeps of the plugin out of step with regular traffic, which could otherwise be in flight at every
// sweep and look lost. It is 0 on average.
func randomShift(interval time.Duration) time.Duration {
	span := min(interval, defaultInterval)
	return rand.N(span) - span/2
}

// unusedShare is the part of the load budget that sweeps leave to the topology.
func (s *sweeper) unusedShare() float64 { return loadShare - math.Float64frombits(s.share.Load()) }
