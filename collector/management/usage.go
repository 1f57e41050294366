package management

import (
	"context"
	"sync"
	"time"
)

// Usage records the requests of one sweep, pass or check. It is safe for concurrent use.
type Usage struct {
	mu      sync.Mutex
	totals  Totals
	policy  RetryPolicy
	retries int
}

// Totals are the sums over the requests of a Usage.
type Totals struct {
	// Requests counts every attempt. Failed counts those that the broker did not answer properly.
	// A refusal of the user is an answer, and so is a 404 for something optional.
	Requests, Failed int
	// Work is the time that the broker spent on answers. TimedOut is the time of the requests that timed out.
	// Neither includes time in which the whole broker hung.
	Work, TimedOut time.Duration
}

type usageKey struct{}

// WithUsage returns a context whose requests are recorded, and retried as the policy allows.
// Requests with any other context are not retried.
func WithUsage(ctx context.Context, policy RetryPolicy) (context.Context, *Usage) {
	usage := &Usage{policy: policy}
	return context.WithValue(ctx, usageKey{}, usage), usage
}

func usageOf(ctx context.Context) *Usage {
	if usage, ok := ctx.Value(usageKey{}).(*Usage); ok {
		return usage
	}
	return new(Usage)
}

// Totals returns the sums so far.
func (u *Usage) Totals() Totals {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.totals
}

func (u *Usage) record(took time.Duration, answered, timedOut bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.totals.Requests++
	if !answered {
		u.totals.Failed++
	}
	if timedOut {
		u.totals.TimedOut += took
	} else {
		u.totals.Work += took
	}
}
