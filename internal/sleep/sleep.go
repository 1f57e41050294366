// Package sleep waits in a way that a shutdown can cut short.
package sleep

import (
	"context"
	"time"
)

// For waits that long, unless ctx ends first, which is then its error.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
