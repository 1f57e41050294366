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
	// Work is the time until the answers came. TimedOut is the time of the requests that timed out.
	// Neither includes time in which the whole broker hung.
	Work, TimedOut time.Duration
}

// A broker works at most this long on a request, and on each object that it lists. That is about ten times
// what a broker with spare CPU needs. Any further time is spent waiting: in a proxy, or behind other work.
const (
	maxWorkPerRequest = 50 * time.Millisecond
	maxWorkPerObject  = time.Millisecond
)

// Cost is the part of Work that a broker with that many objects can have spent working for us.
func (t Totals) Cost(objects int) time.Duration {
	return min(t.Work, time.Duration(t.Requests)*maxWorkPerRequest+time.Duration(objects)*maxWorkPerObject)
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

// AddWork records, in the context's Usage, work that the broker did for a request to another of its servers.
func AddWork(ctx context.Context, took time.Duration) { usageOf(ctx).record(took, true, false) }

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
