// Package retry says how long to wait after a failure, and waits in a way that a shutdown can end.
package retry

import (
	"context"
	"time"
)

// Backoff is a delay that starts at Min and doubles with each failure, up to Max.
type Backoff struct{ Min, Max time.Duration }

// Delay is the wait after that many failures in a row.
func (b Backoff) Delay(failures int) time.Duration {
	delay := b.Min
	for ; failures > 1 && delay < b.Max; failures-- {
		delay *= 2
	}
	return min(delay, b.Max)
}

// Sleep waits that long. If ctx ends first, it returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
