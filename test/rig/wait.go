package rig

import (
	"context"
	"fmt"
	"testing"
	"time"
)

// Timeout is how long Eventually waits. It is generous, because it is spent only on failure.
const Timeout = 2 * time.Minute

// Poll calls try until it succeeds, and returns its last error once ctx ends.
func Poll(ctx context.Context, try func() error) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}

// Eventually waits for a condition, which what describes.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	Check(t, Poll(ctx, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("still waiting until %s", what)
	}))
}
