package collector

import (
	"cmp"
	"time"

	"golang.org/x/time/rate"

	"github.com/thumper/thumper/collector/management"
	"github.com/thumper/thumper/retry"
)

const (
	// loadShare is the part of the time that sweeps and topology requests may fill together.
	loadShare = 0.1
	// sweepShare is the most that sweeps take of it. The topology gets the rest.
	sweepShare = 0.09
	// earlyShare is what early sweeps may add to the budget, and minEarlyGap is the least time between two of them.
	earlyShare  = 0.01
	minEarlyGap = time.Second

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

// attempt is one sweep or pass.
type attempt struct {
	start, end time.Time
	// cost is the time that the broker worked for it. waited is the time that it was delayed for other reasons.
	cost, waited time.Duration
}

// pacer computes a source's period from what its requests cost the broker. The period
// decides when data is stale, so a hang or a failure changes only the time of the next run.
type pacer struct {
	period time.Duration
	next   time.Time
	// earlier are the costs of the two runs before.
	earlier [2]time.Duration
	// waited is that of the run before.
	waited time.Duration
	// overloads counts the failures in a row of an overloaded broker.
	overloads int
}

// succeeded plans the next run, and returns the period. A cost counts only if it was
// seen in this run and in one of the two before. One slow reply is therefore followed
// by a wait of the same length, and not by minutes without data. A delay that is not
// work is only added to the period, and only if the run before had it too.
func (p *pacer) succeeded(a attempt, interval time.Duration, share float64) time.Duration {
	cost := min(a.cost, max(p.earlier[0], p.earlier[1]))
	p.earlier, p.overloads = [2]time.Duration{a.cost, p.earlier[0]}, 0
	p.period = min(a.waited, p.waited) + max(interval, 2*a.cost, periodFor(cost, share))
	p.waited = a.waited
	// After a hang the period may be over already. The broker still gets a short pause.
	took := a.end.Sub(a.start)
	p.next = a.start.Add(max(p.period, took+min(took, interval, maxRetryDelay)))
	return p.period
}

// failed plans the next run, and returns the unchanged period. An overloaded broker gets longer and longer
// waits, up to longest. One that is unreachable is tried again soon, so that its return is noticed.
func (p *pacer) failed(a attempt, interval, longest time.Duration, overloaded bool) time.Duration {
	delay := min(interval, maxRetryDelay)
	if overloaded {
		p.overloads++
		delay = retry.Backoff{Min: max(delay, a.cost), Max: min(longest, maxBackoff)}.Delay(p.overloads)
	} else {
		p.overloads = 0
	}
	p.next = a.end.Add(delay)
	return cmp.Or(p.period, interval)
}

// retryPolicy allows no retry of a listing until an overloaded broker has answered again.
func (p *pacer) retryPolicy() management.RetryPolicy {
	if p.overloads > 0 {
		return management.RetryCheap
	}
	return management.RetryAll
}

func newUpdateLimiter() *rate.Limiter { return rate.NewLimiter(0, updateBurst) }

// charge takes the cost of an update that began at start from the limiter, whose tokens can go below zero.
func charge(limiter *rate.Limiter, start time.Time, cost time.Duration) {
	// The limiter refuses a single reservation that is larger than its burst.
	for tokens := cost.Microseconds(); tokens > 0; tokens -= int64(updateBurst) {
		limiter.ReserveN(start, int(min(tokens, int64(updateBurst))))
	}
}
