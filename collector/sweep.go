package collector

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/model"
)

// sweeper is the sweep source: the overview, vhosts, nodes and queues.
type sweeper struct {
	api      *management.Client
	interval time.Duration
	pacer    pacer

	// The topology source reads these two. last is the latest snapshot, and is empty before the first.
	last atomic.Pointer[model.Snapshot]
	// share is the part of the time that sweeps fill, as the bits of a float64.
	share atomic.Uint64
}

func (s *sweeper) sweep(ctx context.Context) model.Observation {
	start, last := time.Now(), s.last.Load()
	snapshot, waited, err := s.api.Sweep(ctx, last)
	seen := newObservation(model.SweepSource, start, err)
	cost := seen.Took - waited
	if err != nil {
		seen.Period = s.pacer.failed(cost, s.interval, management.IsOverloaded(err))
	} else {
		extractReads(snapshot, last)
		s.last.Store(snapshot)
		seen.Snapshot, seen.Period = snapshot, waited+s.pacer.succeeded(cost, s.interval, sweepShare)
	}
	s.share.Store(math.Float64bits(min(cost.Seconds()/seen.Period.Seconds(), sweepShare)))
	return seen
}

// unusedShare is the part of the load budget that sweeps leave to the topology.
func (s *sweeper) unusedShare() float64 { return loadShare - math.Float64frombits(s.share.Load()) }
