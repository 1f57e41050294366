package collector

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	// loadShare is the part of the time that sweeps and topology requests may fill together.
	loadShare = 0.1
	// sweepShare is the most that sweeps take of it. The topology gets what they leave.
	sweepShare = 0.09

	// soonestRetry is the longest rest after a failure that cost the broker nothing.
	soonestRetry = 5 * time.Second
	// longestBackOff is the longest extra rest for a broker that struggles.
	longestBackOff = time.Minute
)

// budget is how the sweep tells the topology lane what is left for it.
type budget struct{ sweeps atomic.Uint64 }

func (b *budget) sweepsFill(share float64) { b.sweeps.Store(math.Float64bits(min(share, sweepShare))) }

// spare is the part of the time that topology requests may fill.
func (b *budget) spare() float64 { return loadShare - math.Float64frombits(b.sweeps.Load()) }

// stretch is the period in which work of that cost fills no more than share.
func stretch(cost time.Duration, share float64) time.Duration {
	return time.Duration(float64(cost) / share)
}

// pace turns the time that a lane's requests take into its period.
type pace struct {
	// earlier are the costs of the two runs before.
	earlier [2]time.Duration
	backOff time.Duration
}

// succeeded returns the period after a run that took so long. A cost counts
// once it has been seen twice in three runs, and only while it lasts: one slow
// reply earns the broker an equal rest, not minutes without a look.
func (p *pace) succeeded(took, interval time.Duration, share float64) time.Duration {
	cost := min(took, max(p.earlier[0], p.earlier[1]))
	p.earlier, p.backOff = [2]time.Duration{took, p.earlier[0]}, 0
	return max(interval, 2*took, stretch(cost, share))
}

// failed returns the period after a run that failed. A broker that struggled
// with an expensive request gets ever longer rests. One that is simply not
// there is tried again soon, so that its return is noticed.
func (p *pace) failed(took, interval time.Duration, struggled bool) time.Duration {
	soon := min(interval, soonestRetry)
	if !struggled {
		p.backOff = 0
		return took + soon
	}
	p.backOff = min(max(2*p.backOff, soon, took), longestBackOff)
	return took + p.backOff
}
