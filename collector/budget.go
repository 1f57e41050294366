package collector

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/thumper/thumper/retry"
)

const (
	// loadShare is the part of the time that sweeps and topology requests may fill together.
	loadShare = 0.1
	// sweepShare is the most that sweeps take of it. The topology gets the rest.
	sweepShare = 0.09

	// maxRetryDelay is the longest wait after a failure that cost the broker nothing.
	maxRetryDelay = 5 * time.Second
	// maxBackoff is the longest wait after a failure of an overloaded broker.
	maxBackoff = time.Minute

	// updateBurst is how much request time topology updates may use ahead of the budget,
	// so that new queues are read at once. Their limiter's tokens are microseconds of request time.
	updateBurst     = int(time.Second / time.Microsecond)
	tokensPerSecond = float64(time.Second / time.Microsecond)
)

// periodFor is the period in which work of that cost fills no more than share of the time.
func periodFor(cost time.Duration, share float64) time.Duration {
	return time.Duration(float64(cost) / share)
}

// pacer computes a source's period from the time that its requests take.
type pacer struct {
	// earlier are the costs of the two runs before.
	earlier [2]time.Duration
	// overloads counts the failures in a row of an overloaded broker.
	overloads int
}

// succeeded returns the period after a run that took that long. A cost counts only if it
// was seen in this run and in one of the two before. One slow reply is therefore followed
// by a wait of the same length, and not by minutes without data.
func (p *pacer) succeeded(took, interval time.Duration, share float64) time.Duration {
	cost := min(took, max(p.earlier[0], p.earlier[1]))
	p.earlier, p.overloads = [2]time.Duration{took, p.earlier[0]}, 0
	return max(interval, 2*took, periodFor(cost, share))
}

// failed returns the period after a run that failed. An overloaded broker gets longer and
// longer waits. One that is unreachable is tried again soon, so that its return is noticed.
func (p *pacer) failed(took, interval time.Duration, overloaded bool) time.Duration {
	delay := min(interval, maxRetryDelay)
	if !overloaded {
		p.overloads = 0
		return took + delay
	}
	p.overloads++
	return took + retry.Backoff{Min: max(delay, took), Max: maxBackoff}.Delay(p.overloads)
}

func newUpdateLimiter() *rate.Limiter { return rate.NewLimiter(0, updateBurst) }

// charge takes the cost of an update that began at start from the limiter, whose tokens can go below zero.
func charge(limiter *rate.Limiter, start time.Time, cost time.Duration) {
	// The limiter refuses a single reservation that is larger than its burst.
	for tokens := cost.Microseconds(); tokens > 0; tokens -= int64(updateBurst) {
		limiter.ReserveN(start, int(min(tokens, int64(updateBurst))))
	}
}
